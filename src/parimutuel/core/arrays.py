"""Names for array types, abstentions, and sums of logarithms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Mask = NDArray[np.bool_]
# Numbers, or the positions of classes. Only as floats can they hold NaN, for one that is not known.
Truths = NDArray[Any]
Moments = NDArray[Any]  # Dates, or numbers that stand for them.


def answered(predictions: Floats) -> Mask:
    """The rows that have a prediction. One that abstains is NaN throughout."""
    first_cells: Any = (slice(None), *[0] * (predictions.ndim - 1))
    return np.asarray(~np.isnan(predictions[first_cells]))


def any_answered(predictions: Floats) -> Mask:
    """The rows that some model answers, of an array of shape (rows, models, ...)."""
    if not predictions.size:
        return np.zeros(len(predictions), bool)
    found = answered(predictions)  # The first cell settles most rows.
    found[~found] = ~np.isnan(predictions[~found]).all(axis=tuple(range(1, predictions.ndim)))
    return found


def answering(predictions: Floats) -> Mask:
    """Which models answer each row, at least in part, of an array of shape (rows, models, ...)."""
    if predictions.ndim != 3 or not predictions.size:
        return np.asarray(~np.isnan(predictions).all(axis=tuple(range(2, predictions.ndim))))
    found = np.asarray(~np.isnan(predictions[:, :, 0]))  # The first cell settles most answers.
    found[~found] = ~np.isnan(predictions[~found]).all(axis=1)
    return found


def as_numbers(moments: Moments) -> Moments:
    """Dates as integers, which NumPy sorts and compares several times as fast. NaT is the least."""
    return moments.view(np.int64) if moments.dtype.kind == "M" else moments


def positions_in(times: Moments, moments: Moments, side: Any = "left") -> Integers:
    """`np.searchsorted`, for moments that are all known."""
    kind = np.promote_types(times.dtype, moments.dtype)
    times, moments = (as_numbers(own.astype(kind, copy=False)) for own in (times, moments))
    return np.asarray(np.searchsorted(times, moments, side))


def log(x: Any) -> Floats:
    """The logarithm, with log 0 = -inf and no warning."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(x))


def log_sum_exp(x: Floats, axis: int = -1) -> Floats:
    """log Σ exp x, keeping the axis; -inf for a sum of nothing but zeros."""
    top = x.max(axis=axis, keepdims=True)
    top[~np.isfinite(top)] = 0
    return np.asarray(top + log(np.exp(x - top).sum(axis=axis, keepdims=True)))


def log_softmax(x: Floats, axis: int = -1) -> Floats:
    return x - log_sum_exp(x, axis)


def softmax(x: Floats, axis: int = -1) -> Floats:
    return np.exp(log_softmax(x, axis))
