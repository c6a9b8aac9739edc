"""A fixed blend of regression models, for rows that come in no order."""

from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.parallel import row_chunks
from parimutuel.experts.best_blend import fill_with_mean, least_squares_mix

# As many rows' worth of pull toward equal weights.
_PRIOR_ROWS = 3.0


class Blend(NamedTuple):
    """intercept + slope · (weights · predictions), where a gap is the mean of the other members."""

    weights: Floats
    intercept: float
    slope: float
    members: Mask

    def predict(self, predictions: Any) -> Floats:
        """NaN where every member abstains. `predictions` need only be indexable by rows."""
        chunks, weights = row_chunks(*predictions.shape), self.weights[self.members]
        parts = [fill_with_mean(predictions[rows][:, self.members]) @ weights for rows in chunks]
        return self.intercept + self.slope * np.concatenate([np.empty(0), *parts])


def fit_blend(predictions: Any, y: Floats, weight: Any = None, most: int | None = None) -> Blend:
    """Convex weights by least squares; then a shift and a stretch, as far as the data demand.

    With `most`, only that many models are members.
    """
    weight, members = (
        np.ones(len(y)) if weight is None else weight,
        np.ones(predictions.shape[1], bool),
    )
    errors = _errors(predictions, y, weight, members)
    if most is not None and most < len(members):
        members = _choose(errors, most)
        errors = _errors(predictions, y, weight, members)
    weights = np.zeros(len(members))
    weights[members] = least_squares_mix(errors)

    blended = Blend(weights, 0.0, 1.0, members).predict(predictions)
    used = ~np.isnan(blended)
    blended, residual, weight = blended[used], (y - blended)[used], weight[used]
    centre = np.average(blended, weights=weight)
    shift = _shrunk_coefficient(np.ones(len(weight)), residual, weight)
    stretch = _shrunk_coefficient(blended - centre, residual - shift, weight)
    return Blend(weights, float(shift - stretch * centre), 1 + stretch, members)


def _errors(predictions: Any, y: Floats, weight: Floats, members: Mask) -> Floats:
    """A small matrix E, for which ‖E·w‖² is the square loss of the weights w, plus the prior."""
    triangle: Any = np.empty((0, members.sum()))
    total = 0.0
    for rows in row_chunks(*predictions.shape):
        errors = fill_with_mean(predictions[rows][:, members]) - y[rows, None]
        used = ~np.isnan(errors[:, 0])
        weighted = np.sqrt(weight[rows, None])[used] * errors[used]
        triangle = np.linalg.qr(np.vstack([triangle, weighted]), mode="r")
        total += weight[rows][used].sum()
    if not total:
        raise ValueError("no model predicts any of the rows")
    noise = np.linalg.norm(triangle, axis=0).min() / np.sqrt(total)
    return np.vstack([triangle, np.sqrt(_PRIOR_ROWS) * noise * np.eye(members.sum())])


def _choose(errors: Floats, most: int) -> Mask:
    """Add, one at a time, the model that lowers the loss the most."""
    chosen: list[int] = []

    def loss_with(i: int) -> float:
        part = errors[:, [*chosen, i]]
        return float(np.linalg.norm(part @ least_squares_mix(part)))

    for _ in range(most):
        chosen.append(min((i for i in range(errors.shape[1]) if i not in chosen), key=loss_with))
    return np.isin(np.arange(errors.shape[1]), chosen)


def _shrunk_coefficient(x: Floats, y: Floats, weight: Floats) -> float:
    """Least squares times (1 - 4 / t²)₊, so that what is within two standard errors is ignored."""
    spread = weight @ x**2
    if not spread:
        return 0.0
    coefficient = weight @ (x * y) / spread
    variance = weight @ (x / spread * (y - coefficient * x)) ** 2
    return float(coefficient - 4 * variance / coefficient) if coefficient**2 > 4 * variance else 0.0
