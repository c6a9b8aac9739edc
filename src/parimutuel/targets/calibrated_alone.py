"""Each entrant corrected alone, so that credit goes to what it knows and not to its confidence.

Each function takes one entrant's predictions of shape (rows, width), with no gaps.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from parimutuel.core.arrays import Floats, Integers, softmax

_LEAST_PROBABILITY = 1e-100
# Weak priors, which keep a fit on few rows finite.
_OFFSET_SD = 0.5
_LOG_SD = 3.0
_USUAL_SHRINKAGE_LOGIT = -4
_REWEIGHTINGS = 15


def recalibrate_classes(beliefs: Floats, y: Integers, base_rates: Floats) -> Floats:
    """What (1 - s) softmax(log beliefs / T + offsets) + s base_rates, fitted, gives the truth."""
    logs = _standard_logs(beliefs)
    n_classes = len(logs)
    truth = (y, np.arange(len(y)))
    base = base_rates[y]
    # `theta` holds log(1 / T), the logit of s, and then the offsets.
    centre = np.append([0, _USUAL_SHRINKAGE_LOGIT], np.zeros(n_classes))
    spread = np.append([_LOG_SD, _LOG_SD], np.full(n_classes, _OFFSET_SD))

    def fitted(theta: Floats) -> tuple[Floats, Floats]:
        tempered = softmax(np.exp(theta[0]) * logs + theta[2:, None], axis=0)
        s = expit(theta[1])
        return tempered, (1 - s) * tempered[truth] + s * base

    def objective(theta: Floats) -> tuple[float, Floats]:
        tempered, given = fitted(theta)
        s = expit(theta[1])
        own = (1 - s) * tempered[truth] / given
        pull = tempered * own
        pull[truth] -= own
        by_temperature = np.exp(theta[0]) * np.vdot(pull, logs)
        by_shrinkage = (own - (1 - s)).sum()
        slope = [by_temperature, by_shrinkage, *pull.sum(axis=1)]
        standard = (theta - centre) / spread
        return standard @ standard / 2 - np.log(given).sum(), slope + standard / spread

    bounds = [(-20, 20)] * len(centre)
    found = minimize(objective, centre, jac=True, bounds=bounds, tol=1e-6, options={"maxiter": 40})
    _, given = fitted(found.x)
    return given[:, None]


def _standard_logs(beliefs: Floats) -> Floats:
    """Shape (classes, rows), in units of the top class's usual lead, so sharpening is undone."""
    logs = np.log(np.maximum(beliefs.T, _LEAST_PROBABILITY), order="C")
    logs -= logs.max(axis=0)
    leads = -np.partition(logs, -2, axis=0)[-2]
    if leads.any():
        logs /= np.median(leads[leads > 0]) / 2
    return logs


def recalibrate_number(x: Floats, y: Floats) -> Floats:
    """a + b x by least squares, with b not negative."""
    x = x - x.mean()
    slope = x[:, 0] @ y / (np.vdot(x, x) or 1)
    return y.mean() + x * max(slope, 0)


def recalibrate_quantiles(quantiles: Floats, y: Floats, levels: Floats) -> Floats:
    """a + b m + c (quantiles - m), where m is the middle quantile, fitted to the pinball loss.

    The fit is by reweighted least squares (Hunter & Lange's majorisation).
    """
    middle = np.repeat(quantiles[:, np.abs(levels - 0.5).argmin()], len(levels))
    columns = np.array([np.ones(len(middle)), middle, quantiles.ravel() - middle])
    columns /= np.maximum(np.abs(columns).mean(axis=1, keepdims=True), 1e-300)
    target = np.repeat(y, len(levels))
    tilt = columns @ np.tile(2 * levels - 1, len(y))
    fitted = np.repeat(recalibrate_number(middle[:: len(levels), None], y), len(levels))
    least = 1e-3 * np.abs(target - fitted).mean() + 1e-12
    for _ in range(_REWEIGHTINGS):
        weighted = columns / np.maximum(np.abs(target - fitted), least)
        coefficients = np.linalg.lstsq(weighted @ columns.T, weighted @ target + tilt)[0]
        fitted = coefficients @ columns
    return fitted.reshape(quantiles.shape)
