"""`Market`: agents' beliefs in, one prediction out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from itertools import compress
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parimutuel.core.arrays import Floats, log_softmax
from parimutuel.core.checks import as_counts, listed
from parimutuel.core.files import PathLike
from parimutuel.core.labels import as_labels, check_classes, distinct
from parimutuel.core.state import load_state, save_state
from parimutuel.market.agents import by_name
from parimutuel.market.learning.influence import loss_without_each, predict_without
from parimutuel.market.learning.training import Options, advance, opening_terms, train
from parimutuel.market.prices import Trades, settle
from parimutuel.market.rows.array_types import LazyArray, Table
from parimutuel.market.rows.batches import Batch, Rows
from parimutuel.market.rows.beliefs import (
    Beliefs,
    Labels,
    NamedBeliefs,
    as_beliefs,
    as_one_row,
    named_classes,
)
from parimutuel.market.rows.dask_arrays import is_dask
from parimutuel.market.rows.features import as_features, feature_names, one_rows_features
from parimutuel.market.rows.placement import open_rows
from parimutuel.market.solvers.clearing import require_prices
from parimutuel.market.terms import Terms


@dataclass(frozen=True)
class Explanation(Trades):
    """One row's `Trades`, and who moved the prediction.

    Attributes:
        prediction: The market's probabilities: the prices, after sharpness, class offsets and
            any terms across classes.
        stakes: Each agent's share of the wealth on this row.
        moves: Shape (agents, classes): the prediction, less what it would be if that agent
            abstained.
    """

    prediction: Floats
    stakes: Floats
    moves: Floats


class Market(Options):
    """Combines class probabilities by letting the models that gave them bet on the classes.

    Beliefs are an array of shape (rows, agents, classes), or a mapping from each agent's name
    to its (rows, classes) table. A row of NaN is an abstention. Fit on held-out predictions.
    Given Dask arrays, the work runs where their chunks are, and predictions are lazy.

    Args:
        learn: `"auto"` fits every term below to log loss. `"batch"` and `"online"` are the
            wealth updates of Storkey, Millin & Geras (2012). `"none"` learns nothing.
        eta: Risk aversion: one number, one for each agent, or a mapping by name. None is
            learned by `"auto"`, and otherwise drawn as in the paper, 1 + Gamma(3, 1).
        wealth: The wealths to start from, equal by default. `"auto"` keeps given ones fixed.
        classes: The labels of the beliefs' last axis. By default the sorted labels of `y`,
            or 0, 1, 2, ... if `y` holds only some of those.
        n_epochs: Passes over the rows, for `"batch"` and `"online"`.
        random_state: The seed for drawing `eta`.
        risk_tolerance: For exponential agents (`eta=numpy.inf`), which need `learn="none"`.
        smoothing: The share of each belief spread evenly over the classes. None is learned
            by `"auto"`, and is otherwise 1e-12.
        stake: The share of its wealth that an agent bets on each row of an online update:
            1 by default, or 0.2 in `"auto"`'s `partial_fit`.
        tax: The share of all wealth dealt out equally after each such row: 0, or 0.001.
        specialists: Whether `"auto"` may let stakes depend on the row, through each agent's
            confidence and the `features` passed to `fit`.
        max_agents: Leave wealth to at most this many agents; the others need not be run.
        across_classes: Whether `"auto"` may count belief in one class as evidence for another,
            as helps with ordered classes. It does so only where the data clearly ask for it.
        n_jobs: Threads; all cores by default. Results do not depend on it.

    Attributes:
        classes_: The labels, in the order of the predictions' columns.
        agent_names_: The names, if the beliefs had any.
        n_skipped_: Rows of the fit on which no agent with wealth took part.

    Examples:
        >>> beliefs = [[[0.9, 0.1], [0.3, 0.7]], [[0.2, 0.8], [0.6, 0.4]]]
        >>> market = Market(learn="online", eta=1).fit(beliefs, ["no", "yes"])
        >>> market.wealth_.round(3)
        array([0.857, 0.143])
        >>> market.predict(beliefs).tolist()
        ['no', 'yes']
    """

    classes_: NDArray[Any]
    agent_names_: list[Any] | None
    n_skipped_: int
    _terms: Terms
    _n_features: int | None
    _feature_names: list[str] | None = None  # The first release kept none.

    def fit(
        self,
        beliefs: Beliefs,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        features: ArrayLike | None = None,
    ) -> Self:
        """Learn afresh. `features`, of shape (rows, features), are for specialists.

        If they are a data frame, later frames are matched to it by the columns' names.
        """
        # Wealth updates have no prior to weigh the rows against, so they take weights as given.
        return self._fit(beliefs, y, sample_weight, features, are_counts=self.learn != "auto")

    def _fit(
        self,
        beliefs: Beliefs,
        y: ArrayLike,
        weight: ArrayLike | None,
        features: ArrayLike | None = None,
        *,
        are_counts: bool,
    ) -> Self:
        """Weights that `are_counts` already say how many independent rows each is worth."""
        opened = self._opened(beliefs, y, self.classes, features)
        rows = opened._rows(beliefs, features).labelled(y, opened.classes_, weight)
        if not are_counts:
            rows = replace(rows, weight=as_counts(cast(Floats, rows.weight)))
        opened._terms, opened.n_skipped_ = train(self, rows, opened._terms)
        vars(self).update(vars(opened))
        return self

    def partial_fit(
        self,
        beliefs: Beliefs,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        classes: ArrayLike | None = None,
        features: ArrayLike | None = None,
    ) -> Self:
        """Move the wealths by one pass over new rows; the other terms stay as they are.

        `"auto"` makes the online update with a stake and a tax, and so follows drift.
        """
        market = self
        if not self.__sklearn_is_fitted__():
            if self.max_agents is not None:
                raise ValueError("max_agents needs a call to fit before partial_fit")
            if classes is None:
                classes = self.classes
            market = self._opened(beliefs, y, classes, features)
        elif classes is not None and as_labels(classes).tolist() != self.classes_.tolist():
            raise ValueError(f"classes must stay {listed(self.classes_)}, as in the first call")
        rows = market._rows(beliefs, features).labelled(y, market.classes_, sample_weight)
        market._terms, n_skipped = advance(self, rows, market._terms)
        market.n_skipped_ += n_skipped
        vars(self).update(vars(market))
        return self

    def predict_proba(self, beliefs: Beliefs, *, features: ArrayLike | None = None) -> Floats:
        """Probabilities of shape (rows, classes)."""
        return self._ready(beliefs, features)._predict(beliefs, features, np.exp)

    def predict_log_proba(self, beliefs: Beliefs, *, features: ArrayLike | None = None) -> Floats:
        """Their logarithms, which stay exact where a probability underflows."""
        return self._ready(beliefs, features)._predict(beliefs, features, np.asarray)

    def predict(self, beliefs: Beliefs, *, features: ArrayLike | None = None) -> NDArray[Any]:
        """The likeliest class of each row."""
        market = self._ready(beliefs, features)
        classes = market.classes_
        return market._predict(beliefs, features, lambda log_p: classes[log_p.argmax(axis=1)])

    def importance(
        self,
        beliefs: Beliefs,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        features: ArrayLike | None = None,
    ) -> Floats:
        """How much the log loss on these rows rises without each agent, with no refitting."""
        market = self._ready(beliefs, features)
        rows = market._rows(beliefs, features).labelled(y, market.classes_, sample_weight)
        return loss_without_each(rows, market._terms)

    def explain(self, beliefs: Beliefs, *, features: ArrayLike | None = None) -> Explanation:
        """The trades on one row, whose beliefs have shape (agents, classes)."""
        row = as_one_row(beliefs)
        if features is not None:
            features = one_rows_features(features)
        market = self._ready(row, features)
        rows = market._rows(row, features)
        if rows.n_rows != 1:
            raise ValueError(f"explain takes one row, not {rows.n_rows}")
        (batch,) = rows
        terms = market._terms
        boosts = terms.boosts(batch)
        log_stakes = log_softmax(terms.log_wealth + boosts)[0]
        n_agents = len(log_stakes)
        trades = settle(batch, log_stakes, terms.agents, utilities=[None] * n_agents)
        prediction = np.exp(terms.log_prediction(batch))[0]
        without_each = [predict_without(terms, batch, i, boosts)[0] for i in range(n_agents)]
        moves = prediction - np.exp(without_each)
        return Explanation(
            **vars(trades), prediction=prediction, stakes=np.exp(log_stakes), moves=moves
        )

    @property
    def wealth_(self) -> Floats:
        """Each agent's share of the wealth; for a specialist, on an average row."""
        return np.exp(self._fitted_terms().log_wealth)

    @property
    def eta_(self) -> Floats:
        """Each agent's risk aversion."""
        return self._fitted_terms().eta.copy()

    @property
    def temperature_(self) -> Floats:
        """Each agent's temperature: above 1, its beliefs are softened."""
        return self._fitted_terms().temperature.copy()

    @property
    def smoothing_(self) -> Floats:
        """The share of each agent's beliefs that is spread evenly over the classes."""
        return self._fitted_terms().smoothing.copy()

    @property
    def sharpness_(self) -> float:
        """The power to which the prices are raised."""
        return self._fitted_terms().sharpness

    def save(self, path: PathLike) -> None:
        """Write the fitted market as JSON."""
        save_state(path, "Market", self._to_state())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a market that `save` or `parimutuel blend --save` wrote."""
        return load_state(path, "Market", cls._from_state)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Change options, which take effect at the next fit."""
        unknown = set(params) - set(self.get_params())
        if unknown:
            raise ValueError(f"Market has no option {listed(sorted(unknown))}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        usual = vars(Options())
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(usual[name])
        ]
        return f"Market({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_terms")

    def _opened(
        self,
        beliefs: Beliefs,
        y: ArrayLike | None,
        classes: ArrayLike | None,
        features: Table | None,
    ) -> Self:
        """A new market that knows its agents and classes. `self` changes only on success."""
        market = type(self)(**self.get_params())
        if classes is None and is_dask(y):
            from parimutuel.market.rows.cluster import distinct_labels

            y = distinct_labels(y)
        market.agent_names_ = None
        array: Beliefs | LazyArray = beliefs
        if isinstance(beliefs, Mapping):
            market.agent_names_ = list(beliefs)
            columns = named_classes(beliefs)
            if classes is None and columns is not None:
                classes = columns if y is None else _as_labelled(columns, as_labels(y))
            array = NamedBeliefs(beliefs, market.agent_names_, cast(Labels | None, classes))
        n_rows, n_agents, n_classes = as_beliefs(array).shape
        market.classes_ = choose_classes(classes, y, n_classes)
        market._terms = opening_terms(self, n_agents, n_classes, market.agent_names_)
        market._n_features = None if features is None else as_features(features, n_rows).shape[1]
        market._feature_names = feature_names(features)
        has_specialists = self.learn == "auto" and self.specialists and self.wealth is None
        if features is not None and not has_specialists:
            raise ValueError(
                'features are for specialists, which need learn="auto" and no fixed wealth'
            )
        market.n_skipped_ = 0
        return market

    def _succeeding(self, old: "Market", names: list[Any]) -> Self:
        """This market, for these agents, with what the old one has learned about any of them."""
        opening = opening_terms(self, len(names), len(old.classes_), names)
        before = old.agent_names_ or []
        places = np.array([before.index(name) if name in before else -1 for name in names])
        terms = old._terms.moved(places, opening, keeps_wealth=self.wealth is None)
        if self.max_agents is not None and terms.members.sum() > self.max_agents:
            raise ValueError("max_agents leaves no room for another agent; call fit")
        options = old.get_params()
        learned = {name: value for name, value in vars(old).items() if name not in options}
        vars(self).update(learned, agent_names_=names, _terms=terms)
        return self

    def _ready(self, beliefs: Beliefs, features: Table | None) -> Self:
        """The market to predict with. One that learns nothing needs no fit."""
        if not self.__sklearn_is_fitted__() and self.learn == "none":
            return self._opened(beliefs, None, self.classes, features)
        self._fitted_terms()  # Refuses if there are none.
        return self

    def _fitted_terms(self) -> Terms:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("this Market is not fitted yet: call fit or partial_fit first")
        return self._terms

    def _rows(self, beliefs: Beliefs | LazyArray, features: Table | None) -> Rows:
        if isinstance(beliefs, Mapping):
            self._check_names(list(beliefs))
            beliefs = NamedBeliefs(beliefs, self.agent_names_ or [], self.classes_)
        beliefs = as_beliefs(beliefs)
        n_rows, n_agents, n_classes = beliefs.shape
        if n_agents != len(self._terms.eta) or n_classes != len(self.classes_):
            raise ValueError(
                f"beliefs has {n_agents} agents and {n_classes} classes, "
                f"but the market has {len(self._terms.eta)} and {len(self.classes_)}"
            )
        n_features = None
        if features is not None:
            features = as_features(features, n_rows, self._feature_names)
            n_features = features.shape[1]
        if n_features != self._n_features:
            raise ValueError(
                f"the market was fitted with {self._n_features or 'no'} features, "
                f"but is given {n_features or 'none'}"
            )
        return open_rows(beliefs, self.agent_names_, features, self.n_jobs)

    def _check_names(self, given: list[Any]) -> None:
        if self.agent_names_ is None:
            raise ValueError("the market was fitted on an array, so its agents have no names")
        unknown = [name for name in given if name not in self.agent_names_]
        if unknown:
            raise ValueError(
                f"the market has no agent {listed(unknown)}, only {listed(self.agent_names_)}"
            )
        needed = compress(self.agent_names_, self._terms.members)
        absent = [name for name in needed if name not in given]
        if absent:
            raise ValueError(f"the beliefs of {listed(absent)} are missing; pass NaN to abstain")

    def _predict(
        self, beliefs: Beliefs, features: Table | None, finish: Callable[[Floats], NDArray[Any]]
    ) -> NDArray[Any]:
        """`finish` turns a batch's log probabilities into what is asked for."""
        terms = self._terms

        def predict(batch: Batch) -> NDArray[Any]:
            log_prices = require_prices(batch, terms.log_prices(batch))
            return finish(terms.log_prediction(batch, log_prices))

        empty = finish(np.empty((0, len(self.classes_))))  # For the result's shape and type.
        return self._rows(beliefs, features).stack(predict, empty.shape[1:], empty.dtype)

    def _to_state(self) -> dict[str, Any]:
        terms = self._fitted_terms()
        options = self.get_params() | {"n_jobs": None}
        if not isinstance(self.random_state, Integral):  # A generator has done its work.
            options["random_state"] = None
        for name in ("eta", "wealth", "risk_tolerance", "smoothing"):
            options[name] = by_name(options[name], self.agent_names_)
        for name, value in options.items():
            if isinstance(value, range) or hasattr(value, "__array__"):
                options[name] = np.asarray(value)[()]
        return {
            "options": options,
            "classes": self.classes_,
            "names": self.agent_names_,
            "n_features": self._n_features,
            "feature_names": self._feature_names,
            "n_skipped": self.n_skipped_,
            "terms": terms.to_state(),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        market = cls(**state["options"])
        market.classes_ = state["classes"]
        market.agent_names_ = state["names"]
        market._n_features = state["n_features"]
        market.n_skipped_ = state["n_skipped"]
        market._feature_names = state.get("feature_names")
        market._terms = Terms.from_state(state["terms"])
        return market


def _as_labelled(columns: list[Any], y: NDArray[Any]) -> list[Any]:
    """Column names as y spells them, since a file's header makes text of every label."""
    spelled = {str(label): label for label in distinct(y).tolist()}
    return [spelled.get(str(column), column) for column in columns]


def choose_classes(classes: ArrayLike | None, y: ArrayLike | None, n_classes: int) -> NDArray[Any]:
    """The labels of the beliefs' last axis: as given, or else as `y` shows them."""
    if classes is not None:
        labels = check_classes(classes)
        if len(labels) != n_classes:
            raise ValueError(f"there are {len(labels)} classes, but the beliefs have {n_classes}")
        return labels
    seen = np.arange(n_classes) if y is None else distinct(as_labels(y))
    if len(seen) == n_classes:
        return seen
    are_positions = seen.dtype.kind in "iufb" and np.isin(seen, np.arange(n_classes)).all()
    if are_positions:
        return np.arange(n_classes).astype(seen.dtype if n_classes == 2 else int)
    raise ValueError(
        f"y has {len(seen)} labels ({listed(seen)}), but the beliefs have {n_classes} classes; "
        "name them in order with classes="
    )
