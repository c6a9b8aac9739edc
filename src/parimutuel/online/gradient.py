"""`OnlineGradientClassifier` and `OnlineGradientRegressor`."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import check_choice
from parimutuel.online.base import OnlineClassifier, OnlineLearner, OnlineRegressor
from parimutuel.online.descent import ABSOLUTE, HINGE, LOGISTIC, SQUARED, Descent
from parimutuel.online.guarantee import Guarantee
from parimutuel.online.inputs import check_targets
from parimutuel.online.margins import probabilities
from parimutuel.online.one_row import Row
from parimutuel.online.rows import coef_of, intercept_of, linear_scores, score_one


class GradientLearner(OnlineLearner):
    """A linear model that `Descent` moves."""

    _descent: Descent

    @property
    def coef_(self) -> Floats:
        return coef_of(self._weights(), self._descent.constant)

    @property
    def intercept_(self) -> Any:
        return intercept_of(self._weights(), self._descent.constant)

    @property
    def regret_bound_(self) -> float:
        """The most by which its total loss exceeds that of any model within the radius."""
        self._check_fitted()
        return self._descent.regret_bound

    def _weights(self) -> Floats:
        self._check_fitted()
        return self._descent.weights if hasattr(self, "classes_") else self._descent.weights[0]

    def _scores(self, X: Any) -> Floats:
        return self._descent.scores(X)

    def _score_one(self, row: Row, out: Floats) -> int:
        descent = self._descent
        return score_one()(row, descent.constant, descent.sums.item(0), descent.unscaled, out)

    def _rehearse(self, X: Any, targets: Any) -> tuple[Floats, Floats]:
        return self._descent.rehearse(X, targets)

    def _guarantee(self, X: Any, targets: Any, comparator: Any) -> Guarantee:
        self._check_whole_stream(len(targets))
        scores = linear_scores(X, self._descent.constant, self._descent.comparator(comparator))
        return self._descent.guarantee(scores, targets, rescale=comparator is None)


class OnlineGradientClassifier(GradientLearner, OnlineClassifier):
    """A linear classifier learnt by online gradient descent, with no learning rate to set.

    Args:
        loss: `"log_loss"`, which gives probabilities, or `"hinge"`.
        radius: The largest norm of the weights, intercept included. It competes with every
            model up to that size. `"auto"` suits standardised features: 3 for two classes,
            and 3 √classes for more.
        fit_intercept: Whether to add a constant feature of 1.

    Attributes:
        coef_, intercept_: The latest model.
        cumulative_loss_: The mistakes made, each row being predicted before it was learnt.
        regret_bound_: How far its total `loss` can be above the best model's in the ball.

    Examples:
        >>> from sklearn.datasets import load_breast_cancer
        >>> from sklearn.preprocessing import scale
        >>> X, y = load_breast_cancer(return_X_y=True)
        >>> OnlineGradientClassifier().fit(scale(X), y).cumulative_loss_
        25.0
    """

    def __init__(
        self, *, loss: str = "log_loss", radius: float | str = "auto", fit_intercept: bool = True
    ) -> None:
        self.loss = loss
        self.radius = radius
        self.fit_intercept = fit_intercept

    @available_if(lambda self: self.loss == "log_loss")
    def predict_proba(self, X: Any) -> Floats:
        """Probabilities of shape (rows, classes)."""
        return probabilities(self._check_and_score(X))

    def guarantee(self, X: Any, y: ArrayLike, *, comparator: Any = None) -> Guarantee:
        """Its `loss` on X and y, all the rows it has seen, against a model within the radius.

        `comparator` is `coef` or `(coef, intercept)`; by default, the latest model, rescaled.
        """
        X = self._check_rows(X)
        return self._guarantee(X, self._labels(y, X.shape[0]), comparator)

    def _start(self, X: Any) -> None:
        losses = {"log_loss": LOGISTIC, "hinge": HINGE}
        check_choice(self.loss, losses, "loss")
        n_outputs = self._n_outputs()
        radius: Any = 3 * n_outputs**0.5 if self.radius == "auto" else self.radius
        self._descent = Descent(
            n_outputs, X.shape[1], losses[self.loss], radius, self.fit_intercept
        )

    def _learn(self, X: Any, labels: Integers) -> Floats:
        return self._descent.learn(X, labels)[0]

    def _learn_one(self, row: Row, label: int) -> int:
        return int(self._descent.learn_one(row, float(label))[0])


class OnlineGradientRegressor(GradientLearner, OnlineRegressor):
    """A linear regression learnt by online gradient descent, with no learning rate to set.

    Args:
        loss: `"squared_error"` or `"absolute_error"`.
        radius: The largest norm of the weights, intercept included. The default suits
            features and a target that are both standardised.
        fit_intercept: Whether to add a constant feature of 1.

    Attributes:
        coef_, intercept_: The latest model.
        cumulative_loss_: The total loss, each row being predicted before it was learnt.
        regret_bound_: How far that can be above the best model's in the ball.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.preprocessing import scale
        >>> X, y = load_diabetes(return_X_y=True)
        >>> round(OnlineGradientRegressor().fit(scale(X), scale(y)).mean_loss_, 2)
        0.67
    """

    def __init__(
        self, *, loss: str = "squared_error", radius: float = 1.0, fit_intercept: bool = True
    ) -> None:
        self.loss = loss
        self.radius = radius
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Start afresh, then predict and learn each row in turn, once."""
        super().fit(X, y)
        size = np.abs(check_targets(y, self.n_rounds_)).mean()
        if size > 10 * self.radius and size > 10 * np.abs(self.online_predictions_).mean():
            warnings.warn(
                f"targets of about {size:.3g} are far beyond its predictions; "
                f"standardise y, or raise radius={self.radius}",
                stacklevel=2,
            )
        return self

    def guarantee(self, X: Any, y: ArrayLike, *, comparator: Any = None) -> Guarantee:
        """Its loss on X and y, all the rows it has seen, against a model within the radius.

        `comparator` is `coef` or `(coef, intercept)`; by default, the latest model, rescaled.
        """
        X = self._check_rows(X)
        return self._guarantee(X, check_targets(y, X.shape[0]), comparator)

    def _start(self, X: Any) -> None:
        losses = {"squared_error": SQUARED, "absolute_error": ABSOLUTE}
        check_choice(self.loss, losses, "loss")
        self._descent = Descent(1, X.shape[1], losses[self.loss], self.radius, self.fit_intercept)

    def _learn(self, X: Any, targets: Floats) -> tuple[Floats, Floats]:
        scores, losses = self._descent.learn(X, targets)
        return scores[:, 0], losses

    def _learn_one(self, row: Row, target: float) -> tuple[float, float]:
        return self._descent.learn_one(row, target)
