"""What the online learners share: one pass, all or nothing, with the loss on record."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from parimutuel.core.arrays import Floats, Integers
from parimutuel.online import inputs
from parimutuel.online.limits import MAX_WEIGHTS, check_size
from parimutuel.online.margins import decide
from parimutuel.online.one_row import DECLINED, Row, as_label, as_row, as_target


class OnlineLearner(BaseEstimator):
    """Options are read when a stream starts: by `fit`, or by the first `partial_fit`.

    Attributes:
        n_rounds_: The predictions made, and learnt from, since the stream started.
        cumulative_loss_: Their total loss. `mean_loss_` is its mean.
        online_losses_: The loss of each round of the latest call.
    """

    n_rounds_: int
    cumulative_loss_: float

    @property
    def mean_loss_(self) -> float:
        """The predict-then-learn loss a round; NaN before the first."""
        self._check_fitted()
        return self.cumulative_loss_ / self.n_rounds_ if self.n_rounds_ else np.nan

    @cached_property
    def online_losses_(self) -> Floats:
        self._check_fitted()
        return np.array([self._latest_loss])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_rounds_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    @contextmanager
    def _learning(self, *, restart: bool) -> Iterator[bool]:
        """Yields whether a stream starts, and puts the attributes back if the call fails.

        So a learner may write into its arrays only when nothing can be refused any more.
        """
        before = dict(vars(self))
        starting = restart or not self.__sklearn_is_fitted__()
        try:
            if starting:
                for name in before:
                    if name.endswith("_"):
                        delattr(self, name)
                self.n_rounds_, self.cumulative_loss_ = 0, 0.0
            yield starting
        except BaseException:
            self.__dict__ = before
            raise

    def _record(self, losses: Floats) -> None:
        self.online_losses_ = losses
        self.n_rounds_ += len(losses)
        # A running sum does not depend on how the stream is cut into calls.
        self.cumulative_loss_ = float(
            np.concatenate([[self.cumulative_loss_], losses]).cumsum()[-1]
        )

    def _record_one(self, prediction: float, loss: float) -> None:
        """Arrays of one number are made only if they are asked for, as they cost a row's time."""
        state = self.__dict__
        if "online_losses_" in state or "online_predictions_" in state:
            state.pop("online_predictions_", None)
            state.pop("online_losses_", None)
        self._latest_prediction, self._latest_loss = prediction, loss
        self.n_rounds_ += 1
        self.cumulative_loss_ += loss

    def _score_one(self, row: Row, out: Floats) -> int:
        """Write the scores of one unchecked row, and return the class that they choose."""
        return DECLINED

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _check_rows(self, X: Any, *, reset: bool = False) -> Any:
        self._check_fitted()
        return inputs.check_rows(self, X, reset=reset)

    def _rehearse(self, X: Any, targets: Any) -> tuple[Floats, Floats] | None:
        """The scores that learning these rows would give, and the sum of the models behind them.

        The sum has the intercept first. None if it takes as long as adding up the models.
        """
        return None

    def _check_whole_stream(self, n_rounds: int) -> None:
        if n_rounds != self.n_rounds_:
            raise ValueError(
                "a guarantee needs all the rows that the learner has seen; "
                f"these make {n_rounds} rounds, but it played {self.n_rounds_}"
            )


class OnlineRegressor(RegressorMixin, OnlineLearner):
    """`online_predictions_` holds what it predicted for each row of the latest call."""

    @cached_property
    def online_predictions_(self) -> Floats:
        self._check_fitted()
        return np.array([self._latest_prediction])

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Start afresh, then predict and learn each row in turn, once."""
        return self._pass(X, y, restart=True)

    def partial_fit(self, X: Any, y: ArrayLike) -> Self:
        """Go on with more rows."""
        row = as_row(self, X)
        if row is not None and (target := as_target(y)) is not None:
            prediction, loss = self._learn_one(row, target)
            if loss != DECLINED:
                self._record_one(prediction, loss)
                return self
        return self._pass(X, y, restart=False)

    def predict(self, X: Any) -> Floats:
        """The forecast for each row."""
        row, forecast = as_row(self, X), np.empty(1)
        if row is not None and self._score_one(row, forecast) != DECLINED:
            return forecast
        return self._scores(self._check_rows(X))[:, 0]

    def _pass(self, X: Any, y: Any, *, restart: bool) -> Self:
        with self._learning(restart=restart) as starting:
            X = self._check_rows(X, reset=starting)
            targets = inputs.check_targets(y, X.shape[0])
            if starting:
                self._start(X)
            self.online_predictions_, losses = self._learn(X, targets)
            self._record(losses)
        return self

    def _start(self, X: Any) -> None:
        """Check the options, and make the empty model."""
        raise NotImplementedError

    def _learn(self, X: Any, targets: Floats) -> tuple[Floats, Floats]:
        """Returns each row's prediction, made before it was learnt, and its loss."""
        raise NotImplementedError

    def _learn_one(self, row: Row, target: float) -> tuple[float, float]:
        """The same for one unchecked row. A loss of `DECLINED` means that nothing was done."""
        raise NotImplementedError

    def _scores(self, X: Any) -> Floats:
        raise NotImplementedError


class OnlineClassifier(ClassifierMixin, OnlineLearner):
    """Its loss counts mistakes. `online_predictions_` holds the latest call's predictions."""

    classes_: NDArray[Any]

    @cached_property
    def online_predictions_(self) -> NDArray[Any]:
        self._check_fitted()
        return self.classes_[[int(self._latest_prediction)]]

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Start afresh, then predict and learn each row in turn, once."""
        return self._pass(X, y, None, restart=True)

    def partial_fit(self, X: Any, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Go on with more rows. The first call needs `classes`, unless y has them all."""
        row = as_row(self, X)
        if row is not None and (label := as_label(y, self.classes_, classes)) is not None:
            predicted = self._learn_one(row, label)
            if predicted != DECLINED:
                self._record_one(predicted, 1.0 if predicted != label else 0.0)
                return self
        return self._pass(X, y, classes, restart=False)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row."""
        if (row := as_row(self, X)) is not None:
            classes = self.classes_
            best = self._score_one(row, np.empty(len(classes)))
            if best != DECLINED:
                return classes[best : best + 1].copy()
        return self._classify(self._scores(self._check_rows(X)))

    def decision_function(self, X: Any) -> Floats:
        """A score for each class; for two classes, the lead of the second."""
        return self._decision(self._check_and_score(X))

    def _check_and_score(self, X: Any) -> Floats:
        if (row := as_row(self, X)) is not None:
            scores = np.empty((1, self._n_outputs()))
            if self._score_one(row, scores[0]) != DECLINED:
                return scores
        return self._scores(self._check_rows(X))

    def _pass(self, X: Any, y: Any, classes: Any, *, restart: bool, **columns: Any) -> Self:
        with self._learning(restart=restart) as starting:
            X = self._check_rows_to_learn(X, reset=starting)
            y = inputs.check_column(y, X.shape[0])
            labels = inputs.encode_stream(self, y, classes, starting, restart)
            check_size(len(y) * self._n_outputs(), MAX_WEIGHTS, "scores", "Give fewer rows a call.")
            if starting:
                self._start(X)
            predicted = decide(self._learn(X, labels, **columns))
            self.online_predictions_ = self.classes_[predicted]
            self._record((predicted != labels).astype(np.float64))
        return self

    def _check_rows_to_learn(self, X: Any, *, reset: bool) -> Any:
        return self._check_rows(X, reset=reset)

    def _labels(self, y: Any, n_rows: int) -> Integers:
        return inputs.encode(inputs.check_column(y, n_rows), self.classes_)

    def _n_outputs(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _classify(self, scores: Floats) -> NDArray[Any]:
        return self.classes_[decide(scores)]

    @staticmethod
    def _decision(scores: Floats) -> Floats:
        if scores.shape[1] == 2:
            return scores[:, 1] - scores[:, 0]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _start(self, X: Any) -> None:
        """Check the options, and make the empty model."""
        raise NotImplementedError

    def _learn(self, X: Any, labels: Integers) -> Floats:
        """Returns each row's scores from before it was learnt."""
        raise NotImplementedError

    def _learn_one(self, row: Row, label: int) -> int:
        """Returns the class that it gave one unchecked row, or `DECLINED` if nothing was done."""
        return DECLINED

    def _scores(self, X: Any) -> Floats:
        raise NotImplementedError
