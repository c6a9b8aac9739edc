"""Telling truths that are in other units than their forecasts from a few absurd ones."""

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.inputs.hub.terms import Values

# Units differ by ten times or more. This leaves room for the forecasts' own errors.
_LEAST_FACTOR = 5.0
_LEAST_SHARE = 0.75  # Of the truths.
_LEAST_VALUES = 3  # Different ones. One that is repeated is a code, or a slip in one place.


def describe_other_units(y: Floats, forecasts: Floats, allowed: Values) -> str | None:
    """What shows that these truths are in other units, if anything does.

    `forecasts` has a row for each: the numbers of the models' median, or NaN if there is none.
    """
    is_known = ~np.isnan(y)
    y = y[is_known]
    forecasts = forecasts[is_known]
    for is_outside, side, bound in [
        (y > allowed.high, "above the greatest", allowed.high),
        (y < allowed.low, "below the least", allowed.low),
    ]:
        if _are_most(is_outside, y):
            example = y[is_outside][0]
            return f"most truths, such as {example:g}, are {side} forecast allowed, {bound:g}"

    is_forecast = ~np.isnan(forecasts).all(axis=1)
    return _describe_factor(y[is_forecast], forecasts[is_forecast])


def _describe_factor(y: Floats, forecasts: Floats) -> str | None:
    middles = np.nanmedian(forecasts, axis=1)
    if not y.size or (y < 0).any() or (middles < 0).any():  # Around 0, a ratio means nothing.
        return None
    least_level = 1.0 if (y == y.round()).all() else 0.0  # A count of 0 may well be 1.
    is_large = y > _LEAST_FACTOR * np.maximum(middles, least_level)
    is_small = (y > 0) & (_LEAST_FACTOR * y < middles)
    for is_far, size in [
        (is_large & (middles > 0) & (y > np.nanmax(forecasts, axis=1)), "larger"),
        (is_small & (y < np.nanmin(forecasts, axis=1)), "smaller"),
    ]:
        if _are_most(is_far, y):
            first = is_far.argmax()
            return (
                f"most truths are many times {size} than the forecasts, as {y[first]:g} is "
                f"where their median is {middles[first]:g}"
            )
    return None


def _are_most(is_odd: Mask, y: Floats) -> bool:
    return len(np.unique(y[is_odd])) >= _LEAST_VALUES and bool(is_odd.mean() >= _LEAST_SHARE)
