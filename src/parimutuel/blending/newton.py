"""One linear fit under one prior, and how well it predicts rows that are left out."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.linalg.lapack import dtrtri
from scipy.optimize import nnls
from scipy.special import expit

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.losses import pinball_loss
from parimutuel.core.nonnegative import pivot_to_least

_MOST_STEPS = 40
_LEAST_PROGRESS = 1e-4
# With more weights than this, and so many rows for each, exact leverages cost more than the fit.
# They are then found only for the rows on which the models disagree most.
_MOST_FOR_EXACT_LEVERAGE = 64
_ROWS_TO_ESTIMATE = 5
_EXACT_ROWS = 400


@dataclass(frozen=True)
class Loss:
    """A loss of residuals, scaled to be a negative log likelihood."""

    level: float | None  # Of the pinball loss; None for the square loss.
    weight: Floats
    width: Floats  # Over which the pinball loss's corner is rounded.

    def value(self, r: Floats) -> Floats:
        if self.level is None:
            return self.weight * r * r / 2
        corner = self.width * np.log1p(np.exp(-np.abs(r) / self.width))
        return self.weight * (pinball_loss(np.zeros(1), r, self.level) + corner)

    def total(self, r: Floats) -> float:
        """With its corner sharp."""
        if self.level is None:
            return float(self.value(r).sum())
        return float(self.weight @ pinball_loss(np.zeros(1), r, self.level))

    def derivatives(self, r: Floats) -> tuple[Floats, Floats]:
        if self.level is None:
            return self.weight * r, self.weight
        below = expit(-r / self.width)
        return self.weight * (self.level - below), self.weight * below * (1 - below) / self.width


class Prior(NamedTuple):
    centre: Floats
    precision: Floats


class Fit(NamedTuple):
    theta: Floats  # The intercept, then the weights.
    left_out: float  # The sum of each row's loss, had it been left out.


@dataclass(frozen=True)
class Regression:
    design: Floats  # A column of ones, and then the models' predictions.
    y: Floats
    loss: Loss

    def minimise(self, prior: Prior, theta: Floats, *, signed: bool) -> Fit:
        """Newton's method on loss plus prior. Unless `signed`, no weight may be negative."""

        def objective(theta: Floats) -> float:
            penalty = prior.precision @ (theta - prior.centre) ** 2 / 2
            return float(self.loss.value(self._residuals(theta)).sum() + penalty)

        is_quadratic = self.loss.level is None
        value = objective(theta)
        for _ in range(1 if is_quadratic else _MOST_STEPS):
            slope, curvature = self.loss.derivatives(self._residuals(theta))
            of_loss = self._constant_hessian if is_quadratic else self._hessian(curvature)
            hessian = of_loss + np.diag(prior.precision + 1e-9)
            # Against rounding, if models agree.
            hessian[np.diag_indices_from(hessian)] *= 1 + 1e-12
            downhill = slope @ self.design - prior.precision * (theta - prior.centre)
            goal = _least(hessian, downhill, theta, signed=signed)
            before = value
            for length in 0.25 ** np.arange(20):
                trial = goal + (1 - length) * (theta - goal)
                trial_value = objective(trial)
                if trial_value <= value:
                    theta = trial
                    value = trial_value
                    break
            if before - value < _LEAST_PROGRESS:
                break

        is_free = np.r_[True, signed | (theta[1:] > 0)]
        residuals = self._left_out_residuals(theta, hessian, prior, is_free)
        return Fit(theta, self.loss.total(residuals))

    def _residuals(self, theta: Floats) -> Floats:
        return self.y - self.design @ theta

    def _hessian(self, curvature: Floats) -> Floats:
        scaled = self.design * np.sqrt(curvature)[:, None]
        return scaled.T @ scaled  # A product with itself is half the work.

    @cached_property
    def _constant_hessian(self) -> Floats:
        return self._hessian(self.loss.weight)

    def _left_out_residuals(
        self, theta: Floats, hessian: Floats, prior: Prior, is_free: Mask
    ) -> Floats:
        """One Newton step away from each row gives the fit without it."""
        residuals = self._residuals(theta)
        slope, curvature = self.loss.derivatives(residuals)
        inverse, _ = dtrtri(cholesky(hessian[is_free][:, is_free], check_finite=False))
        rows = np.arange(len(residuals))
        n_free = len(inverse)
        if n_free > _MOST_FOR_EXACT_LEVERAGE and len(rows) > _ROWS_TO_ESTIMATE * n_free:
            rows = self._most_disputed
        whitened = self.design[rows][:, is_free] @ inverse
        exact = np.einsum("ij,ij->i", whitened, whitened)
        # The total is known. The other rows share the rest by how much the models disagree.
        freedom = n_free - prior.precision[is_free] @ (inverse**2).sum(axis=1)
        rest = max(freedom - curvature[rows] @ exact, 0)
        leverage = self._disagreement.copy()
        leverage[rows] = 0
        leverage *= rest / (curvature @ leverage or np.inf)
        leverage[rows] = exact
        return residuals + slope * leverage / np.maximum(1 - curvature * leverage, 1e-3)

    @cached_property
    def _most_disputed(self) -> Integers:
        return np.argsort(-self._disagreement * self.loss.weight)[:_EXACT_ROWS]

    @cached_property
    def _disagreement(self) -> Floats:
        return np.asarray(self.design[:, 1:].var(axis=1) + 1e-100)


def _least(hessian: Floats, downhill: Floats, theta: Floats, *, signed: bool) -> Floats:
    """Of the quadratic that has this Hessian and slope at `theta`. The intercept is always free."""
    if signed:
        return np.asarray(theta + cho_solve(cho_factor(hessian, check_finite=False), downhill))
    pull = hessian @ theta + downhill
    found = pivot_to_least(hessian, pull, np.arange(len(theta)) > 0, guess=theta > 0)
    if found is not None:
        return found
    # As least squares on a triangle, whose first row alone holds the intercept.
    root = cholesky(hessian)
    wanted = root @ theta + solve_triangular(root, downhill, trans="T")
    weights = nnls(root[1:, 1:], wanted[1:], maxiter=50 * len(root))[0]
    intercept = (wanted[0] - root[0, 1:] @ weights) / root[0, 0]
    return np.r_[intercept, weights]
