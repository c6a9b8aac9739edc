"""Sums over short vectors for compiled code, taken in whatever order the processor likes."""

import math
from functools import reduce
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from parimutuel.core.interpreter import interpreted_as
from parimutuel.core.jit import inlined

_reordered: Any = numba.njit(forceinline=True, fastmath={"reassoc", "contract", "nsz"})


@interpreted_as(lambda array, start, count: array[start : start + count])
@intrinsic
def span(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """`array[start : start + count]`, unchecked and without an owner.

    Slices of it count no references, which would cost more than the sums over short vectors do.
    The caller must keep the array alive, as Python does a kernel's arguments.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(array)(context, builder, values[0])
        offset = values[1]
        for size in cgutils.unpack_tuple(builder, view.shape)[1:]:
            offset = builder.mul(offset, size)
        view.data = builder.gep(view.data, [offset])
        view.shape = builder.insert_value(view.shape, values[2], 0)
        view.nitems = reduce(builder.mul, cgutils.unpack_tuple(builder, view.shape))
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return (array(array, types.intp, types.intp), generate) if array.layout == "C" else None


@interpreted_as(lambda array, start: array[start:])
@inlined
def tail(array: Any, start: int) -> Any:
    """`array[start:]`, as `span` gives it."""
    return span(array, start, len(array) - start)


@_reordered
def total(x: Any) -> float:
    result = 0.0
    for i in range(len(x)):
        result += x[i]
    return result


@_reordered
def dot(x: Any, y: Any, origin: float) -> float:
    """Σ x_i (y_i - origin)."""
    result = 0.0
    for i in range(len(x)):
        result += x[i] * (y[i] - origin)
    return result


@_reordered
def moments(weights: Any, counted: Any, values: Any) -> tuple[float, float]:
    """Σ c_i w_i and Σ w_i x_i, in one pass, for values that are 0 where c_i is."""
    mass, moment = 0.0, 0.0
    for i in range(len(weights)):
        mass += weights[i] * counted[i]
        moment += weights[i] * values[i]
    return mass, moment


@_reordered
def rescale(weights: Any, counted: Any, factor: float, values: Any, origin: float) -> float:
    """w_i ← factor · c_i w_i, and return Σ w_i (x_i - origin), in one pass."""
    result = 0.0
    for i in range(len(weights)):
        weight = weights[i] = weights[i] * counted[i] * factor
        result += weight * (values[i] - origin)
    return result


@interpreted_as(lambda x: abs(x).max(initial=0.0))
@inlined
def largest_magnitude(x: Any) -> float:
    """Positive floats sort as their bits do, and only a maximum of integers is vectorised."""
    bits: Any = 0
    for i in range(len(x)):
        bits = max(bits, np.float64(abs(x[i])).view(np.int64))
    return np.int64(bits).view(np.float64)


@inlined
def weighted_mean(shares: Any, values: Any) -> float:
    """The second sum makes the mean of equal values exact; rounding would pass for regret."""
    rough = dot(shares, values, 0.0)
    return rough + dot(shares, values, rough)


@inlined
def copy(source: Any, target: Any) -> None:
    """Quicker, to compile and to run, than assigning to a slice."""
    for i in range(len(target)):
        target[i] = source[i]


@inlined
def log_sum_exp(x: Any) -> float:
    """log Σ exp x; -inf for a sum of nothing but zeros."""
    top, rest = -math.inf, 0.0
    for i in range(len(x)):
        top = max(top, x[i])
    if top == -math.inf:
        return top
    for i in range(len(x)):
        rest += math.exp(x[i] - top)
    return top + math.log(rest)
