"""A fixed blend of regression models, for rows that come in no order."""

from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.experts.best_blend import fill_with_mean, least_squares_mix

# As many rows' worth of pull toward equal weights.
_PRIOR_ROWS = 3.0


class Blend(NamedTuple):
    """intercept + slope · (weights · predictions), where a gap is the mean of the others."""

    weights: Floats
    intercept: float
    slope: float

    def predict(self, predictions: Floats) -> Floats:
        """NaN where every model abstains."""
        return self.intercept + self.slope * (fill_with_mean(predictions) @ self.weights)


def fit_blend(predictions: Floats, y: Floats, weight: Any = None) -> Blend:
    """Convex weights by least squares; then a shift and a stretch, as far as the data demand."""
    x, weight = fill_with_mean(predictions), np.ones(len(y)) if weight is None else weight
    used = ~np.isnan(x[:, 0]) & (weight > 0)
    if not used.any():
        raise ValueError("no model predicts any of the rows")
    x, y, weight = x[used], y[used], weight[used]
    errors = np.sqrt(weight)[:, None] * (x - y[:, None])
    noise = np.linalg.norm(errors, axis=0).min() / np.sqrt(weight.sum())
    prior = np.sqrt(_PRIOR_ROWS) * noise * np.eye(x.shape[1])
    weights = least_squares_mix(np.vstack([errors, prior]))

    blended = x @ weights
    centre, residual = np.average(blended, weights=weight), y - blended
    shift = _shrunk_coefficient(np.ones(len(y)), residual, weight)
    stretch = _shrunk_coefficient(blended - centre, residual - shift, weight)
    return Blend(weights, float(shift - stretch * centre), 1 + stretch)


def _shrunk_coefficient(x: Floats, y: Floats, weight: Floats) -> float:
    """Least squares times (1 - 4 / t²)₊, so that what is within two standard errors is ignored."""
    spread = weight @ x**2
    if not spread:
        return 0.0
    coefficient = weight @ (x * y) / spread
    variance = weight @ (x / spread * (y - coefficient * x)) ** 2
    return float(coefficient - 4 * variance / coefficient) if coefficient**2 > 4 * variance else 0.0
