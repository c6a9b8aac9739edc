"""Weights and an intercept for predictions of a number, as free as the data support.

Several fits are made, with and without negative weights, under priors of several strengths.
They are averaged by how well each predicts a row that is left out.
"""

from typing import NamedTuple

import numpy as np

from parimutuel.blending.blender import MANY_MODELS
from parimutuel.blending.newton import Fit, Loss, Prior, Regression
from parimutuel.core.arrays import Floats, softmax
from parimutuel.core.averages import weighted_quantile

# The strengths of priors are in rows' worth of evidence. Toward weights that favour small errors
# they rise tenfold from 1: at least to this, and on until each weight is held within its own size.
_LEAST_STRONGEST = 100
_STRONGEST_OVER_MODELS_SQUARED = 10
_AGAINST_UNUSED = (10.0, 1.0)  # Against models that get no weight while none may be negative.
# With fewer rows a model, which ones go unused is mostly luck, and would flatter the fits above.
_ROWS_TO_TELL_UNUSED = 5
# A fall of this much in a fit's left-out log likelihood divides its share by e.
_TOLERANCE = 8.0
_TOLERANCE_IF_MANY = 3.0  # The priors then range widely, and more of the fits are poor.
_NORMAL_KURTOSIS = 3


class Stress(NamedTuple):
    """How much each row's error matters."""

    counts: Floats  # The rows' weights, which sum to their effective number.
    scales: Floats  # By which the errors are multiplied.

    @property
    def weight(self) -> Floats:
        """Of each row's loss."""
        return self.counts * self.scales

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.counts))


def fit_linear(x: Floats, y: Floats, level: float | None, stress: Stress) -> tuple[Floats, float]:
    """To the square loss, or the pinball loss at `level`; `x` has no gaps."""
    if not np.ptp(y):
        return np.zeros(x.shape[1]), float(y[0])
    centre = np.average(y, weights=stress.weight)
    unit = np.abs(y - centre).max()
    design = np.ones((len(y), 1 + x.shape[1]), order="F")  # Columns are picked from it.
    design[:, 1:] = (x - centre) / unit
    y = (y - centre) / unit
    errors = y[:, None] - design[:, 1:]
    is_exact = np.abs(errors).max(axis=0) < 1e-12
    if is_exact.any():
        return is_exact / is_exact.sum(), 0.0
    theta = _average_fit(design, y, errors, level, stress)
    if level is not None:  # Rounding the corner has moved the quantile.
        theta[0] += weighted_quantile(y - design @ theta, level, stress.weight)
    weights = theta[1:]
    intercept = theta[0] * unit + centre * (1 - weights.sum())
    return weights, float(intercept)


def _average_fit(
    design: Floats, y: Floats, errors: Floats, level: float | None, stress: Stress
) -> Floats:
    """The intercept and weights, averaged over all priors. `errors` are each model's own."""
    n_models = errors.shape[1]
    n_rows = stress.counts.sum()
    weight = stress.weight
    # The intercept will take up any steady error.
    if level is None:
        shifts = weight @ errors / weight.sum()
    else:
        shifts = weighted_quantile(errors, level, weight)
    errors = errors - shifts
    sizes = weight @ np.abs(errors) / weight.sum() + 1e-12
    best = int(np.argmin(sizes))
    loss = _scaled_loss(errors[:, best], level, stress, n_models)
    tails = _tail_heaviness(errors[:, best], stress) if level is None else 1

    # What one row says about each model's weight. A normal error's square is π/2 sizes squared.
    _, curvature = loss.derivatives(errors[:, best])
    one_row = np.r_[0, curvature.sum() / n_rows * np.pi / 2 * sizes**2] * tails
    usual = np.r_[0, sizes**-2 / (sizes**-2).sum()]
    fits = _fit_each_prior(Regression(design, y, loss), Prior(usual, one_row), shifts[best], best)

    # As log likelihoods, each with the scale of its own residuals.
    power = 2 if level is None else 1
    misfits = n_rows / power * np.log([fit.left_out + 1e-300 for fit in fits])
    tolerance = _TOLERANCE_IF_MANY if n_models > MANY_MODELS else _TOLERANCE
    shares = softmax(-misfits / (tolerance * tails))
    return shares @ np.array([fit.theta for fit in fits])


def _tail_heaviness(errors: Floats, stress: Stress) -> float:
    """How many rows count as one, where a few large errors make up the square loss."""
    squares = errors**2 + 1e-24
    kurtosis = stress.mean(squares**2) / stress.mean(squares) ** 2
    return max(1.0, kurtosis / _NORMAL_KURTOSIS)


def _fit_each_prior(regression: Regression, one_row: Prior, shift: float, best: int) -> list[Fit]:
    """`one_row` is the prior that is worth one row. The search starts at the best model."""
    n_rows = len(regression.y)
    n_models = len(one_row.centre) - 1
    theta = np.r_[shift, np.arange(n_models) == best]
    strongest = max(_LEAST_STRONGEST, _STRONGEST_OVER_MODELS_SQUARED * n_models**2)
    fits = []
    for strength in 10.0 ** np.arange(int(np.log10(strongest)) + 1):
        prior = Prior(one_row.centre, strength * one_row.precision)
        unsigned = regression.minimise(prior, theta, signed=False)
        fits.append(unsigned)
        theta = unsigned.theta
        is_used = theta != 0
        if is_used[1:].all():
            continue
        if n_rows < _ROWS_TO_TELL_UNUSED * n_models:
            fits.append(regression.minimise(prior, theta, signed=True))
            continue
        # A model that got no weight may be of use with a negative one.
        centre = one_row.centre * is_used
        centre /= centre.sum() or 1
        for against in _AGAINST_UNUSED:
            prior = Prior(centre, np.where(is_used, strength, against) * one_row.precision)
            fits.append(regression.minimise(prior, theta, signed=True))
    return fits


def _scaled_loss(errors: Floats, level: float | None, stress: Stress, n_models: int) -> Loss:
    scales = stress.scales
    if level is None:
        return Loss(None, stress.weight / (stress.mean(scales * errors**2) + 1e-24), scales)
    n_rows = stress.counts.sum()
    sizes = scales * np.abs(errors)
    usual = (np.median(sizes) or sizes.mean()) + 1e-12
    width = usual / 2 * ((n_models + np.log(n_rows)) / n_rows) ** 0.25 / scales
    spread = stress.mean(scales * errors * (level - (errors < 0))) + 1e-12
    return Loss(level, stress.weight / spread, width)
