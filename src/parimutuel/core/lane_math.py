"""Elementary functions on `Lanes`, since LLVM does not vectorise the C library's."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

from parimutuel.core.jit import inlined
from parimutuel.core.lanes import WIDTH, Lanes, where

_LOG_2 = math.log(2)
# Terms of each series for a relative error near 1e-7 in 32 bits, and 1e-14 in 64.
_EXP_TERMS = {32: 7, 64: 12}
_LOG_TERMS = {32: 4, 64: 8}
_INLINE = {"forceinline": True}


def _format(lanes: Lanes) -> Any:
    return np.finfo(str(lanes.scalar))


def _integers(bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), WIDTH)


@intrinsic
def _nearest_integer(typing: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0].type
        name = f"llvm.rint.v{WIDTH}f{x.scalar.bitwidth}"
        rint = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), name
        )
        return builder.call(rint, values)

    return x(x), generate


@intrinsic
def _power_of_two(typing: Any, n: Any) -> Any:
    """2**n for whole n, by writing n into the exponent's bits."""
    form = _format(n)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, integers = values[0].type, _integers(form.bits)
        in_low_bits = builder.fadd(values[0], vector(2.0**form.nmant + form.maxexp - 1))
        shifted = builder.shl(builder.bitcast(in_low_bits, integers), integers(form.nmant))
        return builder.bitcast(shifted, vector)

    return n(n), generate


@intrinsic
def _exponent(typing: Any, x: Any) -> Any:
    """The whole n for which x / 2**n lies between 1/√2 and √2."""
    form = _format(x)
    lower = int(np.array(math.sqrt(0.5), form.dtype).view(f"int{form.bits}"))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = _integers(form.bits)
        above = builder.sub(builder.bitcast(values[0], integers), integers(lower))
        n = builder.trunc(builder.ashr(above, integers(form.nmant)), _integers(32))
        return builder.sitofp(n, values[0].type)

    return x(x), generate


@inlined
def maximum(x: Any, other: Any) -> Any:
    """The larger value; a NaN in `x` is kept."""
    return where(x < other, other, x)


@inlined
def minimum(x: Any, other: Any) -> Any:
    """The smaller value; a NaN in `x` is kept."""
    return where(x > other, other, x)


@inlined
def _polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    value = coefficients[-1] * x + coefficients[-2]
    for power in range(len(coefficients) - 3, -1, -1):
        value = value * x + coefficients[power]
    return value


@overload(math.exp, jit_options=_INLINE)
def _exp(x: Any) -> Any:
    """Results below the smallest normal number are exactly 0."""
    if not isinstance(x, Lanes):
        return None
    form = _format(x)
    lowest, highest = (form.minexp - 1) * _LOG_2, form.maxexp * _LOG_2
    series = tuple(1 / math.factorial(power) for power in range(_EXP_TERMS[form.bits]))

    def exp(x: Any) -> Any:
        x = minimum(maximum(x, lowest), highest)
        n = _nearest_integer(x * (1 / _LOG_2))
        return _polynomial(x - n * _LOG_2, series) * _power_of_two(n)

    return exp


@overload(math.log, jit_options=_INLINE)
def _log(x: Any) -> Any:
    """For 0, and for positive numbers that are normal and not near overflow; else NaN."""
    if not isinstance(x, Lanes):
        return None
    form = _format(x)
    smallest, largest = float(form.tiny), 1 / float(form.tiny)
    series = tuple(2 / (2 * power + 1) for power in range(_LOG_TERMS[form.bits]))

    def log(x: Any) -> Any:
        n = _exponent(x)
        scale = _power_of_two(n)
        s = (x - scale) / (x + scale)  # log(x / scale) = 2 atanh s
        value = s * _polynomial(s * s, series) + n * _LOG_2
        value = where((x >= smallest) & (x <= largest), value, np.nan)
        return where(x == 0, -np.inf, value)

    return log
