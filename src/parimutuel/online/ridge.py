"""`OnlineRidge`: ridge regression and the Vovk–Azoury–Warmuth forecaster."""

from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import check_choice, check_range
from parimutuel.online.base import OnlineRegressor
from parimutuel.online.guarantee import Guarantee
from parimutuel.online.kernels import make_kernel
from parimutuel.online.one_row import DECLINED, Row
from parimutuel.online.ridge_forms import Dual, Primal, vovk_azoury_warmuth
from parimutuel.online.rows import coef_of, intercept_of, score_one


class OnlineRidge(OnlineRegressor):
    """Exact ridge regression after every row (Vovk 2001; Azoury and Warmuth 2001).

    Args:
        alpha: The penalty on the squared coefficients.
        fit_intercept: Whether to add an intercept, which is not penalised.
        algorithm: `"ridge"`, or `"vaw"`, which shrinks the prediction of an unfamiliar row
            towards 0 and so has the stronger guarantee.
        discount: What the past is multiplied by after each row. The memory is about
            1 / (1 - discount) rows. Not with a kernel.
        kernel: None, the name of one of scikit-learn's kernels, or a function of two matrices.
            A kernel stores every row.
        kernel_params: Its parameters, such as `{"gamma": 0.1}`.

    Attributes:
        coef_: Without a kernel, the coefficients. `intercept_` is there in either case.
        online_predictions_: What it predicted for each row of the latest call.
        cumulative_loss_: The total squared error of all such predictions.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> model = OnlineRidge(alpha=0.1).fit(*load_diabetes(return_X_y=True))
        >>> round(model.mean_loss_**0.5, 1), round(model.intercept_, 1)
        (57.3, 152.1)
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        algorithm: str = "ridge",
        discount: float = 1.0,
        kernel: Any = None,
        kernel_params: dict[str, Any] | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.algorithm = algorithm
        self.discount = discount
        self.kernel = kernel
        self.kernel_params = kernel_params

    @property
    def coef_(self) -> Floats:
        self._check_fitted()
        if isinstance(self._form, Dual):
            raise AttributeError("coef_ exists only without a kernel")
        return coef_of(self._form.weights[0], self._form.constant)

    @property
    def intercept_(self) -> float:
        self._check_fitted()
        if isinstance(self._form, Dual):
            return float(self._form.offsets()[0][-1, 0])
        return float(intercept_of(self._form.weights[0], self._form.constant))

    def guarantee(self) -> Guarantee:
        """The squared error so far, against the best ridge regression in hindsight.

        The bound is J + Y² Σ s/(1+s), where J is that regression's penalised loss, s = xᵀA⁻¹x,
        and Y is the largest target for `"vaw"` and the largest error for `"ridge"`.
        With a discount, every sum is discounted.
        """
        self._check_fitted()
        best = float(self._form.objective[0])
        measure = "squared error" if self._discount == 1 else "discounted squared error"
        bound = best + self._largest**2 * self._form.leverage
        baseline = self._form.squared_targets[0]
        return Guarantee(self._discounted_loss, bound, best, measure, baseline=baseline)

    def _start(self, X: Any) -> None:
        check_range(self.alpha, "alpha", 0, np.inf, "()")
        check_range(self.discount, "discount", 0, 1, "(]")
        check_choice(self.algorithm, ("ridge", "vaw"), "algorithm")
        alpha, intercept = float(self.alpha), bool(self.fit_intercept)
        self._shrink, self._discount = self.algorithm == "vaw", float(self.discount)
        self._discounted_loss = self._largest = 0.0
        self._form: Primal | Dual
        if self.kernel is None:
            self._form = Primal.start(X.shape[1], 1, alpha, intercept, self._discount)
        elif self.discount < 1:
            raise ValueError(
                "a kernel cannot be combined with a discount; to forget, leave the kernel out and "
                "put scikit-learn's Nystroem or RBFSampler in front"
            )
        else:
            kernel = make_kernel(self.kernel, self.kernel_params)
            self._form = Dual.start(X, 1, alpha, intercept, kernel)

    def _learn(self, X: Any, targets: Floats) -> tuple[Floats, Floats]:
        self._form, m, s = self._form.learn(X, targets[:, None])
        predictions = (vovk_azoury_warmuth(m, s) if self._shrink else m)[:, 0]
        errors = predictions - targets
        self._largest = max(self._largest, float(np.abs(targets if self._shrink else errors).max()))
        losses = errors**2
        fading = self._discount ** np.arange(len(losses), 0, -1)
        self._discounted_loss = float(fading[0] * self._discounted_loss + fading @ losses)
        return predictions, losses

    def _learn_one(self, row: Row, target: float) -> tuple[float, float]:
        learnt = self._form.learn_one(row, target) if type(self._form) is Primal else None
        if learnt is None:
            return 0.0, DECLINED
        self._form, m, s = learnt
        prediction = m / (1 + s) if self._shrink else m
        error = prediction - target
        self._largest = max(self._largest, abs(target if self._shrink else error))
        loss = error * error
        self._discounted_loss = self._discount * self._discounted_loss + self._discount * loss
        return prediction, loss

    def _scores(self, X: Any) -> Floats:
        return self._form.predict(X, shrink=self._shrink)

    def _score_one(self, row: Row, out: Floats) -> int:
        if self._shrink or type(self._form) is not Primal:
            return DECLINED
        return score_one()(row, self._form.constant, 1.0, self._form.weights, out)
