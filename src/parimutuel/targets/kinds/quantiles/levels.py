"""Quantile forecasts that cross, or lack some of the levels, down to a single point."""

import numpy as np
from scipy.special import ndtri

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.averages import median_of_given
from parimutuel.core.checks import listed, plural
from parimutuel.targets.kinds.quantiles.columns import inner_levels

_LEAST_USE = 0.1  # The share of an expert's forecasts that makes a level usual.


def find_usual_levels(values: Floats) -> Mask:
    """The levels that some expert gives in a tenth of its forecasts. The rest may be slips."""
    given = ~np.isnan(values)
    n_uses = given.sum(axis=0)  # (experts, levels)
    n_forecasts = given.any(axis=2).sum(axis=0)
    is_usual = (n_uses > 0) & (n_uses >= _LEAST_USE * n_forecasts[:, None])
    return is_usual.any(axis=0)


def uncrossed(values: Floats, crosses: Mask) -> Floats:
    """With each forecast's given quantiles in rising order, which never raises its loss."""
    if not crosses.any():
        return values
    crossed = values[crosses]
    in_order = np.sort(crossed)  # Gaps go last.
    crossed[~np.isnan(crossed)] = in_order[~np.isnan(in_order)]
    values = values.copy()
    values[crosses] = crossed
    return values


def describe_crossings(crosses: Mask, experts: list[str]) -> list[str]:
    if not crosses.any():
        return []
    return [
        f"the quantiles cross in {_whose(crosses, experts)}. They were put in rising order, and "
        "scored so."
    ]


def find_crossings(values: Floats) -> Mask:
    crosses = np.zeros(values.shape[:2], bool)
    highest = values[:, :, 0]
    for level in range(1, values.shape[2]):
        crosses |= values[:, :, level] < highest
        highest = np.fmax(highest, values[:, :, level])
    return crosses


def _whose(forecasts: Mask, experts: list[str]) -> str:
    names = np.array(experts, object)[forecasts.any(axis=0)]
    return f"{plural(int(forecasts.sum()), 'forecast')} by {listed(names)}"


def complete_levels(values: Floats, levels: list[float], n_lenders: int) -> Floats:
    """`values` has shape (rounds, experts, levels). An expert who gives nothing stays asleep.

    Two levels or more are joined by straight lines against the normal quantile, which is exact for
    a normal forecast. A single level borrows the median shape of the first `n_lenders` experts.
    """
    given = ~np.isnan(values)
    n_given = given.sum(axis=2)
    is_partial = (n_given > 0) & (n_given < len(levels))
    if not is_partial.any():
        return values

    full = values.copy()
    has_spread = n_given > 1
    to_interpolate = is_partial & has_spread
    full[to_interpolate] = _interpolate(values[to_interpolate], ndtri(inner_levels(levels)))

    is_point = n_given == 1
    for level in np.flatnonzero(given[is_point].any(axis=0)):
        rounds, experts = np.nonzero(is_point & given[:, :, level])
        distinct_rounds, place = np.unique(rounds, return_inverse=True)
        can_lend = has_spread[distinct_rounds, :n_lenders, None]
        lenders = np.where(can_lend, full[distinct_rounds, :n_lenders], np.nan)
        offsets = median_of_given(lenders - lenders[:, :, [level]], axis=1)
        points = values[rounds, experts, level]
        full[rounds, experts] = points[:, None] + np.nan_to_num(offsets)[place]

    # Counts and prices must not be made negative.
    is_negative = np.asarray((values < 0).any(axis=2, keepdims=True))
    may_be_negative = is_negative | is_negative[:, :n_lenders].any(axis=1, keepdims=True)
    return np.where(may_be_negative, full, np.maximum(full, 0))


def _interpolate(values: Floats, z: Floats) -> Floats:
    """Through the nearest given level on each side, or beyond the ends through the last two.

    `values` has shape (forecasts, levels), and `z` holds each level's normal quantile.
    """
    given = ~np.isnan(values)
    given_first = np.argsort(~given, axis=1, kind="stable")
    last_pair = given.sum(axis=1, keepdims=True) - 2
    pair = np.clip(given.cumsum(axis=1) - 1, 0, last_pair)
    left = np.take_along_axis(given_first, pair, axis=1)
    right = np.take_along_axis(given_first, pair + 1, axis=1)
    low = np.take_along_axis(values, left, axis=1)
    high = np.take_along_axis(values, right, axis=1)
    on_line = low + (high - low) * (z - z[left]) / (z[right] - z[left])
    return np.where(given, values, on_line)


def describe_completion(values: Floats, experts: list[str], noun: str) -> list[str]:
    """What `complete_levels` does to these forecasts, for the user. `noun` names a row."""
    n_given = (~np.isnan(values)).sum(axis=2)
    is_partial = n_given < values.shape[2]
    is_interpolated = is_partial & (n_given > 1)
    is_point = is_partial & (n_given == 1)

    remarks = []
    if is_interpolated.any():
        remarks.append(
            f"{_whose(is_interpolated, experts)} lacked some levels, which were filled in from "
            "the levels given, and scored so."
        )
    if is_point.any():
        remarks.append(
            f"{_whose(is_point, experts)} gave one number, which was given the other experts' "
            "spread, and scored so."
        )
    has_only_points = is_point.any(axis=1) & (n_given.max(axis=1) == 1)
    if has_only_points.any():
        remarks.append(f"no expert gave a spread in {plural(has_only_points.sum(), noun)}.")
    return remarks
