"""Giving an interval to combined quantiles that are all one number.

A model may repeat a reported value at every level, as a hub's baseline does for a week that has
passed. If no other model answers, any blend is that point too. But reports are revised.
"""

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask, Moments

WIDENED = "forecasts that had no width were widened"  # Why no bound then applies.

_PRIOR_ERRORS = 5  # What the shape of the other forecasts counts for, beside the points' errors.
_MOST_ERRORS = 1000  # The latest.
_ROUNDING = 1e-9  # Of a forecast's size.


def find_points(forecasts: Floats) -> Mask:
    """A forecast of 0 is left out, since it has no size to take a width from."""
    return np.asarray(np.ptp(forecasts, axis=1) < _ROUNDING * np.abs(forecasts[:, 0]))


def widened(
    forecasts: Floats,
    levels: list[float],
    time: Moments,
    y: Floats,
    known_from: Integers,
    part: slice,
) -> Floats:
    """The rounds in `part`. A point gets the relative errors of those earlier ones that are known.

    Until there are many, it also borrows the relative width of the other forecasts of its time.
    `known_from` has, for each round, the first that may use its truth.
    """
    is_point = find_points(forecasts)
    middles = np.median(forecasts, axis=1)
    sizes = np.abs(middles)
    result = forecasts.copy()
    for moment in np.unique(time[part][is_point[part]]):
        is_now = time == moment
        rows = np.flatnonzero(is_now & is_point)
        known = np.flatnonzero(is_point & (known_from <= is_now.argmax()))[-_MOST_ERRORS:]
        others = np.flatnonzero(is_now & ~is_point & (sizes > 0))
        shapes = []
        weights = []
        if known.size:
            shapes.append(np.quantile((y[known] - middles[known]) / sizes[known], levels))
            weights.append(len(known))
        if others.size:
            offsets = (forecasts[others] - middles[others, None]) / sizes[others, None]
            shapes.append(np.median(offsets, axis=0))
            weights.append(_PRIOR_ERRORS)
        if shapes:
            result[rows] += sizes[rows, None] * np.average(shapes, axis=0, weights=weights)
    return result[part]
