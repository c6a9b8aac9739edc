"""A fixed blend of regression models, for rows that come in no order."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.parallel import row_chunks
from parimutuel.experts.best_blend import least_squares_mix

# As many rows' worth of pull toward equal weights.
_PRIOR_ROWS = 3.0
_WIDEST_COUNTED = 50  # Wider tables get chunks of as many rows as this width would.
_LEAST_TERM_COST = 4  # What a shift or a stretch adds to the criterion, however few the rows are.


class Blend(NamedTuple):
    """intercept + slope · (weights · predictions), where a gap is the others' weighted mean."""

    weights: Floats
    intercept: float
    slope: float
    members: Mask

    @property
    def shares(self) -> Floats:
        """In filling a gap. A model of no weight counts only if no other is there."""
        return np.maximum(self.weights, 0) + 1e-15

    def predict(self, predictions: Any) -> Floats:
        """NaN where every member abstains. `predictions` need only be indexable by rows."""
        weights = self.weights[self.members]
        shares = self.shares[self.members]
        parts = [
            fill_gaps(predictions[rows][:, self.members], shares) @ weights
            for rows in row_chunks(*predictions.shape)
        ]
        return self.intercept + self.slope * np.concatenate([np.empty(0), *parts])


def fill_gaps(predictions: Floats, shares: Floats) -> Floats:
    gaps = np.isnan(predictions)
    if not gaps.any():
        return predictions
    total = ~gaps @ shares
    mean = np.where(gaps, 0, predictions) @ shares / np.where(total > 0, total, np.nan)
    return np.where(gaps, mean[:, None], predictions)


class _Fit(NamedTuple):
    criterion: float
    coefficients: Floats
    intercept: float


def fit_blend(
    predictions: Any, y: Floats, counts: Floats | None = None, most: int | None = None
) -> Blend:
    """Convex weights by least squares, with a shift and a stretch only if the data demand them.

    `counts` say how many independent rows each is worth. With `most`, only that many models are
    members.
    """
    counts = np.ones(len(y)) if counts is None else counts
    total_errors, n_answered = _error_totals(predictions, y, counts)
    if not n_answered.any():
        raise ValueError("no model predicts any of the rows")
    # Gaps are filled by the weights, which are not known yet: at first, by each model's errors.
    sizes = np.where(n_answered > 0, total_errors / np.maximum(n_answered, 1e-300), np.inf) + 1e-300
    shares = (sizes.min() / sizes) ** 2 + 1e-15
    blend = _fit(predictions, y, counts, shares, most)
    has_gaps = n_answered.min() < counts.sum() * (1 - 1e-12)
    if has_gaps:
        return _fit(predictions, y, counts, blend.shares, most)
    return blend


def _error_totals(predictions: Any, y: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Each model's total absolute error, and the weight of the rows that it answers."""
    totals = np.zeros((2, predictions.shape[1]))
    for rows in row_chunks(*predictions.shape):
        errors = np.abs(predictions[rows] - y[rows, None])
        totals += weight[rows] @ np.array([np.nan_to_num(errors), ~np.isnan(errors)])
    return totals[0], totals[1]


def _fit(predictions: Any, y: Floats, weight: Floats, shares: Floats, most: int | None) -> Blend:
    members = np.ones(predictions.shape[1], bool)
    triangle = _triangle(predictions, y, weight, members, shares)
    if most is not None and most < len(members):
        members = _choose(triangle, most)
        triangle = _triangle(predictions, y, weight, members, shares)
    _, coefficients, intercept = _best_fit(triangle)
    slope = coefficients.sum()
    weights = np.zeros(len(members))
    weights[members] = coefficients / slope if slope else 1 / members.sum()
    if np.isclose(slope, 1, rtol=1e-12, atol=0):
        slope = 1.0
    return Blend(weights, intercept, float(slope), members)


def _triangle(predictions: Any, y: Floats, weight: Floats, members: Mask, shares: Floats) -> Floats:
    """R of the QR decomposition of the columns [1, each member's error, y], a chunk at a time."""
    n_columns = members.sum() + 2
    triangle: Any = np.zeros((n_columns, n_columns))
    # The triangle is decomposed again with each chunk, so it must be the smaller part.
    for rows in row_chunks(len(y), min(predictions.shape[1], _WIDEST_COUNTED)):
        errors = fill_gaps(predictions[rows][:, members], shares[members]) - y[rows, None]
        table = np.sqrt(weight[rows, None]) * np.c_[np.ones(len(errors)), errors, y[rows]]
        triangle = np.linalg.qr(np.vstack([triangle, table[~np.isnan(errors[:, 0])]]), mode="r")
    if not triangle[0, 0]:
        raise ValueError("no model predicts any of the rows")
    return triangle


def _best_fit(triangle: Floats) -> _Fit:
    """Of three nested models, the one with the least Bayesian information criterion.

    The triangle's first row holds the columns' means, and the others what is left about them.
    """
    n_rows = triangle[0, 0] ** 2
    errors = triangle[:, 1:-1]
    y = triangle[:, -1]
    x = errors + y[:, None]
    n_models = errors.shape[1]

    def with_prior(table: Floats, misses: Floats) -> Floats:
        noise = np.linalg.norm(misses, axis=0).min() / np.sqrt(n_rows)
        return np.vstack([table, np.sqrt(_PRIOR_ROWS) * noise * np.eye(n_models)])

    convex = least_squares_mix(with_prior(errors, errors))
    shifted = least_squares_mix(with_prior(errors[1:], errors[1:]))
    unit = np.abs(x[1:]).max() or 1
    design = with_prior(x[1:], errors[1:]) / unit
    wanted = np.append(y[1:], np.zeros(n_models)) / unit
    stretched = nnls(design, wanted, maxiter=50 * n_models)[0]

    rounding = 1e-12 * np.linalg.norm(y) + 1e-300
    fits = []
    for n_extra, coefficients in enumerate([convex, shifted, stretched]):
        residual = x @ coefficients - y
        intercept = 0.0
        if n_extra:  # The intercept takes up the mean.
            intercept = -residual[0] / triangle[0, 0]
            residual = residual[1:]
        size = np.linalg.norm(residual) + rounding
        criterion = 2 * n_rows * np.log(size) + n_extra * max(_LEAST_TERM_COST, np.log(n_rows))
        fits.append(_Fit(criterion, coefficients, intercept))
    return min(fits, key=lambda fit: fit.criterion)


def _choose(triangle: Floats, most: int) -> Mask:
    """Add, one at a time, the model that helps the most."""
    chosen: list[int] = []
    columns = np.arange(1, len(triangle) - 1)
    for _ in range(most):
        others = np.setdiff1d(columns, chosen)
        fits = [_best_fit(triangle[:, [0, *chosen, j, -1]]).criterion for j in others]
        chosen.append(others[np.argmin(fits)])
    return np.isin(columns, chosen)
