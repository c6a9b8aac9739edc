"""Weights for a few candidates, by how surely each has done better than the rest.

A weight is prior × exp(rate · G / √((1 + delay) V)) for each memory, where G sums a candidate's
gains over the result, and V the squares of each date's gains. Series move together, so a date is
one trial. Forecasts that await their truths together err together, so a delay makes it less.
"""

import math
from typing import NamedTuple

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.core.layout import WIDTH, Layout, Number, Values
from parimutuel.core.vectors import dot, span
from parimutuel.experts.losses import Loss, slope, term

MOST_CANDIDATES = 8
_OWN_RATE, _COMMON_RATE = 0.25, 0.5
_MOST_GAIN = 100.0  # From one round, in usual losses.


class Brief(NamedTuple):
    """What a judge is told beforehand."""

    log_priors: Floats
    discount: float
    by_tangent: bool  # The loss's tangent also rewards a candidate that helps only in part.


class Judge(Layout):
    squares = Number()  # V, before the latest date.
    gains = Values(MOST_CANDIDATES)
    latest_gains = Values(MOST_CANDIDATES)


class Ruling(Layout):
    """On one round."""

    forecasts = Values(MOST_CANDIDATES, WIDTH)
    weights = Values(MOST_CANDIDATES)
    result = Values(WIDTH)
    gains = Values(MOST_CANDIDATES)  # Once the truth is in.


@borrowing
def rule_on(own: Judge, common: Judge, brief: Brief, delay: float, ruling: Ruling) -> None:
    """Weigh the candidates' forecasts, and average them."""
    weights = span(ruling.weights, 0, len(brief.log_priors))
    # The floor keeps rounding from passing for evidence.
    own_rate = _OWN_RATE / math.sqrt((1 + delay) * _squares(own, brief) + 1e-6)
    common_rate = _COMMON_RATE / math.sqrt((1 + delay) * _squares(common, brief) + 1e-6)
    for c in range(len(weights)):
        weights[c] = brief.log_priors[c] + own_rate * own.gains[c] + common_rate * common.gains[c]
    softmax(weights)

    forecasts = ruling.forecasts
    for d in range(len(ruling.result)):
        shift = 0.0  # From the first forecast, so that equal ones give just that.
        for c in range(len(weights)):
            shift += weights[c] * (forecasts[c, d] - forecasts[0, d])
        ruling.result[d] = forecasts[0, d] + shift


@borrowing
def learn(
    own: Judge, common: Judge, brief: Brief, ruling: Ruling, loss: Loss, y: float, scale: float
) -> None:
    """`scale` is the series' usual loss."""
    if not scale > 1e-290:
        return
    result = ruling.result
    gains = span(ruling.gains, 0, len(brief.log_priors))
    for d in range(len(result)):
        gradient = slope(loss, d, result[d], y) if brief.by_tangent else 0.0
        for c in range(len(brief.log_priors)):
            x = ruling.forecasts[c, d]
            gain = gradient * (result[d] - x) if brief.by_tangent else -term(loss, d, x, y)
            gains[c] = gains[c] + gain if d else gain

    usual = dot(gains, span(ruling.weights, 0, len(gains)), 0.0)
    for c in range(len(brief.log_priors)):
        gain = min(max((gains[c] - usual) * (1 / scale), -_MOST_GAIN), _MOST_GAIN)
        for judge in (own, common):
            judge.gains[c] += gain
            judge.latest_gains[c] += gain


@borrowing
def age(judge: Judge, brief: Brief) -> None:
    judge.squares = brief.discount**2 * _squares(judge, brief)
    for c in range(MOST_CANDIDATES):
        judge.gains[c] *= brief.discount
        judge.latest_gains[c] = 0.0


@borrowing
def softmax(scores: Floats) -> None:
    """In place."""
    top = -math.inf
    for k in range(len(scores)):
        top = max(top, scores[k])
    mass = 0.0
    for k in range(len(scores)):
        scores[k] = max(math.exp(scores[k] - top), 1e-12)
        mass += scores[k]
    for k in range(len(scores)):
        scores[k] *= 1 / mass


@borrowing
def _squares(judge: Judge, brief: Brief) -> float:
    return judge.squares + dot(judge.latest_gains, judge.latest_gains, 0.0) / len(brief.log_priors)
