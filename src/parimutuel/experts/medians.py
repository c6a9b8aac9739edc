"""Weighted medians of a round's forecasts, level by level or class by class."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from parimutuel.core.interpreter import interpreted_as
from parimutuel.core.jit import borrowing
from parimutuel.core.vectors import span, total, weighted_mean
from parimutuel.experts.rounds import Round

# Shares of the weight that differ by less than this differ by rounding.
_TIE = 1e-9
# Up to here, counting the smaller values beats sorting, whose branches cannot be predicted.
_MOST_TO_COUNT = 200


@interpreted_as(lambda room: room.view(np.int64))
@intrinsic
def as_places(typing: Any, room: Any) -> Any:
    """`room.view(np.int64)`, for scratch space, without the checks that are slow to compile."""
    places = room.copy(dtype=types.int64)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = context.make_array(room)(context, builder, values[0])
        view = context.make_array(places)(context, builder)
        view.data = builder.bitcast(given.data, view.data.type)
        for field in ("nitems", "itemsize", "shape", "strides"):
            setattr(view, field, getattr(given, field))
        return view._getvalue()

    return places(room), generate


@borrowing
def rank_advice(now: Round, ranks: Any) -> None:
    """For each level or class, those awake by rising forecast, and then -1."""
    for d in range(len(now.advice)):
        rank(now.advice[d], now.awake, ranks[d])


@borrowing
def rank(values: Any, counted: Any, order: Any) -> None:
    """The places of the values that count, by rising value, and then -1."""
    for i in range(len(order)):
        order[i] = -1
    if len(order) > _MOST_TO_COUNT:
        _shell_sort(values, counted, order)
        return
    n_left_out = 0
    for i in range(len(order)):
        n_left_out += counted[i] == 0
    for i in range(len(order)):
        if counted[i]:
            x, place = values[i], 0
            for j in range(len(order)):
                place += values[j] < x
            for j in range(len(order) if n_left_out else 0):
                place -= (values[j] < x) & (counted[j] == 0)
            while order[place] >= 0:
                place += 1
            order[place] = i


@borrowing
def _shell_sort(values: Any, counted: Any, order: Any) -> None:
    n = 0
    for i in range(len(order)):
        if counted[i]:
            order[n] = i
            n += 1
    gap = 1
    while 9 * gap + 4 < n:
        gap = 3 * gap + 1
    while gap:
        for end in range(gap, n):
            i, place = order[end], end
            while place >= gap and values[order[place - gap]] > values[i]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = i
        gap //= 3


@borrowing
def value_at(values: Any, order: Any, weights: Any, mass: float) -> float:
    """The least value with `mass` of the weight at or below it."""
    found, below = 0.0, 0.0
    for i in order:
        if i >= 0 and weights[i]:
            found, below = values[i], below + weights[i]
            if below >= mass * (1 - _TIE):
                break
    return found


@borrowing
def blend_middle(now: Round, weights: Any, ranks: Any, band: float) -> None:
    """Average the middle `band` of the weight: 0 gives the median. Equal forecasts share alike.

    `now.weights` gets each expert's part in the result. Classes' probabilities are rescaled to a
    sum of 1, and have one row of weights, which is their mean.
    """
    width, per_unit = len(now.forecast), 1 / total(weights)
    are_classes = len(now.weights) < width
    for d in range(width):
        parts = now.scratch[0] if are_classes else now.weights[d]
        _middle(now.advice[d], ranks[d], weights, per_unit, band, parts)
        now.forecast[d] = weighted_mean(parts, now.advice[d])
        if are_classes:
            now.forecast[d] = max(now.forecast[d], 1e-12)
            for i in range(len(parts)):
                now.weights[0, i] = parts[i] / width + (now.weights[0, i] if d else 0.0)
    if are_classes:
        mass = total(now.forecast)
        for d in range(width):
            now.forecast[d] /= mass


@borrowing
def _middle(x: Any, order: Any, weights: Any, per_unit: float, band: float, parts: Any) -> None:
    for i in range(len(parts)):
        parts[i] = 0.0
    start, below = 0, 0.0
    while start < len(order) and order[start] >= 0 and below <= 0.5 + band / 2 + _TIE:
        end, mass = start, 0.0
        while end < len(order) and order[end] >= 0 and x[order[end]] == x[order[start]]:
            mass += weights[order[end]]
            end += 1
        above = below + mass * per_unit
        if band:
            share = (min(above, 0.5 + band / 2) - max(below, 0.5 - band / 2)) / band
        else:
            share = 0.5 * (below < 0.5 - _TIE <= above) + 0.5 * (below < 0.5 + _TIE <= above)
        if share > 0:
            for i in span(order, start, end - start):
                parts[i] = share * (weights[i] / mass)
        start, below = end, above
