"""A numba number type that holds one value for each of `WIDTH` rows.

Code written for one row runs on `WIDTH` rows at once when its arrays hold `Lanes`. Each
operation is one LLVM vector instruction, which LLVM maps to whatever the processor has.
Lanes never mix, so a row's result does not depend on its neighbours.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from parimutuel.core import plain_lanes
from parimutuel.core.interpreter import interpreted_as
from parimutuel.core.jit import compiled

WIDTH = 16
_ALIGNMENT = 8 * WIDTH


class Lanes(types.Type):
    """`WIDTH` floats, or `WIDTH` truth values."""

    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(name=f"Lanes({scalar})")


MASK = Lanes(types.boolean)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.scalar).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """Convert lanes of another precision, or repeat a number in every lane."""
    vector = context.get_value_type(wanted)
    if given == wanted:
        return value
    if isinstance(given, Lanes):
        convert = builder.fpext if wanted.scalar == types.float64 else builder.fptrunc
        return convert(value, vector)
    number = context.cast(builder, value, given, wanted.scalar)
    first = builder.insert_element(vector(ir.Undefined), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _define(symbol: Any, emit: Callable[..., Any], result: Lanes | None = None) -> None:
    """Teach numba a binary operator on lanes; either operand may be a plain number."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, Lanes) else right

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_as_vector(context, builder, *pair, lanes) for pair in pairs))

        return (result or lanes)(left, right), generate

    @overload(symbol, jit_options={"forceinline": True}, strict=False)
    def _(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: apply(left, right)
        return None


def _arithmetic(name: str) -> Callable[..., Any]:
    # "contract" allows fused multiply-adds, and nothing that would hide a NaN.
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


for _name, _emit in {
    "add": _arithmetic("fadd"),
    "sub": _arithmetic("fsub"),
    "mul": _arithmetic("fmul"),
    "truediv": _arithmetic("fdiv"),
    "and": ir.IRBuilder.and_,
    "or": ir.IRBuilder.or_,
}.items():
    _define(getattr(operator, f"__{_name}__"), _emit)
    _define(getattr(operator, f"__i{_name}__"), _emit)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), _comparison(_sign), MASK)


@interpreted_as(plain_lanes.where)
@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """As `numpy.where`; one of the two values may be a plain number."""
    lanes = chosen if isinstance(chosen, Lanes) else otherwise

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(values[0], *(_as_vector(context, builder, *p, lanes) for p in pairs))

    return lanes(mask, chosen, otherwise), generate


@interpreted_as(plain_lanes.every)
@intrinsic
def every(typing: Any, mask: Any) -> Any:
    """Whether the mask is true in all lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(WIDTH)
        return builder.icmp_unsigned("==", builder.bitcast(values[0], bits), bits(-1))

    return types.boolean(mask), generate


@interpreted_as(plain_lanes.like)
@intrinsic
def like(typing: Any, array: Any, value: Any) -> Any:
    """A number, or lanes of any precision, as an element for `array`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[1], signature.args[1], array.dtype)

    return array.dtype(array, value), generate


def _cells(context: Any, builder: Any, matrix: Any, values: Any) -> list[Any]:
    """Pointers down one column of a C matrix; the last row repeats past the end."""
    array = context.make_array(matrix)(context, builder, values[0])
    first_row, column = values[1:]
    n_rows, n_columns = cgutils.unpack_tuple(builder, array.shape)
    last = builder.sub(n_rows, n_rows.type(1))
    rows = [builder.add(first_row, last.type(lane)) for lane in range(WIDTH)]
    rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
    return [
        builder.gep(array.data, [builder.add(builder.mul(row, n_columns), column)]) for row in rows
    ]


@interpreted_as(plain_lanes.gather)
@intrinsic
def gather(typing: Any, matrix: Any, first_row: Any, column: Any) -> Any:
    """One column of `WIDTH` successive rows of a C matrix; the last row repeats past the end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = context.get_value_type(signature.return_type)(ir.Undefined)
        for lane, cell in enumerate(_cells(context, builder, matrix, values)):
            result = builder.insert_element(result, builder.load(cell), cgutils.int32_t(lane))
        return result

    return Lanes(matrix.dtype)(matrix, types.intp, types.intp), generate


@interpreted_as(plain_lanes.scatter)
@intrinsic
def scatter(typing: Any, lanes: Any, matrix: Any, first_row: Any, column: Any) -> Any:
    """The reverse of `gather`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Backwards, so that the last row's own lane overwrites those past the end.
        for lane, cell in reversed(list(enumerate(_cells(context, builder, matrix, values[1:])))):
            builder.store(builder.extract_element(values[0], cgutils.int32_t(lane)), cell)

    return types.none(lanes, matrix, types.intp, types.intp), generate


@intrinsic
def _view_as_lanes(typing: Any, numbers: Any, shape: Any) -> Any:
    result = types.Array(Lanes(numbers.dtype), len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(numbers)(context, builder, values[0])
        view = context.make_array(result)(context, builder)
        sizes = cgutils.unpack_tuple(builder, values[1])
        strides = [cgutils.intp_t(WIDTH * numbers.dtype.bitwidth // 8)]
        for size in reversed(sizes[1:]):
            strides.insert(0, builder.mul(strides[0], size))
        data = builder.bitcast(source.data, view.data.type)
        context.populate_array(
            view,
            data=data,
            shape=sizes,
            strides=strides,
            itemsize=strides[-1],
            meminfo=source.meminfo,
        )
        context.nrt.incref(builder, numbers, values[0])
        return view._getvalue()

    return result(numbers, shape), generate


@interpreted_as(plain_lanes.empty_lanes)
@compiled
def empty_lanes(shape: tuple[int, ...], dtype: Any) -> Any:
    """An uninitialised array whose elements are lanes of `dtype`."""
    count = WIDTH
    for size in shape:
        count *= size
    numbers = np.empty(count + _ALIGNMENT, dtype)
    past_boundary = np.intp(numbers.ctypes.data) % _ALIGNMENT
    return _view_as_lanes(numbers[(_ALIGNMENT - past_boundary) // numbers.itemsize :], shape)
