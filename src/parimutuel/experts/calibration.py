"""Stretching quantiles about their median, until they cover the truth as often as they should.

Each truth suggests a stretch for each level: the one that was used, moved up after a miss and down
after a hit. The next stretch is the mean of the suggestions. Unlike a running step, that does not
overshoot when truths come late. Stretches are logarithms.
"""

import math

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.core.layout import WIDTH, Layout, Number, Values

_STEP = 1.5  # With it, a suggestion is about a Newton step for the usual shapes of errors.
_DISCOUNT = 0.99
_MOST_STRETCH = math.log(20)


class Suggestions(Layout):
    totals = Values(WIDTH)
    counts = Values(WIDTH)
    n_dates = Number()


class Stretched(Layout):
    """One forecast."""

    stretches = Values(WIDTH)
    quantiles = Values(WIDTH)


@borrowing
def estimate(past: Suggestions, levels: Floats, prior_count: float, stretches: Floats) -> None:
    """Move the stretches toward the suggestions, against which they count as `prior_count`.

    Both ends of a central interval move together, since each alone would chase the latest turn.
    """
    # It fades as they do, or it would bias the coverage for good.
    prior_count = max(prior_count * _DISCOUNT**past.n_dates, 1.0)
    for d in range(len(levels)):
        mirror = len(levels) - 1 - d
        if abs(levels[d] + levels[mirror] - 1) > 1e-9:
            mirror = d
        total = (past.totals[d] + past.totals[mirror]) / 2
        count = (past.counts[d] + past.counts[mirror]) / 2
        mean = (total + prior_count * stretches[d]) / (count + prior_count)
        stretches[d] = min(max(mean, -_MOST_STRETCH), _MOST_STRETCH)


@borrowing
def stretch(given: Floats, median: float, floor: float, ceiling: float, result: Stretched) -> None:
    for d in range(len(given)):
        quantile = given[d] + (given[d] - median) * math.expm1(result.stretches[d])
        result.quantiles[d] = min(max(quantile, floor), ceiling)


@borrowing
def learn(
    past: Suggestions, used: Stretched, issued: Floats, median: float, levels: Floats, y: float
) -> None:
    for d in range(len(levels)):
        quantile = used.quantiles[d]
        # One that is at the median, or was issued as 0, would not have moved with its stretch.
        if quantile != median and issued[d] != 0:
            tail = min(levels[d], 1 - levels[d])
            is_miss = y < quantile if levels[d] < 0.5 else y > quantile
            step = _STEP * (is_miss - tail) / math.sqrt(tail * (1 - tail))
            past.totals[d] += used.stretches[d] + step
            past.counts[d] += 1


@borrowing
def age(past: Suggestions) -> None:
    past.n_dates += 1
    for d in range(len(past.totals)):
        past.totals[d] *= _DISCOUNT
        past.counts[d] *= _DISCOUNT
