"""Quantile forecasts that lack some of the levels, down to a single point."""

import numpy as np
from scipy.special import ndtri

from parimutuel.core.arrays import Floats, Mask, median_of_given
from parimutuel.core.checks import listed, plural

_LEAST_USE = 0.1


def find_usual_levels(values: Floats) -> Mask:
    """The levels that some expert gives in a tenth of its forecasts. The rest may be slips."""
    given = ~np.isnan(values)
    counts, n_forecasts = given.sum(axis=0), given.any(axis=2).sum(axis=0)
    return ((counts > 0) & (counts >= _LEAST_USE * n_forecasts[:, None])).any(axis=0)


def complete_levels(values: Floats, levels: list[float], n_lenders: int) -> Floats:
    """`values` has shape (rounds, experts, levels). An expert who gives nothing stays asleep.

    Two levels or more are joined by straight lines against the normal quantile, which is exact for
    a normal forecast. A single level borrows the median shape of the first `n_lenders` experts.
    """
    given = ~np.isnan(values)
    counts = given.sum(axis=2)
    partial = (counts > 0) & (counts < len(levels))
    if not partial.any():
        return values
    full = values.copy()
    full[partial & (counts > 1)] = _interpolate(values[partial & (counts > 1)], ndtri(levels))
    for d in np.flatnonzero(given[counts == 1].any(axis=0)):
        t, i = np.nonzero((counts == 1) & given[:, :, d])
        rounds, place = np.unique(t, return_inverse=True)
        lenders = np.where(counts[rounds, :n_lenders, None] > 1, full[rounds, :n_lenders], np.nan)
        shape = median_of_given(lenders - lenders[:, :, [d]], axis=1)
        full[t, i] = values[t, i, d][:, None] + np.nan_to_num(shape)[place]
    # Counts and prices must not be made negative.
    is_negative = np.asarray((values < 0).any(axis=2, keepdims=True))
    is_signed = is_negative | is_negative[:, :n_lenders].any(axis=1, keepdims=True)
    return np.where(is_signed, full, np.maximum(full, 0))


def _interpolate(values: Floats, z: Floats) -> Floats:
    """Through the nearest given level on each side, or beyond the ends through the last two."""
    given = ~np.isnan(values)
    order = np.argsort(~given, axis=1, kind="stable")
    left = np.clip(given.cumsum(axis=1) - 1, 0, given.sum(axis=1, keepdims=True) - 2)
    a, b = (np.take_along_axis(order, left + step, axis=1) for step in (0, 1))
    low, high = (np.take_along_axis(values, it, axis=1) for it in (a, b))
    return np.where(given, values, low + (high - low) * (z - z[a]) / (z[b] - z[a]))


def describe_completion(values: Floats, experts: list[str]) -> list[str]:
    """What `complete_levels` does to these forecasts, for the user."""
    counts, names = (~np.isnan(values)).sum(axis=2), np.array(experts, object)
    partial, texts = (counts > 0) & (counts < values.shape[2]), []
    if (fewer := partial & (counts > 1)).any():
        texts.append(
            f"{plural(fewer.sum(), 'forecast')} by {listed(names[fewer.any(axis=0)])} lacked some "
            "levels, which were filled in from the levels given, and scored so."
        )
    if (points := partial & (counts == 1)).any():
        texts.append(
            f"{plural(points.sum(), 'forecast')} by {listed(names[points.any(axis=0)])} gave one "
            "number, which was given the other experts' spread, and scored so."
        )
    if n_bare := (points.any(axis=1) & (counts.max(axis=1) == 1)).sum():
        texts.append(f"no expert gave a spread in {plural(n_bare, 'round')}.")
    return texts
