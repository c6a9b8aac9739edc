"""Checks of users' arrays and options, with errors that name the cause."""

from collections.abc import Callable, Collection, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Mask

# Probabilities rounded for a file pass; logits, counts and percentages do not.
SUM_TOLERANCE = 0.05


def as_floats(values: Any, name: str) -> Floats:
    """A float array; `name` is what an error calls it."""
    try:
        array = np.asarray(values)
        if np.iscomplexobj(array):
            raise TypeError("they are complex")
        if np.ma.isMaskedArray(values):
            array = np.where(np.ma.getmaskarray(values), np.nan, array)
        if array.dtype == object:
            array = np.where(find_missing(array), np.nan, array)
        return np.asarray(array, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be real numbers in a regular array: {error}") from None


def find_missing(values: NDArray[Any]) -> Mask:
    """Where the values are None, NaN, NaT or NA."""
    if values.dtype == object:
        return np.fromiter(map(_is_missing, values.flat), bool, values.size).reshape(values.shape)
    return np.asarray(values != values)  # noqa: PLR0124


def _is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)  # noqa: PLR0124
    except TypeError:  # pandas.NA has no truth value.
        return True


def refuse_first(faulty: Mask | np.bool_, fault: Callable[..., str | Exception]) -> None:
    """Raise what `fault` makes of the first true index, if any. Text becomes a `ValueError`."""
    if faulty.any():
        error = fault(*map(int, np.unravel_index(np.argmax(faulty), faulty.shape)))
        raise ValueError(error) if isinstance(error, str) else error


def check_choice(value: Any, choices: Collection[str], name: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; not {value!r}")


def check_count(value: Any, name: str, least: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_range(value: Any, name: str, low: float, high: float, ends: str = "[]") -> None:
    """`ends` holds the interval's brackets: a round one excludes that end."""
    inside = isinstance(value, Real) and low <= float(value) <= high
    if not inside or (value == low and ends[0] == "(") or (value == high and ends[1] == ")"):
        raise ValueError(f"{name} must be in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}")


def check_sample_weight(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weight = as_floats(sample_weight, "sample_weight")
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but there are {n_rows} rows")
    weight = as_weights(weight)
    if not weight.any():
        raise ValueError("every sample_weight is zero; at least one weight must be positive")
    return weight


def as_weights(values: Any, first_row: int = 0) -> Floats:
    """Some rows' sample weights, which unlike the whole may all be 0."""
    weight = as_floats(values, "sample_weight")
    refuse_first(
        ~(np.isfinite(weight) & (weight >= 0)),
        lambda t: (
            f"sample_weight is {weight[t]} in row {first_row + t}; "
            "weights must be finite and not negative"
        ),
    )
    return weight


def as_counts(weight: Floats) -> Floats:
    """Whole weights count as repeated rows; others are scaled to their effective sample size."""
    return weight if (weight == np.round(weight)).all() else as_effective(weight)


def as_effective(weight: Floats) -> Floats:
    """Scaled to sum to the number of equal rows that would say as much (Kish 1965)."""
    # As floats, or Dask would work the totals out again at every use.
    weight = weight / float(weight.max())
    return weight * float(weight.sum()) / float(weight @ weight)


def is_improbable(probabilities: Floats) -> Mask:
    """The vectors that are neither probabilities nor all NaN."""
    return np.asarray(np.any(list(_improbable(probabilities)[0].values()), axis=0))


def find_improbable(probabilities: Floats) -> tuple[tuple[int, ...], str] | None:
    """The index of the first such vector, and why."""
    faults, totals = _improbable(probabilities)
    faulty = np.argwhere(np.any(list(faults.values()), axis=0))
    if not len(faulty):
        return None
    index = tuple(int(position) for position in faulty[0])
    reason = next(reason for reason, mask in faults.items() if mask[index])
    return index, reason.format(totals[index])


def _improbable(probabilities: Floats) -> tuple[dict[str, Any], Any]:
    missing = np.isnan(probabilities)
    with np.errstate(invalid="ignore", over="ignore"):
        totals = probabilities.sum(axis=-1)
    return {
        "include an infinite value": np.isinf(probabilities).any(axis=-1),
        "include a negative value (are they logits?)": (probabilities < 0).any(axis=-1),
        "are partly missing (to abstain, leave all of them missing)": (
            missing.any(axis=-1) & ~missing.all(axis=-1)
        ),
        "sum to {:.6g}, not to 1": np.abs(totals - 1) > SUM_TOLERANCE,
    }, totals


def plural(count: Any, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * int(count != 1)


def listed(items: Sequence[Any] | Any, most: int = 8) -> str:
    """The first few items, quoted, for a message."""
    values = [item.item() if isinstance(item, np.generic) else item for item in items]
    shown = ", ".join(repr(value) for value in values[:most])
    return shown + (f" and {len(values) - most} more" if len(values) > most else "")
