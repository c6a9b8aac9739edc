"""`MarketClassifier`: fits models, and a market on their held-out predictions."""

from copy import copy
from functools import partial
from itertools import compress
from numbers import Integral
from typing import Any, Self
from warnings import catch_warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch, Tags, check_random_state, column_or_1d
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from parimutuel.core.arrays import Floats, Integers, log
from parimutuel.core.checks import check_sample_weight, listed
from parimutuel.core.labels import as_labels, check_classes, distinct, positions
from parimutuel.ensemble.base import Named, NamedEnsemble, count_rows, is_pairwise, names_of
from parimutuel.ensemble.beliefs import bagged_beliefs, is_bagged, model_beliefs, out_of_bag_beliefs
from parimutuel.ensemble.defaults import default_members, default_stream_members
from parimutuel.ensemble.encoding import fit_gate_encoder
from parimutuel.ensemble.joint_classifier import JointEnsemble
from parimutuel.ensemble.members import (
    Sample,
    ask_all,
    check_groups,
    fit_members,
    hold_out,
    refuse_gaps,
    seeded,
    warn_of_unweighted,
    with_params,
)
from parimutuel.ensemble.outputs import as_outputs, has_outputs
from parimutuel.ensemble.splits import splits_of
from parimutuel.ensemble.streaming import learn_more, ready_members
from parimutuel.market.learning.training import opening_terms
from parimutuel.market.model import Explanation, Market

# Beliefs held at once when predicting.
_CHUNK_SIZE = 2**24


class MarketClassifier(ClassifierMixin, NamedEnsemble):
    """A classifier whose members bet on the classes in a `Market`.

    Args:
        estimators: A list of `(name, model)`; wrap a fitted one in `FrozenEstimator`. Or one
            forest or bagging model, whose members trade. Or None, for a default set that
            copes with text columns and gaps.
        cv: The folds whose held-out predictions the market learns from: a number, a splitter
            or a list of splits. Given a number and no groups, a forest uses its out-of-bag
            rows. `"in-sample"` learns on the training rows, as the paper does.
        learn: As for `Market`, as are `eta`, `wealth`, `n_epochs`, `smoothing`, `max_agents`.
        specialists: Whether stakes may depend on the row: on each member's confidence, and on
            X if that is a dense table.
        random_state: Seeds the members that have no seed, and the paper's random `eta`.
        n_jobs: Members fitted at once, through joblib.

    Attributes:
        market_: The fitted `Market`; or `JointMarket`, if y has several columns.
        named_estimators_: The fitted members by name, less any left without wealth.
        classes_: The labels, in the order of the predictions' columns.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> members = [("bayes", GaussianNB()), ("tree", DecisionTreeClassifier(random_state=0))]
        >>> MarketClassifier(members).fit(X, y).predict(X[::50])
        array([0, 1, 2])
    """

    named_estimators_: Bunch
    _joint: JointEnsemble | None = None  # If y has several columns.

    def __init__(
        self,
        estimators: Any = None,
        *,
        cv: Any = 5,
        learn: str = "auto",
        eta: Any = None,
        wealth: Any = None,
        n_epochs: int = 1,
        smoothing: Any = None,
        specialists: bool = True,
        max_agents: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.cv = cv
        self.learn = learn
        self.eta = eta
        self.wealth = wealth
        self.n_epochs = n_epochs
        self.smoothing = smoothing
        self.specialists = specialists
        self.max_agents = max_agents
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the market on held-out predictions, then the members on all rows.

        Rows with the same value in `groups` stay in the same fold. Members get the weights and
        the groups if they can use them, and any `member__argument`; or with scikit-learn's
        metadata routing, what they request.
        """
        for stale in ("_joint", "market_"):
            self.__dict__.pop(stale, None)
        if has_outputs(y):
            return self._fit_outputs(X, y, groups, sample_weight is not None or bool(fit_params))
        self._fit_market(X, y, sample_weight, groups, fit_params)
        return self._fit_members(X, y, sample_weight, groups, fit_params)

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Follow a stream: the members bet on these rows, are paid, and only then learn them.

        A member with `partial_fit` learns, and abstains until it has; so does a pipeline that
        ends in one. Other members only trade; one that is not fitted yet is fitted on the first
        call's rows, with a warning, or refused if they lack a class. Members that `set_params` has
        added join, each with an equal share of the wealth. With no `fit` before it,
        the first call needs `classes` unless its rows show them all. A call that fails
        changes nothing.
        """
        self._require_one_output("partial_fit")
        updated = copy(self)
        updated._follow(X, y, classes, sample_weight)
        self.__dict__.update(updated.__dict__)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Shape (rows, classes) or (rows, labels); for other outputs, a list with one for each."""
        if self._joint:
            return self._joint.predict_proba(self._check_X(X, reset=False))
        return np.exp(self._log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Their logarithms."""
        if self._joint:
            probabilities: Any = self.predict_proba(X)
            if isinstance(probabilities, list):
                return [log(output) for output in probabilities]  # type: ignore[return-value]
            return log(probabilities)
        return self._log_proba(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row, and of each output if there are several."""
        if self._joint:
            return self._joint.predict(self._check_X(X, reset=False))
        likeliest = self._log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def importance(self, X: Any, y: ArrayLike) -> Floats:
        """How much the log loss rises without each agent. Use rows that were not fitted on."""
        check_is_fitted(self)
        X = self._check_X(X, reset=False)
        if self._joint:
            return self._joint.market.importance(self.beliefs(X), as_outputs(y))
        return self.market_.importance(self._beliefs(X), y, features=self._features(X))

    def explain(self, X: Any) -> Explanation:
        """Who moved the price, on an X of one row."""
        check_is_fitted(self)
        X = self._check_X(X, reset=False)
        self._require_one_output("explain")
        if count_rows(X) != 1:
            raise ValueError(f"explain takes one row, not {count_rows(X)}")
        return self.market_.explain(self._beliefs(X)[0], features=self._features(X))

    def beliefs(self, X: Any) -> Any:
        """The members' beliefs on these rows, as `market_` takes them."""
        check_is_fitted(self)
        X = self._check_X(X, reset=False)
        if self._joint:
            return self._joint.by_name(self._joint.beliefs(X))
        return self._by_name(self._beliefs(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = self._takes_outputs()
        return tags

    def _takes_outputs(self) -> bool:
        has_kernel = any(is_pairwise(member) for _, member in self._named())
        options = (self.eta, self.wealth, self.smoothing, self.max_agents)
        has_options = any(option is not None for option in options)
        return self.learn == "auto" and not has_options and not has_kernel

    def _require_one_output(self, method: str) -> None:
        if self._joint:
            raise ValueError(f"{method} is for a y of one column; see market_ and beliefs")

    def _fit_outputs(self, X: Any, y: Any, groups: Any, has_arguments: bool) -> Self:
        if has_arguments or not self._takes_outputs():
            raise ValueError(
                "a y of several columns takes no sample_weight, arguments for members or "
                'precomputed kernels, and of the market\'s options only learn="auto"'
            )
        names = list(y.columns) if hasattr(y, "columns") else None
        sample = Sample(self._check_X(X, reset=True), as_outputs(y))
        check_consistent_length(sample.X, sample.y)
        first_output = sample._replace(y=sample.y[:, 0])
        check_groups(groups, first_output)
        self._templates = self._members(first_output)
        joint = JointEnsemble(self._templates, sample.y, names)
        joint.fit(sample, self.cv, groups, self.n_jobs)
        fitted = {"market_": joint.market, "classes_": joint.classes, "_joint": joint}
        self.__dict__.update(fitted, named_estimators_=Bunch(**joint.fitted))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        if self._joint:
            return True
        has_market = hasattr(self, "market_") and self.market_.__sklearn_is_fitted__()
        return has_market and hasattr(self, "named_estimators_")

    def _fit_market(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
        params: dict[str, Any] | None = None,
    ) -> tuple[Integers, Floats, Floats | None]:
        """The first half of `fit`. Returns the held-out rows, their beliefs and features."""
        for stale in ("market_", "named_estimators_"):
            self.__dict__.pop(stale, None)
        sample = self._check_sample(X, y, sample_weight, reset=True)
        check_groups(groups, sample)
        self._templates = self._members(sample)
        sample = with_params(sample, self._templates, groups, params or {})
        frozen = [
            (name, model) for name, model in self._templates if isinstance(model, FrozenEstimator)
        ]
        self.classes_ = _all_classes(frozen, distinct(sample.y))
        self.market_ = self._new_market()
        warn_of_unweighted(self._templates, sample)
        fitted = None
        if is_bagged(self.estimators) or self._in_sample():
            fitted = self._keep_fitted(self._templates, sample)
        rows, beliefs = self._held_out(self._templates, fitted, sample, groups)
        held_out = sample.take(rows)
        self._gate_encoder = fit_gate_encoder(held_out.X) if self._gates_on_X() else None
        features = self._features(held_out.X)
        self.market_.fit(self._by_name(beliefs), held_out.y, held_out.weight, features=features)
        return rows, beliefs, features

    def _fit_members(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
        params: dict[str, Any] | None = None,
    ) -> Self:
        """The second half: those members that have wealth, on all the rows."""
        if not self.__sklearn_is_fitted__():
            with catch_warnings(action="ignore"):  # The first half has given them.
                sample = self._check_sample(X, y, sample_weight, reset=False)
            sample = with_params(sample, self._templates, groups, params or {})
            self._keep_fitted(self._traders(), sample)
        self.named_estimators_ = Bunch(
            **{name: self.named_estimators_[name] for name, _ in self._traders()}
        )
        return self

    def _follow(
        self, X: Any, y: Any, classes: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> None:
        """`partial_fit`, which replaces attributes and changes none of their objects."""
        is_first = not self.__sklearn_is_fitted__()
        sample = self._check_sample(X, y, sample_weight, reset=is_first)
        labels = None if classes is None else distinct(check_classes(classes))
        if is_first:
            self._open_stream(sample, labels)
        elif labels is not None and set(labels.tolist()) - set(self.classes_.tolist()):
            raise ValueError(f"classes must stay {listed(self.classes_)}, as they were at first")
        elif self._have_members_changed():
            self._change_members(sample)
        try:
            positions(sample.y, self.classes_)
        except ValueError as error:
            raise ValueError(f"{error}; name every class at first, with classes=") from None
        self.market_ = copy(self.market_).partial_fit(
            self._by_name(self._beliefs(sample.X)),
            sample.y,
            sample.weight,
            features=self._features(sample.X),
        )
        learned = learn_more(self._traders(), self.named_estimators_, sample, self.classes_)
        self.named_estimators_ = Bunch(**dict(learned))

    def _open_stream(self, sample: Sample, classes: NDArray[Any] | None) -> None:
        self._templates = self._members(sample, streaming=True)
        self.named_estimators_ = Bunch(**ready_members(self._templates))
        known = distinct(sample.y) if classes is None else classes
        hint = "; name them all with classes="
        self.classes_ = _all_classes(list(self.named_estimators_.items()), known, hint)
        self._gate_encoder = None
        self.market_ = self._new_market()

    def _have_members_changed(self) -> bool:
        names = self._listed_names()
        return names is not None and names != names_of(self._templates)

    def _change_members(self, sample: Sample) -> None:
        """After `set_params`, newcomers join the market, and those no longer listed leave it."""
        if self._has_forest():
            raise ValueError("the members have changed since a forest was fitted; call fit")
        before = dict(self._templates)
        self._templates = [(name, before.get(name, model)) for name, model in self._members(sample)]
        names = names_of(self._templates)
        newcomers = [(name, model) for name, model in self._templates if name not in before]
        staying = {name: model for name, model in self.named_estimators_.items() if name in names}
        self.named_estimators_ = Bunch(**staying, **ready_members(newcomers))
        self.market_ = self._new_market()._succeeding(self.market_, names)

    def _keep_fitted(self, members: Named, sample: Sample) -> list[Any]:
        fitted = fit_members(members, sample, self.n_jobs)
        self.named_estimators_ = Bunch(**dict(zip(names_of(members), fitted, strict=True)))
        return fitted

    def _check_sample(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, *, reset: bool
    ) -> Sample:
        if y is None:
            raise ValueError("MarketClassifier requires y to be passed, but the target y is None")
        if isinstance(y, list | tuple):
            refuse_gaps(y, "label")  # Before NumPy turns a NaN among text into "nan".
        elif hasattr(y, "to_numpy"):
            y = y.to_numpy()  # scikit-learn would turn pandas' nullable types into floats.
        X = self._check_X(X, reset=reset)
        labels = column_or_1d(y, warn=True)
        check_consistent_length(X, labels)
        if not len(distinct(labels)):
            raise ValueError("X and y have no rows")
        check_classification_targets(labels)
        if sample_weight is None:
            return Sample(X, labels)
        return Sample(X, labels, check_sample_weight(sample_weight, len(labels)))

    def _members(self, sample: Sample, *, streaming: bool = False) -> Named:
        if self.estimators is None:
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            if streaming:
                return default_stream_members(sample.X, seed)
            return default_members(sample.X, len(distinct(sample.y)), seed)
        if is_bagged(self.estimators):
            members = [("forest", self.estimators)]
        elif hasattr(self.estimators, "fit"):
            raise ValueError(
                f"a single model must be a forest or a bagging model, not {self.estimators!r}; "
                "pass others as a list of (name, model)"
            )
        else:
            members = self._check_members()
        for name, model in members:
            if hasattr(model, "__sklearn_tags__") and is_regressor(model):
                raise ValueError(f"the member {name!r} is a regressor, not a classifier")
        return seeded(members, self.random_state)

    def _in_sample(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "in-sample"

    def _gates_on_X(self) -> bool:
        """A forest's members are alike, so none of them has a region of its own."""
        learns_stakes = self.learn == "auto" and self.specialists and self.wealth is None
        return learns_stakes and not is_bagged(self.estimators) and not is_pairwise(self)

    def _held_out(
        self, members: Named, fitted: list[Any] | None, sample: Sample, groups: Any
    ) -> tuple[Integers, Floats]:
        ask = partial(
            bagged_beliefs if is_bagged(self.estimators) else model_beliefs, classes=self.classes_
        )
        everything = np.arange(len(sample.y))
        if fitted and self._in_sample():
            return everything, ask_all(fitted, ask, sample.X)
        if fitted and isinstance(self.cv, Integral) and groups is None:
            (forest,) = fitted
            if forest.bootstrap and not isinstance(forest, FrozenEstimator):
                seen = everything if sample.weight is None else np.flatnonzero(sample.weight)
                return seen, out_of_bag_beliefs(forest, sample.weighted_rows().X, self.classes_)
        folds = splits_of(self.cv, sample.X, sample.y, groups, classifier=True)
        return hold_out(members, ask, sample, folds, self.n_jobs)

    def _new_market(self) -> Market:
        shared = (set(Market().get_params()) & set(self.get_params(deep=False))) - {"n_jobs"}
        market = Market(classes=self.classes_, **{name: getattr(self, name) for name in shared})
        market._alike = is_bagged(self.estimators)
        # Faulty options are found now, not after the members have been fitted.
        names = None if market._alike else names_of(self._templates)
        n_agents = self.estimators.n_estimators if names is None else len(names)
        opening_terms(market, n_agents, len(self.classes_), names)
        return market

    def _has_forest(self) -> bool:
        """Whether the agents are the members of one model, as they were when fitted."""
        return self.market_._alike

    def _traders(self) -> Named:
        """The members that the market needs."""
        if self._has_forest():
            return self._templates
        return list(compress(self._templates, self.market_._terms.members))

    def _by_name(self, beliefs: Floats) -> Floats | dict[str, Floats]:
        if self._has_forest():
            return beliefs
        return dict(zip(names_of(self._templates), beliefs.swapaxes(0, 1), strict=True))

    def _features(self, X: Any) -> Floats | None:
        return None if self._gate_encoder is None else self._gate_encoder.transform(X)

    def _beliefs(self, X: Any) -> Floats:
        """NaN for the agents that are not run: those without wealth, and the untrained."""
        if self._has_forest():
            if not self.named_estimators_:
                n_agents = self.estimators.n_estimators
                return np.full((count_rows(X), n_agents, len(self.classes_)), np.nan)
            asked = self.market_._terms.members if self.market_.__sklearn_is_fitted__() else None
            return bagged_beliefs(self.named_estimators_.forest, X, self.classes_, asked)
        names = names_of(self._templates)
        beliefs = np.full((count_rows(X), len(names), len(self.classes_)), np.nan)
        for name, model in self.named_estimators_.items():
            beliefs[:, names.index(name)] = model_beliefs(model, X, self.classes_)[:, 0]
        return beliefs

    def _log_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = self._check_X(X, reset=False)
        n_rows = count_rows(X)
        step = max(1, _CHUNK_SIZE // (len(self.market_.eta_) * len(self.classes_)))

        def predict(rows: Any) -> Floats:
            beliefs = self._beliefs(rows)
            return self.market_.predict_log_proba(beliefs, features=self._features(rows))

        if n_rows <= step:
            return predict(X)
        return np.vstack(
            [predict(take_rows(X, slice(t, t + step))) for t in range(0, n_rows, step)]
        )


def _all_classes(fitted: Named, classes: NDArray[Any], hint: str = "") -> NDArray[Any]:
    """These classes, and any others that a fitted member knows."""
    for name, model in fitted:
        if hasattr(model, "classes_"):
            known = as_labels(model.classes_)
            if not set(known.tolist()) & set(classes.tolist()):
                raise ValueError(
                    f"the fitted member {name!r} knows the classes {listed(known)}, "
                    f"but y has {listed(classes)}"
                )
            if not set(known.tolist()) <= set(classes.tolist()):
                classes = np.union1d(classes, known)
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class ({listed(classes)}); a market needs two or more{hint}"
        )
    return classes
