"""Weights for a few candidates, by how surely each has done better than the rest.

A weight is prior × exp(rate · G / √((1 + delay) V)) for each memory, where G sums a candidate's
gains over the blend, and V the squares of each date's gains. Series move together, so a date counts
as one trial; forecasts that await their truths together err together, so a delay makes it less.
"""

import math
from typing import Any

from parimutuel.core.jit import borrowing
from parimutuel.core.vectors import dot, span
from parimutuel.experts.losses import Loss, slope, term
from parimutuel.experts.rounds import Sizes, State
from parimutuel.experts.rules.panel.dates import Memories

# The totals are V before the latest date, each candidate's G, and its gain on that date.
_SQUARES = 0
_SAY = (0.5, 1.0)  # Of the series' own memory, and of the common one.


def sizes(n_candidates: int, width: int) -> Sizes:
    return Sizes(0, 1 + 2 * n_candidates, 2 * n_candidates + (n_candidates + 1) * width)


@borrowing
def parts(memo: Any, n_candidates: int, width: int) -> tuple[Any, Any, Any]:
    """The memo as the candidates' weights, their forecasts end to end, and their blend."""
    forecasts = span(memo, 2 * n_candidates, n_candidates * width)
    return span(memo, 0, n_candidates), forecasts, span(memo, n_candidates * (2 + width), width)


@borrowing
def weigh(memories: Memories, rate: float, delay: float, log_priors: Any, weights: Any) -> None:
    n = len(weights)
    for c in range(n):
        weights[c] = log_priors[c]
    for m in range(2):
        totals = memories[m].totals
        # The floor keeps rounding from passing for evidence.
        per_gain = rate * _SAY[m] / math.sqrt((1 + delay) * _squares(totals, n) + 1e-6)
        for c in range(n):
            weights[c] += per_gain * totals[1 + c]
    top, mass = -math.inf, 0.0
    for c in range(n):
        top = max(top, weights[c])
    for c in range(n):
        weights[c] = math.exp(weights[c] - top)
        mass += weights[c]
    for c in range(n):
        weights[c] /= mass


@borrowing
def mix(weights: Any, forecasts: Any, blend: Any) -> None:
    """Around the first forecast, so that equal ones give just that."""
    for d in range(len(blend)):
        shift = 0.0
        for c in range(len(weights)):
            shift += weights[c] * (forecasts[c * len(blend) + d] - forecasts[d])
        blend[d] = forecasts[d] + shift


@borrowing
def learn(memories: Memories, memo: Any, loss: Loss, y: float, scale: float, tangent: bool) -> None:
    """The loss's `tangent` at the blend also rewards a candidate that helps only in part."""
    n = len(memories[0].totals) // 2
    weights, forecasts, blend = parts(memo, n, len(loss.levels))
    gains = span(memo, n, n)
    if not scale > 1e-290:
        return
    for d in range(len(blend)):
        g = slope(loss, d, blend[d], y) if tangent else 0.0
        for c in range(n):
            x = forecasts[c * len(blend) + d]
            gain = g * (blend[d] - x) if tangent else -term(loss, d, x, y)
            gains[c] = gain + (gains[c] if d else 0.0)
    usual = dot(weights, gains, 0.0)
    for c in range(n):
        gain = min(max((gains[c] - usual) / scale, -100.0), 100.0)
        for m in range(2):
            memories[m].totals[1 + c] += gain
            memories[m].totals[1 + n + c] += gain


@borrowing
def age(state: State, discount: float) -> None:
    totals, n = state.totals, len(state.totals) // 2
    totals[_SQUARES] = discount * discount * _squares(totals, n)
    for c in range(n):
        totals[1 + c] *= discount
        totals[1 + n + c] = 0.0


@borrowing
def _squares(totals: Any, n: int) -> float:
    latest = span(totals, 1 + n, n)
    return totals[_SQUARES] + dot(latest, latest, 0.0) / n
