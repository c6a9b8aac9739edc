"""Quantile forecasts, widened or narrowed by how often they have covered the truth."""

import math

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.jit import frozen, kernel
from parimutuel.evaluation.conformal import Timing
from parimutuel.experts.by_level import sort

_RATE = 0.1
_ROUNDS_FOR_FULL_RATE = 25  # A time that settles fewer rounds makes a smaller step.
_MOST_STRETCH = math.log(20)


def middle(quantiles: Floats, levels: list[float]) -> Floats:
    """The median, or what lies between the levels on either side of it."""
    return quantiles @ [np.interp(0.5, levels, unit) for unit in np.eye(len(levels))]


def mirrors(levels: list[float]) -> list[int]:
    """The position of the other end of each level's central interval, or else its own."""
    place = {round(level, 9): d for d, level in enumerate(levels)}
    return [place.get(round(1 - level, 9), d) for d, level in enumerate(levels)]


def recalibrated(quantiles: Floats, y: Floats, timing: Timing, levels: list[float]) -> Floats:
    """Each central interval is stretched about the median, by one factor for all series.

    Both ends move together, since moving each alone chases the last turn of the series.
    """
    centre = middle(quantiles, levels)
    numbers = [frozen(part) for part in (quantiles, centre, y, levels)]
    positions = [frozen(part, np.intp) for part in (mirrors(levels), *timing)]
    return _run(*numbers, *positions)


def _cost(given: Floats, **_: object) -> Cost:
    return Cost(4e-6 * given.size, 2)


@interpretable(_cost)
@kernel
def _run(
    given: Floats,
    centre: Floats,
    y: Floats,
    levels: Floats,
    mirror: Integers,
    starts: Integers,
    settlements: Integers,
    streams: Integers,
) -> Floats:
    n_levels = len(levels)
    quantiles = np.zeros(given.shape)
    is_signed = np.zeros(streams.max() + 1)  # Above 0 once a series has had a negative truth.
    stretch = np.zeros(n_levels)  # As logarithms.
    misses = np.zeros(n_levels)
    done = 0
    for moment in range(len(starts) - 1):
        n_known = 0
        while done < len(settlements) and settlements[done, 1] <= starts[moment]:
            t = settlements[done, 0]
            done += 1
            is_signed[streams[t]] += y[t] < 0
            n_known += not math.isnan(centre[t])
            for d in range(n_levels):
                misses[d] += y[t] < quantiles[t, d] if levels[d] < 0.5 else y[t] > quantiles[t, d]
        rate = _RATE * math.sqrt(min(n_known / _ROUNDS_FOR_FULL_RATE, 1.0))
        for d in range(n_levels if n_known else 0):
            tail = min(levels[d], 1 - levels[d])
            missed = (misses[d] + misses[mirror[d]]) / 2
            stretch[d] += rate * (missed / n_known - tail) / math.sqrt(tail * (1 - tail))
            stretch[d] = min(max(stretch[d], -_MOST_STRETCH), _MOST_STRETCH)
        for d in range(n_levels):
            misses[d] = 0
        for t in range(starts[moment], starts[moment + 1]):
            floor = -math.inf if is_signed[streams[t]] or given[t, 0] < 0 else 0.0
            for d in range(n_levels):
                quantile = given[t, d] + (given[t, d] - centre[t]) * math.expm1(stretch[d])
                quantiles[t, d] = floor if quantile < floor else quantile
            sort(quantiles[t])
    return quantiles
