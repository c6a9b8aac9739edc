"""Entrants' predictions of any kind, as one checked array of shape (rows, entrants, width)."""

from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import as_floats, check_choice, find_improbable, refuse_first

KINDS = ("classes", "number", "quantiles")
# Larger numbers are read as this, so that their squares can be summed.
_LARGEST = 1e100


def kind_of(predictions: Floats, levels: Any) -> str:
    if levels is not None:
        return "quantiles"
    return "classes" if predictions.ndim == 3 else "number"


def as_entries(predictions: Any, kind: str, levels: Floats | None) -> Floats:
    """Probabilities come to sum to 1, quantiles are put in order, and a number has a width of 1."""
    check_choice(kind, KINDS, "kind")
    values = as_floats(predictions, "predictions")
    last = {"classes": ", classes", "number": "", "quantiles": ", levels"}[kind]
    if values.ndim != 2 + bool(last) or 0 in values.shape[1:]:
        raise ValueError(f"predictions must have shape (rows, entrants{last}), not {values.shape}")
    if kind == "classes":
        if fault := find_improbable(values):
            (t, i), reason = fault
            raise ValueError(f"row {t}, entrant {i}: the probabilities {reason}")
        return values / values.sum(axis=2, keepdims=True)
    if levels is not None and values.shape[2] != len(levels):
        raise ValueError(f"there are {len(levels)} levels, but {values.shape[2]} quantiles")
    return np.sort(as_finite(values), axis=2)


def as_finite(values: Floats) -> Floats:
    """With a last axis, along which each entry is all there or all missing."""
    values = values if values.ndim == 3 else values[:, :, None]
    missing = np.isnan(values)
    refuse_first(np.isinf(values), lambda t, i, _: f"row {t}, entrant {i}: a value is infinite")
    refuse_first(
        missing != missing[:, :, :1],
        lambda t, i, _: f"row {t}, entrant {i}: give every value, or none to abstain",
    )
    return values.clip(-_LARGEST, _LARGEST)


def as_levels(levels: Any, kind: str) -> Floats | None:
    if (levels is None) == (kind == "quantiles"):
        raise ValueError("levels must be given for quantiles, and for no other kind")
    if levels is None:
        return None
    levels = as_floats(levels, "levels")
    if levels.ndim != 1 or not (np.diff([0, *levels, 1]) > 0).all():
        raise ValueError(f"levels must rise, and lie between 0 and 1; not {levels.tolist()}")
    return levels


def as_truth(truth: Any, entries: Floats, kind: str) -> Floats:
    """NaN where it is not known. With classes it holds their positions."""
    y, (n_rows, _, width) = as_floats(truth, "truth"), entries.shape
    if y.shape != (n_rows,):
        raise ValueError(f"truth has shape {y.shape}, but there are {n_rows} rows")
    refuse_first(np.isinf(y), lambda t: f"row {t}: the truth is infinite")
    if kind == "classes":
        refuse_first(
            ~np.isnan(y) & ~np.isin(y, np.arange(width)),
            lambda t: f"row {t}: the truth {y[t]:g} is no class's position, 0 to {width - 1}",
        )
    return y.clip(-_LARGEST, _LARGEST)


def present(entries: Floats) -> Mask:
    """Who answers each row."""
    return ~np.isnan(entries[:, :, 0])


def sample_rows(rows: Integers, most: int, seed: int = 0) -> Integers:
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])


def quantile_of_known(values: Floats, level: float, axis: int) -> Floats:
    """The quantile of what is not NaN, taking the lower of two neighbours; NaN if all is."""
    place = np.floor(level * ((~np.isnan(values)).sum(axis=axis, keepdims=True) - 1))
    ordered = np.sort(values, axis=axis)
    return np.take_along_axis(ordered, place.astype(np.intp), axis).squeeze(axis)


def median_of_known(values: Floats, axis: int = 1) -> Floats:
    """As `numpy.nanmedian`, but several times as quick, and with no warning of an empty row."""
    count, ordered = (~np.isnan(values)).sum(axis=axis, keepdims=True), np.sort(values, axis=axis)
    low, high = (np.take_along_axis(ordered, it // 2, axis) for it in (count - 1, count))
    return ((low + high) / 2).squeeze(axis)


def mean_of_known(values: Floats, axis: int = 1) -> Floats:
    count = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(count, count, np.nan)
