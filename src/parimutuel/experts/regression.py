"""A fixed blend of regression models, for rows that come in no order."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import as_counts
from parimutuel.core.parallel import row_chunks
from parimutuel.experts.best_blend import least_squares_mix

# As many rows' worth of pull toward equal weights.
_PRIOR_ROWS = 3.0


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
        chunks, weights = row_chunks(*predictions.shape), self.weights[self.members]
        shares = self.shares[self.members]
        parts = [fill_gaps(predictions[it][:, self.members], shares) @ weights for it in chunks]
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


def fit_blend(predictions: Any, y: Floats, weight: Any = None, most: int | None = None) -> Blend:
    """Convex weights by least squares, with a shift and a stretch only if the data demand them.

    With `most`, only that many models are members.
    """
    weight = np.ones(len(y)) if weight is None else as_counts(weight)
    # Gaps are filled by the weights, which are not known yet: at first, by each model's errors.
    chunks, totals = row_chunks(*predictions.shape), np.zeros((2, predictions.shape[1]))
    for rows in chunks:
        errors = np.abs(predictions[rows] - y[rows, None])
        totals += weight[rows] @ np.array([np.nan_to_num(errors), ~np.isnan(errors)])
    sizes = np.where(totals[1] > 0, totals[0] / np.maximum(totals[1], 1e-300), np.inf) + 1e-300
    if not totals[1].any():
        raise ValueError("no model predicts any of the rows")
    blend = _fit(predictions, y, weight, (sizes.min() / sizes) ** 2 + 1e-15, most)
    has_gaps = totals[1].min() < weight.sum() * (1 - 1e-12)
    return _fit(predictions, y, weight, blend.shares, most) if has_gaps else blend


def _fit(predictions: Any, y: Floats, weight: Floats, shares: Floats, most: int | None) -> Blend:
    members = np.ones(predictions.shape[1], bool)
    triangle = _triangle(predictions, y, weight, members, shares)
    if most is not None and most < len(members):
        members = _choose(triangle, most)
        triangle = _triangle(predictions, y, weight, members, shares)
    _, coefficients, intercept = _best_fit(triangle)
    weights, slope = np.zeros(len(members)), coefficients.sum()
    weights[members] = coefficients / slope if slope else 1 / members.sum()
    return Blend(
        weights, intercept, 1.0 if np.isclose(slope, 1, 1e-12, 0) else float(slope), members
    )


def _triangle(predictions: Any, y: Floats, weight: Floats, members: Mask, shares: Floats) -> Floats:
    """R of the QR decomposition of the columns [1, each member's error, y], a chunk at a time."""
    triangle: Any = np.zeros((members.sum() + 2,) * 2)
    for rows in row_chunks(*predictions.shape):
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
    n_rows, errors, y = triangle[0, 0] ** 2, triangle[:, 1:-1], triangle[:, -1]
    x, n_models = errors + y[:, None], errors.shape[1]

    def with_prior(table: Floats, misses: Floats) -> Floats:
        noise = np.linalg.norm(misses, axis=0).min() / np.sqrt(n_rows)
        return np.vstack([table, np.sqrt(_PRIOR_ROWS) * noise * np.eye(n_models)])

    free, unit = with_prior(x[1:], errors[1:]), np.abs(x[1:]).max() or 1
    candidates = [
        least_squares_mix(with_prior(errors, errors)),
        least_squares_mix(with_prior(errors[1:], errors[1:])),
        nnls(free / unit, np.append(y[1:], np.zeros(n_models)) / unit, maxiter=50 * n_models)[0],
    ]
    fits, rounding = [], 1e-12 * np.linalg.norm(y) + 1e-300
    for n_extra, coefficients in enumerate(candidates):
        residual = x @ coefficients - y
        size = np.linalg.norm(residual[min(n_extra, 1) :]) + rounding
        criterion = 2 * n_rows * np.log(size) + n_extra * max(4, np.log(n_rows))
        fits.append(
            _Fit(criterion, coefficients, -residual[0] / triangle[0, 0] if n_extra else 0.0)
        )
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
