"""The losses of forecasts. Each is a sum of terms, one for each quantile level or class."""

import math
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.jit import compiled, frozen, inlined, kernel
from parimutuel.experts.callback import call_back

LOSSES = ("square", "absolute", "percentage", "pinball", "log", "brier")
SQUARE, ABSOLUTE, PERCENTAGE, PINBALL, LOG, BRIER, OWN, LINEAR = range(8)
# A percentage of a smaller truth could overflow.
LEAST_DIVISOR = 1e-140


class Loss(NamedTuple):
    """A loss as compiled code takes it. Under log and Brier loss, y is the class's position."""

    kind: int
    scale: float  # Makes the sum over quantile levels a mean, and the Brier score of an event.
    low: float  # Forecasts and truths lie between `low` and `high`.
    high: float
    address: int  # Of the user's own function.
    levels: Floats


@inlined
def is_on_classes(loss: Loss) -> bool:
    return loss.kind in (LOG, BRIER)


@inlined
def term(loss: Loss, d: int, x: float, y: float) -> float:
    """The loss of x as the forecast for level or class d."""
    if loss.kind == SQUARE:
        return (x - y) ** 2
    return loss.scale * _rarer_term(loss.kind, loss.levels[d], loss.address, d, x, y)


@compiled
def _rarer_term(kind: int, level: float, address: int, d: int, x: float, y: float) -> float:
    if kind == ABSOLUTE:
        return abs(x - y)
    if kind == PERCENTAGE:
        return abs((x - y) / y)
    if kind == PINBALL:
        return ((y < x) - level) * (x - y)
    if kind == LOG:
        return -math.log(x) if y == d else 0.0
    if kind == BRIER:
        return (x - (y == d)) ** 2
    return x if kind == LINEAR else call_back(address, x, y)


@inlined
def slope(loss: Loss, d: int, x: float, y: float) -> float:
    """A subgradient of `term` in x. A player's loss, `LINEAR`, is its own tangent."""
    if loss.kind == SQUARE:
        return 2 * (x - y)
    if loss.kind == OWN:
        return _own_slope(loss.address, loss.low, loss.high, x, y)
    return loss.scale * _rarer_slope(loss.kind, loss.levels[d], d, x, y)


@compiled
def _rarer_slope(kind: int, level: float, d: int, x: float, y: float) -> float:
    if kind in (ABSOLUTE, PERCENTAGE):
        return np.sign(x - y) / (1.0 if kind == ABSOLUTE else abs(y))
    if kind == PINBALL:
        return (y < x) - level
    if kind == LOG:
        return (y == d) / -x
    return 2 * (x - (y == d)) if kind == BRIER else 1.0


@compiled
def _own_slope(address: int, low: float, high: float, x: float, y: float) -> float:
    """By a difference that stays within the bounds, beyond which the loss may be undefined."""
    step = max(1e-4 * abs(x - y), 1e-12 * abs(x))
    left, right = max(x - step, low), min(x + step, high)
    rise = call_back(address, right, y) - call_back(address, left, y)
    return rise / (right - left) if right > left else 0.0


@inlined
def loss_of(loss: Loss, first: int, forecast: Any, y: float) -> float:
    """The loss of one forecast, whose entries are for the levels or classes from `first` on."""
    result = 0.0
    for d in range(len(forecast)):
        result += term(loss, first + d, forecast[d], y)
    return result


def spread_of(loss: Loss) -> float:
    """How far two losses on one round can differ; 0 where that is not known."""
    span = loss.high - loss.low
    known = {SQUARE: span * span, ABSOLUTE: span} if span < 1e100 else {}
    return (known | {BRIER: 2 * loss.scale}).get(loss.kind, 0.0)


def losses_of(loss: Loss, advice: Floats, y: Floats) -> Floats:
    """Shape (rounds, experts), from advice of shape (rounds, width, experts). NaN stays NaN."""
    return _each_term(loss, frozen(advice), frozen(y), False)


def slopes_of(loss: Loss, forecasts: Floats, y: Floats) -> Floats:
    """Shape (rounds, width), like the forecasts."""
    return _each_term(loss, frozen(forecasts[:, :, None]), frozen(y), True)


def _cost(advice: Any, **_: Any) -> Cost:
    return Cost(2e-6 * advice.size, 1.5)


@interpretable(_cost)
@kernel
def _each_term(loss: Loss, advice: Any, y: Any, as_slopes: bool) -> Any:
    n_rounds, width, n_experts = advice.shape
    result = np.zeros((n_rounds, width if as_slopes else n_experts))
    for t in range(n_rounds):
        for d in range(width):
            for i in range(n_experts):
                x = advice[t, d, i]
                if as_slopes:
                    result[t, d] = slope(loss, d, x, y[t])
                else:
                    result[t, i] += math.nan if math.isnan(x + y[t]) else term(loss, d, x, y[t])
    return result
