"""Weights and an intercept for predictions of a number, as free as the data support.

Several fits are made, with and without negative weights, under priors of several strengths.
They are averaged by how well each predicts a row that is left out.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import expit

from parimutuel.core.arrays import Floats, Mask, softmax

# Priors, in rows' worth of evidence: toward weights that favour small errors; and against any
# weight for a model that gets none while weights cannot be negative.
_TOWARD_USUAL, _AGAINST_UNUSED = (1.0, 10.0, 100.0), (10.0, 1.0)
# A fit counts 1/e as much for each this much that its left-out log likelihood is lower.
_TOLERANCE = 8.0
_MOST_STEPS, _ENOUGH = 40, 1e-4


@dataclass(frozen=True)
class _Loss:
    """Of residuals, scaled to be a negative log likelihood. Pinball's corner is rounded."""

    level: float | None
    weight: Floats
    width: Floats

    def value(self, r: Floats) -> Floats:
        if self.level is None:
            return self.weight * r * r / 2
        corner = self.width * np.log1p(np.exp(-np.abs(r) / self.width))
        return self.weight * (self.level * r - np.minimum(r, 0) + corner)

    def derivatives(self, r: Floats) -> tuple[Floats, Floats]:
        if self.level is None:
            return self.weight * r, self.weight
        below = expit(-r / self.width)
        return self.weight * (self.level - below), self.weight * below * (1 - below) / self.width


class _Prior(NamedTuple):
    centre: Floats
    precision: Floats


class _Fit(NamedTuple):
    theta: Floats  # The intercept, then the weights.
    left_out: float  # The sum of each row's loss, had it been left out.


def fit_linear(x: Floats, y: Floats, level: float | None, weight: Floats) -> tuple[Floats, float]:
    """To the square loss, or the pinball loss at `level`; `x` has no gaps."""
    if not np.ptp(y):
        return np.zeros(x.shape[1]), float(y[0])
    centre, n_models = np.average(y, weights=weight), x.shape[1]
    unit = np.abs(y - centre).max()
    design, y = np.c_[np.ones(len(y)), (x - centre) / unit], (y - centre) / unit
    errors = y[:, None] - design[:, 1:]
    if (is_exact := np.abs(errors).max(axis=0) < 1e-12).any():
        return is_exact / is_exact.sum(), 0.0
    # The intercept will take up any steady error.
    shifts = errors.mean(axis=0) if level is None else _quantile(errors, level, weight)
    errors -= shifts
    sizes = weight @ np.abs(errors) / weight.sum() + 1e-12
    best = int(np.argmin(sizes))
    loss = _scaled_loss(errors[:, best], level, weight, n_models)
    # Where a few large errors make up the square loss, the rows count for fewer.
    squares = errors[:, best] ** 2 + 1e-24
    tails = max(1, np.mean(squares**2) / squares.mean() ** 2 / 3) if level is None else 1
    # What one row says about each model's weight. A normal error's square is π/2 sizes squared.
    one_row = np.r_[0, loss.derivatives(errors[:, best])[1].mean() * np.pi / 2 * sizes**2]
    one_row *= tails
    usual = np.r_[0, sizes**-2 / (sizes**-2).sum()]

    fits, theta = [], np.r_[shifts[best], np.eye(n_models)[best]]
    for rows in _TOWARD_USUAL:
        fits.append(_minimise(design, y, loss, _Prior(usual, rows * one_row), theta, signed=False))
        theta = fits[-1].theta
        is_used = theta != 0
        kept = usual * is_used / ((usual * is_used).sum() or 1)
        for against in () if is_used[1:].all() else _AGAINST_UNUSED:
            prior = _Prior(kept, np.where(is_used, rows, against) * one_row)
            fits.append(_minimise(design, y, loss, prior, theta, signed=True))
    # As log likelihoods, each with the scale of its own residuals.
    misfits = len(y) / (2 if level is None else 1) * np.log([it.left_out + 1e-300 for it in fits])
    shares = softmax(-misfits / (_TOLERANCE * tails))
    theta = shares @ np.array([fit.theta for fit in fits])
    if level is not None:  # Rounding the corner has moved the quantile.
        theta[0] += _quantile(y - design @ theta, level, weight)
    return theta[1:], float(theta[0] * unit + centre * (1 - theta[1:].sum()))


def _quantile(values: Floats, level: float, weight: Floats) -> Any:
    return np.quantile(values, level, axis=0, weights=weight, method="inverted_cdf")


def _scaled_loss(errors: Floats, level: float | None, weight: Floats, n_models: int) -> _Loss:
    if level is None:
        return _Loss(None, weight / (np.mean(weight * errors**2) + 1e-24), weight)
    sizes = weight * np.abs(errors)
    usual = (np.median(sizes) or sizes.mean()) + 1e-12
    width = usual / 2 * ((n_models + np.log(len(errors))) / len(errors)) ** 0.25 / weight
    spread = np.mean(weight * errors * (level - (errors < 0))) + 1e-12
    return _Loss(level, weight / spread, width)


def _minimise(
    design: Floats, y: Floats, loss: _Loss, prior: _Prior, theta: Floats, *, signed: bool
) -> _Fit:
    """Newton's method on loss plus prior. Unless `signed`, no weight may be negative."""

    def objective(theta: Floats) -> float:
        penalty = prior.precision @ (theta - prior.centre) ** 2 / 2
        return float(loss.value(y - design @ theta).sum() + penalty)

    value = objective(theta)
    for _ in range(_MOST_STEPS):
        slope, curvature = loss.derivatives(y - design @ theta)
        hessian = (design.T * curvature) @ design + np.diag(prior.precision + 1e-9)
        hessian[np.diag_indices_from(hessian)] *= 1 + 1e-12  # Against rounding, if models agree.
        root = cholesky(hessian)
        downhill = slope @ design - prior.precision * (theta - prior.centre)
        goal = _solve(root, root @ theta + solve_triangular(root, downhill, trans="T"), signed)
        before = value
        for length in 0.25 ** np.arange(20):
            trial = goal + (1 - length) * (theta - goal)
            if (lower := objective(trial)) <= value:
                theta, value = trial, lower
                break
        if before - value < _ENOUGH:
            break

    # One Newton step away from each row gives the fit without it.
    free: Mask = np.r_[True, signed | (theta[1:] > 0)]
    whitened = solve_triangular(cholesky(hessian[np.ix_(free, free)]), design[:, free].T, trans="T")
    reach, residuals = (whitened**2).sum(axis=0), y - design @ theta
    slope, curvature = loss.derivatives(residuals)
    residuals += slope * reach / np.maximum(1 - curvature * reach, 1e-3)
    return _Fit(theta, float(loss.value(residuals).sum()))


def _solve(root: Floats, wanted: Floats, signed: bool) -> Floats:
    """Least squares on a triangle. Its first row alone holds the intercept, which is free."""
    if signed:
        return solve_triangular(root, wanted)
    weights = nnls(root[1:, 1:], wanted[1:], maxiter=50 * len(root))[0]
    return np.r_[(wanted[0] - root[0, 1:] @ weights) / root[0, 0], weights]
