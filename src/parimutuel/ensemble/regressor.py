"""`AggregatingRegressor`: fits regressors, and a blend of their held-out predictions."""

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, is_classifier
from sklearn.utils import Bunch, check_array, column_or_1d
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import as_counts, check_sample_weight, refuse_first
from parimutuel.ensemble.base import Named, NamedEnsemble, count_rows, names_of
from parimutuel.ensemble.members import (
    Sample,
    check_groups,
    fit_members,
    hold_out,
    seeded,
    warn_of_unweighted,
    with_params,
)
from parimutuel.ensemble.splits import splits_of
from parimutuel.ensemble.streaming import learn_more, ready_members
from parimutuel.experts.aggregator import Aggregator
from parimutuel.experts.regression import Blend, fit_blend

# Held-out rows that a stream's rule starts from. More would only slow its answer to drift.
_WARM_UP = 500


class AggregatingRegressor(RegressorMixin, NamedEnsemble):
    """A regressor that blends its members, to the least square error.

    `fit` finds convex weights on held-out predictions, and shifts or stretches the blend if the
    data clearly demand it. `partial_fit` hands the weights over to an `Aggregator`, which follows
    a drifting stream.

    Args:
        estimators: A list of `(name, model)`; wrap a fitted one in `FrozenEstimator`.
            A member abstains on a row by predicting NaN.
        cv: The folds whose held-out predictions are blended: a number, a splitter or a list of
            splits.
        rule: The `Aggregator`'s rule.
        random_state: Seeds the members that have no seed.
        n_jobs: Members fitted at once, through joblib.

    Attributes:
        weights_: The members' weights, in their order.
        named_estimators_: The fitted members by name.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.dummy import DummyRegressor
        >>> from sklearn.linear_model import LinearRegression
        >>> members = [("line", LinearRegression()), ("constant", DummyRegressor())]
        >>> AggregatingRegressor(members).fit(*load_diabetes(return_X_y=True)).weights_.round(1)
        array([1., 0.])
    """

    named_estimators_: Bunch
    _blend: Blend | None

    def __init__(
        self,
        estimators: Any,
        *,
        cv: Any = 5,
        rule: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.cv = cv
        self.rule = rule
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
        """Fit the blend on held-out predictions, then the members on all rows.

        Rows with the same value in `groups` stay in the same fold. Members get their arguments as
        in `MarketClassifier.fit`.
        """
        self.__dict__.pop("weights_", None)
        sample = self._check_sample(X, y, sample_weight, reset=True)
        check_groups(groups, sample)
        self._start()
        sample = with_params(sample, self._templates, groups, fit_params)
        warn_of_unweighted(self._templates, sample)
        folds = splits_of(self.cv, sample.X, sample.y, groups, classifier=False)
        rows, predictions = hold_out(self._templates, _ask, sample, folds, self.n_jobs)
        self._check_finite(predictions)
        _, truth, weight, _ = sample.take(rows)
        counts = None if weight is None else as_counts(weight)
        self._blend = fit_blend(predictions, truth, counts)
        # Shuffled, since rows that are sorted would pass for a drift.
        kept = np.random.default_rng(0).permutation(len(rows))
        if weight is not None:
            kept = kept[weight[kept] > 0]
        kept = kept[:_WARM_UP]
        self._backlog = predictions[kept], truth[kept]
        fitted = fit_members(self._templates, sample, self.n_jobs)
        self.named_estimators_ = Bunch(**dict(zip(names_of(self._templates), fitted, strict=True)))
        self.weights_ = self._blend.weights
        return self

    def partial_fit(self, X: Any, y: ArrayLike) -> Self:
        """Follow a stream: the members predict these rows, are weighed, and only then learn them.

        Rows count in the order given. Members are treated as by `MarketClassifier.partial_fit`.
        A call that fails changes nothing.
        """
        updated = copy(self)
        updated._follow(X, y)
        self.__dict__.update(updated.__dict__)
        return self

    def predict(self, X: Any) -> Floats:
        """The blend of the members' predictions."""
        check_is_fitted(self)
        predictions = self._predictions(self._check_X(X, reset=False))
        refuse_first(
            np.isnan(predictions).all(axis=1),
            lambda row: f"every member predicts NaN for row {row}",
        )
        if self._blend is not None:
            return self._blend.predict(predictions)
        return copy(self._aggregator).run(predictions, np.full(len(predictions), np.nan)).forecasts

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def _start(self) -> None:
        self._aggregator = Aggregator(rule=self.rule)
        self._blend = None
        members: Named = self._check_members()
        for name, model in members:
            if hasattr(model, "__sklearn_tags__") and is_classifier(model):
                raise ValueError(f"the member {name!r} is a classifier, not a regressor")
        self._templates = seeded(members, self.random_state)

    def _follow(self, X: Any, y: Any) -> None:
        """`partial_fit`, which replaces attributes and changes none of their objects."""
        is_first = not self.__sklearn_is_fitted__()
        sample = self._check_sample(X, y, None, reset=is_first)
        if is_first:
            self._start()
            self.named_estimators_ = Bunch(**ready_members(self._templates))
        elif self._listed_names() != names_of(self._templates):
            raise ValueError("the members have changed since the stream began; call fit")
        self._aggregator = copy(self._aggregator)
        if self._blend is not None:
            self._aggregator.run(*self._backlog)
            self._blend = None
        self._aggregator.run(self._predictions(sample.X), sample.y)
        learned = learn_more(self._templates, self.named_estimators_, sample, None)
        self.named_estimators_ = Bunch(**dict(learned))
        self.weights_ = self._aggregator.weights()

    def _check_sample(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, *, reset: bool
    ) -> Sample:
        if y is None:
            raise ValueError(
                "AggregatingRegressor requires y to be passed, but the target y is None"
            )
        X = self._check_X(X, reset=reset)
        y = column_or_1d(y, warn=True)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        check_consistent_length(X, y)
        weight = None if sample_weight is None else check_sample_weight(sample_weight, len(y))
        return Sample(X, y, weight)

    def _predictions(self, X: Any) -> Floats:
        """NaN for the members that have learned nothing yet."""
        predictions = np.full((count_rows(X), len(self._templates)), np.nan)
        for i, (name, _) in enumerate(self._templates):
            if name in self.named_estimators_:
                predictions[:, [i]] = _ask(self.named_estimators_[name], X)
        self._check_finite(predictions)
        return predictions

    def _check_finite(self, predictions: Floats) -> None:
        refuse_first(
            np.isinf(predictions),
            lambda row, i: f"the member {self._templates[i][0]!r} predicts {predictions[row, i]}",
        )


def _ask(model: Any, X: Any) -> Floats:
    return np.asarray(model.predict(X), dtype=float).reshape(count_rows(X), 1)
