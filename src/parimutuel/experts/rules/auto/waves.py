"""A correction of quantiles that needs no history, since it was fitted on whole seasons of hubs.

Forecasters lag a wave, and do so together: what surprised them this week will do so next week.
But one who has long been too low on a series is about to be too high. And their tails are thin.
Errors are in the round's own unit, which is the blend's width plus the experts' disagreement.
"""

import math
from typing import NamedTuple

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.core.layout import Layout, Number, Part
from parimutuel.core.vectors import copy
from parimutuel.experts.quantiles import distance, middle
from parimutuel.experts.rules.auto import averages
from parimutuel.experts.rules.auto.averages import Average

_MOST_ERROR = 3.0
_STALENESS = 0.125  # What each date of delay leaves of an error's part in the surprise.
_LAG_DISCOUNT, _LEVEL_DISCOUNT = 0.8, 0.95


class Response(NamedTuple):
    """Coefficients: two of the shift, in units, and the rest of the widening's logarithm."""

    surprise: float  # The latest date's error, over all series.
    lag: float  # The series' own error, over the last few dates.
    tails: float  # (2 level − 1)⁴.
    height: float  # From −1 to 1: how far the forecast is above the series' usual level.
    miss: float  # The logarithm of the size of the latest date's errors, over all series.


class Waves(Layout):
    surprise = Part(Average)
    miss = Part(Average)
    lag = Part(Average)
    level = Part(Average)


class Gauge(Layout):
    """Of one round's blend."""

    median = Number()
    unit = Number()  # 0 if it is not corrected.


@borrowing
def measure(blend: Floats, levels: Floats, disagreement: float, gauge: Gauge) -> None:
    gauge.median = middle(blend, levels)
    unit = distance(blend, gauge.median) + disagreement
    has_median = levels[0] < 0.5 < levels[-1]
    gauge.unit = unit if has_median and disagreement > 1e-9 * unit else 0.0


@borrowing
def correct(
    own: Waves,
    common: Waves,
    response: Response,
    gauge: Gauge,
    is_amount: float,
    blend: Floats,
    levels: Floats,
    out: Floats,
) -> None:
    if not gauge.unit:
        copy(blend, out)
        return
    shift = response.surprise * _surprise(common)
    shift += response.lag * averages.mean_with(own.lag, 0.0)
    widening = response.height * _height(own, gauge) if is_amount else 0.0
    widening += response.miss * math.log(averages.mean_with(common.miss, 1.0))
    for d in range(len(blend)):
        stretch = math.exp(widening + response.tails * (2 * levels[d] - 1) ** 4)
        out[d] = gauge.median + gauge.unit * shift + (blend[d] - gauge.median) * stretch


@borrowing
def learn(own: Waves, common: Waves, gauge: Gauge, delay: float, y: float) -> None:
    averages.add(own.level, abs(y))
    if gauge.unit:
        error = min(max((y - gauge.median) / gauge.unit, -_MOST_ERROR), _MOST_ERROR)
        averages.add(own.lag, error)
        averages.add(common.miss, abs(error))
        freshness = _STALENESS ** min(delay, 100.0)
        common.surprise.total += freshness * error
        common.surprise.count += freshness


@borrowing
def age(waves: Waves) -> None:
    averages.age(waves.surprise, 0.0)
    averages.age(waves.miss, 0.0)
    averages.age(waves.lag, _LAG_DISCOUNT)
    averages.age(waves.level, _LEVEL_DISCOUNT)


@borrowing
def _height(own: Waves, gauge: Gauge) -> float:
    if not own.level.total:
        return 0.0
    usual = averages.mean(own.level)
    return (abs(gauge.median) - usual) / (abs(gauge.median) + usual)


@borrowing
def _surprise(common: Waves) -> float:
    """Less of it is believed if there were few truths."""
    n_truths = common.miss.count
    return averages.mean(common.surprise) * n_truths / (n_truths + 1) if n_truths else 0.0
