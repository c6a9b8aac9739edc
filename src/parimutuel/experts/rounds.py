"""What a rule is, and the steps of a round that rules share."""

import math
from typing import Any, NamedTuple, Protocol

from numba import types
from numba.extending import overload_method

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import inlined
from parimutuel.core.vectors import copy, log_sum_exp, moments, rescale, weighted_mean
from parimutuel.experts.losses import Loss, slope, term

# A rule that screens its input writes this or less in `Round.awake`, to report a forecast as wild.
WILD = -1.0


class State(NamedTuple):
    """All that a rule remembers. It starts as zeros, as does the column of an expert who joins.

    Each rule names its rows and totals by constants at the top of its file.
    """

    each: Any  # (rows, experts)
    totals: Any


class SeriesState(NamedTuple):
    """A `State` as the loop gives it. `common` is what all series use, if `Sizes.common`."""

    each: Any
    totals: Any
    common: State


class Sizes(NamedTuple):
    """The rows of `State.each`, and the lengths of `State.totals` and `Round.memo`."""

    rows: int
    totals: int
    memo: int = 0
    scratch: int = 0  # Rows of `Round.scratch` beyond the usual.
    common: bool = False  # Whether it learns across series.
    screens: bool = False  # Whether it sets wild numbers aside.
    seconds_to_compile: float = 7


class Round(NamedTuple):
    """One round, kept from its forecast until its truth comes. `width` counts levels or classes."""

    awake: Any  # (experts,): 1 or 0, and not all 0
    advice: Any  # (width, experts): 0 where asleep
    weights: Any  # (levels, experts): one row, unless the forecasts are quantiles
    forecast: Any  # (width,)
    memo: Any  # Whatever else the rule wants kept.
    scratch: Any  # (3 + levels + `Sizes.scratch`, experts), not kept
    first: int  # The level that the first row of the advice is for.
    number: int  # How many rounds were issued before this forecast, or before this truth came.


class Rule(Protocol):
    """A named tuple of one or more settings. `predict` and `learn` are compiled."""

    def sizes(self, n_experts: int, width: int) -> Sizes: ...

    def predict(self, state: Any, now: Round, loss: Loss) -> None:
        """Write the round's weights and forecast, leaving the state as it is."""

    def learn(self, state: Any, now: Round, loss: Loss, y: float) -> bool | None:
        """True if the truth is set aside as wild."""

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float | str:
        """The most regret there can now be against any expert, or why there is no telling."""


_AS_METHOD = {"jit_options": {"forceinline": True, "error_model": "numpy"}, "strict": False}


# These let compiled code call the methods of a named tuple, and still be cached on disk.
@overload_method(types.BaseNamedTuple, "predict", **_AS_METHOD)
def _predict(self: Any, state: Any, now: Any, loss: Any) -> Any:
    return self.instance_class.predict


@overload_method(types.BaseNamedTuple, "learn", **_AS_METHOD)
def _learn(self: Any, state: Any, now: Any, loss: Any, y: Any) -> Any:
    return self.instance_class.learn


@inlined
def blend(now: Round) -> None:
    """Share the weights out among those awake, equally if they have none, and average."""
    p, awake = now.weights[0], now.awake
    mass, moment = moments(p, awake, now.advice[0])
    if mass < 1e-300:
        copy(awake, p)
        mass, moment = moments(p, awake, now.advice[0])
    rough = moment / mass  # And then as `weighted_mean` does, in fewer passes.
    now.forecast[0] = rough + rescale(p, awake, 1 / mass, now.advice[0], rough)
    for d in range(1, len(now.forecast)):
        now.forecast[d] = weighted_mean(p, now.advice[d])
    for level in range(1, len(now.weights)):
        copy(p, now.weights[level])


@inlined
def blend_exponentially(now: Round, scores: Any, rate: float) -> None:
    """`blend`, with weights ∝ exp(rate · score). Only the scores of those awake set the scale."""
    p, top = now.weights[0], -math.inf
    for i in range(len(p)):
        if now.awake[i]:
            top = max(top, scores[i])
    for i in range(len(p)):
        p[i] = math.exp(rate * (scores[i] - top)) if scores[i] < top else 1.0
    blend(now)


@inlined
def expert_losses(now: Round, loss: Loss, y: float) -> Floats:
    """ℓ_i, or 0 for a sleeper, in the scratch space."""
    losses = now.scratch[0]
    for d in range(len(now.advice)):
        advice = now.advice[d]
        for i in range(len(losses)):
            more = term(loss, now.first + d, advice[i], y) if now.awake[i] else 0.0
            losses[i] = losses[i] + more if d else more
    return losses


@inlined
def regrets(now: Round, loss: Loss, y: float, gradient: bool) -> Floats:
    """r_i = c_i (h - ℓ_i), in the scratch space.

    With the gradient trick the loss is replaced by its tangent at the forecast, which makes a
    rule compete with the best blend of the experts, not only with the best one.
    """
    if not gradient:
        r = expert_losses(now, loss, y)
        h = weighted_mean(now.weights[0], r)
        for i in range(len(r)):
            r[i] = now.awake[i] * (h - r[i])
        return r
    r = now.scratch[0]
    for d in range(len(now.advice)):
        x, advice = now.forecast[d], now.advice[d]
        g = slope(loss, now.first + d, x, y)
        for i in range(len(r)):
            r[i] = (r[i] if d else 0.0) + now.awake[i] * g * (x - advice[i])
    return r


@inlined
def extremes(values: Any, counted: Any) -> tuple[float, float]:
    """The least and the greatest of the values that count."""
    low, high = math.inf, -math.inf
    for i in range(len(values)):
        if counted[i]:
            low, high = min(low, values[i]), max(high, values[i])
    return low, high


@inlined
def reweigh(log_weights: Any, r: Any, rate: float) -> float:
    """w ← w·exp(rate · r), scaled to a mean of 1; return the mixability gap, lse(ln w + ηr)/η.

    At an infinite rate only those with the largest r keep any weight.
    """
    top, before = -math.inf, log_sum_exp(log_weights)
    for i in range(len(r)):
        top = max(top, r[i])
    for i in range(len(r)):
        if r[i] < top:
            log_weights[i] = max(log_weights[i] + rate * (r[i] - top), -1e300)
    after = log_sum_exp(log_weights)
    for i in range(len(r)):
        log_weights[i] += math.log(len(r)) - after
    return max(top + (after - before) / rate, 0.0)


@inlined
def share_out(log_weights: Any, share: float) -> None:
    """w ← (1 - share) w + share, for weights with a mean of 1."""
    if share > 0:
        for i in range(len(log_weights)):
            log_weights[i] = math.log((1 - share) * math.exp(log_weights[i]) + share)
