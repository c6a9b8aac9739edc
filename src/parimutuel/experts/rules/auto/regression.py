"""Corrections of the blend, by regression of its errors on what was known at the time.

Numbers and quantiles move by a linear function of the features, in units of the series' usual
error. Probabilities move their logarithms.
"""

import math

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.core.layout import WIDTH, Layout, Number, Values
from parimutuel.experts.losses import OWN, PINBALL, SQUARE, Loss, is_on_classes
from parimutuel.experts.quantiles import distance, middle
from parimutuel.experts.rules.auto import averages, equations
from parimutuel.experts.rules.auto.equations import N_FEATURES, Equations, fitted
from parimutuel.experts.rules.auto.history import History, mean_error
from parimutuel.experts.rules.auto.judge import softmax

_RECENT_ERROR, _LASTING_BIAS, _LAST_TRUTH, _SHARPNESS = range(N_FEATURES)
_FAR = 3.0  # In units. Rounds with a larger error or feature count less.
_SMOOTHING = 0.01


class Fits(Layout):
    """For one round: the regression on the series' own rounds, and on those of all series."""

    unit = Number()  # 0 if nothing is corrected.
    features = Values(WIDTH, N_FEATURES)  # For each class, or else in the first row.
    coefficients = Values(2, N_FEATURES)
    work = Values(N_FEATURES + 1, N_FEATURES)


@borrowing
def describe(past: History, loss: Loss, blend: Floats, spread: float, fits: Fits) -> None:
    """Write the features."""
    if is_on_classes(loss):
        _describe_classes(past, blend, fits)
    else:
        _describe_numbers(past, loss, blend, spread, fits)


@borrowing
def correct(
    sums: Equations, fit: int, penalty: float, loss: Loss, blend: Floats, fits: Fits, out: Floats
) -> None:
    coefficients = fits.coefficients[fit]
    equations.solve(sums, penalty, fits.work, coefficients)
    if is_on_classes(loss):
        for k in range(len(blend)):
            out[k] = fitted(coefficients, fits.features[k]) + fits.features[k, _SHARPNESS]
        softmax(out)
    else:
        shift = fits.unit * fitted(coefficients, fits.features[0])
        for d in range(len(blend)):
            out[d] = blend[d] + shift


@borrowing
def learn(sums: Equations, fit: int, loss: Loss, corrected: Floats, fits: Fits, y: float) -> None:
    """`corrected` is what this fit forecast."""
    coefficients = fits.coefficients[fit]
    if is_on_classes(loss):
        _learn_classes(sums, coefficients, corrected, fits, y)
    elif fits.unit:
        pull, curvature = _newton_terms(loss, corrected, fits, y)
        equations.add_newton_step(sums, fits.features[0], coefficients, pull, curvature)


@borrowing
def _describe_numbers(past: History, loss: Loss, blend: Floats, spread: float, fits: Fits) -> None:
    """There are no features until experts have differed, so a lone one is passed on as it is."""
    median = middle(blend, loss.levels)
    unit = averages.mean_with(past.miss, spread + distance(blend, median))
    fits.unit = unit if unit > 1e-290 and past.spread and past.n_latest else 0.0
    features = fits.features[0]
    features[_RECENT_ERROR] = mean_error(past.recent_errors, 0)
    features[_LASTING_BIAS] = unit
    features[_LAST_TRUTH] = past.latest_truths[0] / past.n_latest - median
    features[_SHARPNESS] = 0.0
    for j in range(N_FEATURES):
        features[j] = min(max(features[j] / unit, -2 * _FAR), 2 * _FAR) if fits.unit else 0.0


@borrowing
def _describe_classes(past: History, blend: Floats, fits: Fits) -> None:
    for k in range(len(blend)):
        features = fits.features[k]
        features[_RECENT_ERROR] = mean_error(past.recent_errors, k)
        features[_LASTING_BIAS] = mean_error(past.lasting_errors, k)
        features[_LAST_TRUTH] = past.latest_truths[k] / max(past.n_latest, 1.0)
        features[_SHARPNESS] = math.log(blend[k] + _SMOOTHING / len(blend))


@borrowing
def _learn_classes(
    sums: Equations, coefficients: Floats, corrected: Floats, fits: Fits, y: float
) -> None:
    """By log loss, for which only a feature's departure from its expected value matters."""
    expected, departure = fits.work[0], fits.work[1]
    for j in range(N_FEATURES):
        expected[j] = 0.0
        for k in range(len(corrected)):
            expected[j] += corrected[k] * fits.features[k, j]
    for k in range(len(corrected)):
        for j in range(N_FEATURES):
            departure[j] = fits.features[k, j] - expected[j]
        pull = (y == k) - corrected[k]
        equations.add_newton_step(sums, departure, coefficients, pull, corrected[k])


@borrowing
def _newton_terms(loss: Loss, corrected: Floats, fits: Fits, y: float) -> tuple[float, float]:
    """Least squares, reweighted to suit a loss with a kink, and to resist outliers."""
    size = 0.0
    for j in range(N_FEATURES):
        size = max(size, abs(fits.features[0, j]))
    size /= _FAR
    pull, curvature = 0.0, 0.0
    for d in range(len(corrected)):
        error = min(max((y - corrected[d]) / fits.unit, -1e100), 1e100)
        if loss.kind in (SQUARE, OWN):
            weight = 1 / max(1.0, abs(error) / _FAR, size) ** 2
            return weight * error, weight
        level = loss.levels[d] if loss.kind == PINBALL else 0.5
        weight = 1 / (max(0.5, abs(error), size) * len(corrected))
        pull += 2 * (level if error > 0 else 1 - level) * weight * error
        curvature += 4 * level * (1 - level) * weight
    return pull, curvature
