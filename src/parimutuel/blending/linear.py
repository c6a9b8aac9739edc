"""Weights and an intercept for predictions of a number, as free as the data support.

Several fits are made, with and without negative weights, under priors of several strengths.
They are averaged by how well each predicts a row that is left out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import expit

from parimutuel.core.arrays import Floats, Mask, softmax

# The strengths of priors, in rows' worth of evidence.
_TOWARD_USUAL = (1.0, 10.0, 100.0)  # Toward weights that favour small errors.
_AGAINST_UNUSED = (10.0, 1.0)  # Against models that get no weight while none may be negative.
# A fall of this much in a fit's left-out log likelihood divides its share by e.
_TOLERANCE = 8.0
_MOST_STEPS = 40
_LEAST_PROGRESS = 1e-4
_NORMAL_KURTOSIS = 3


@dataclass(frozen=True)
class _Loss:
    """A loss of residuals, scaled to be a negative log likelihood."""

    level: float | None  # Of the pinball loss; None for the square loss.
    weight: Floats
    width: Floats  # Over which the pinball loss's corner is rounded.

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
    centre = np.average(y, weights=weight)
    unit = np.abs(y - centre).max()
    design = np.c_[np.ones(len(y)), (x - centre) / unit]
    y = (y - centre) / unit
    errors = y[:, None] - design[:, 1:]
    is_exact = np.abs(errors).max(axis=0) < 1e-12
    if is_exact.any():
        return is_exact / is_exact.sum(), 0.0
    theta = _average_fit(design, y, errors, level, weight)
    if level is not None:  # Rounding the corner has moved the quantile.
        theta[0] += _quantile(y - design @ theta, level, weight)
    weights = theta[1:]
    intercept = theta[0] * unit + centre * (1 - weights.sum())
    return weights, float(intercept)


def _average_fit(
    design: Floats, y: Floats, errors: Floats, level: float | None, weight: Floats
) -> Floats:
    """The intercept and weights, averaged over all priors. `errors` are each model's own."""
    n_models = errors.shape[1]
    # The intercept will take up any steady error.
    shifts = errors.mean(axis=0) if level is None else _quantile(errors, level, weight)
    errors = errors - shifts
    sizes = weight @ np.abs(errors) / weight.sum() + 1e-12
    best = int(np.argmin(sizes))
    loss = _scaled_loss(errors[:, best], level, weight, n_models)
    tails = _tail_heaviness(errors[:, best]) if level is None else 1

    # What one row says about each model's weight. A normal error's square is π/2 sizes squared.
    _, curvature = loss.derivatives(errors[:, best])
    one_row = np.r_[0, curvature.mean() * np.pi / 2 * sizes**2] * tails
    usual = np.r_[0, sizes**-2 / (sizes**-2).sum()]
    best_alone = np.r_[shifts[best], np.eye(n_models)[best]]
    fits = _fit_each_prior(design, y, loss, _Prior(usual, one_row), best_alone)

    # As log likelihoods, each with the scale of its own residuals.
    power = 2 if level is None else 1
    misfits = len(y) / power * np.log([fit.left_out + 1e-300 for fit in fits])
    shares = softmax(-misfits / (_TOLERANCE * tails))
    return shares @ np.array([fit.theta for fit in fits])


def _tail_heaviness(errors: Floats) -> float:
    """How many rows count as one, where a few large errors make up the square loss."""
    squares = errors**2 + 1e-24
    kurtosis = np.mean(squares**2) / squares.mean() ** 2
    return max(1.0, float(kurtosis / _NORMAL_KURTOSIS))


def _fit_each_prior(
    design: Floats, y: Floats, loss: _Loss, one_row: _Prior, theta: Floats
) -> list[_Fit]:
    """`one_row` is the prior that is worth one row, and `theta` is where the search starts."""
    fits = []
    for strength in _TOWARD_USUAL:
        prior = _Prior(one_row.centre, strength * one_row.precision)
        unsigned = _minimise(design, y, loss, prior, theta, signed=False)
        fits.append(unsigned)
        theta = unsigned.theta
        is_used = theta != 0
        if is_used[1:].all():
            continue
        # A model that got no weight may be of use with a negative one.
        centre = one_row.centre * is_used
        centre /= centre.sum() or 1
        for against in _AGAINST_UNUSED:
            prior = _Prior(centre, np.where(is_used, strength, against) * one_row.precision)
            fits.append(_minimise(design, y, loss, prior, theta, signed=True))
    return fits


def _quantile(values: Floats, level: float, weight: Floats) -> Floats:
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
        scaled = design * np.sqrt(curvature)[:, None]  # A product with itself is half the work.
        hessian = scaled.T @ scaled + np.diag(prior.precision + 1e-9)
        hessian[np.diag_indices_from(hessian)] *= 1 + 1e-12  # Against rounding, if models agree.
        root = cholesky(hessian)
        downhill = slope @ design - prior.precision * (theta - prior.centre)
        goal = _solve(root, root @ theta + solve_triangular(root, downhill, trans="T"), signed)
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

    residuals = _left_out_residuals(design, y, loss, theta, hessian, signed=signed)
    return _Fit(theta, float(loss.value(residuals).sum()))


def _left_out_residuals(
    design: Floats, y: Floats, loss: _Loss, theta: Floats, hessian: Floats, *, signed: bool
) -> Floats:
    """One Newton step away from each row gives the fit without it."""
    free: Mask = np.r_[True, signed | (theta[1:] > 0)]
    root = cholesky(hessian[np.ix_(free, free)])
    whitened = solve_triangular(root, design[:, free].T, trans="T")
    leverage = (whitened**2).sum(axis=0)
    residuals = y - design @ theta
    slope, curvature = loss.derivatives(residuals)
    return residuals + slope * leverage / np.maximum(1 - curvature * leverage, 1e-3)


def _solve(root: Floats, wanted: Floats, signed: bool) -> Floats:
    """Least squares on a triangle. Its first row alone holds the intercept, which is free."""
    if signed:
        return solve_triangular(root, wanted)
    weights = nnls(root[1:, 1:], wanted[1:], maxiter=50 * len(root))[0]
    intercept = (wanted[0] - root[0, 1:] @ weights) / root[0, 0]
    return np.r_[intercept, weights]
