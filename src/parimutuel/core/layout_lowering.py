"""Teaching numba the views of `layout.py`. A view is two pointers and two lengths.

It owns nothing, so the caller must keep its arrays alive, as Python does a kernel's arguments.
"""

from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

WIDTH = -1  # In a field's shape: the number of quantile levels or classes.

_POINTER = types.CPointer(types.float64)
_BYTES_A_FLOAT = 8


class Extent(NamedTuple):
    """A number of rows and of values, each of which may grow with the width."""

    rows: int = 0
    rows_a_level: int = 0
    values: int = 0
    values_a_level: int = 0

    def plus(self, other: "Extent") -> "Extent":
        return Extent(*map(sum, zip(self, other, strict=True)))

    def at(self, width: int) -> tuple[int, int]:
        return self.rows + self.rows_a_level * width, self.values + self.values_a_level * width


class _ViewType(types.Type):
    def __init__(self, layout: Any) -> None:
        self.layout = layout
        super().__init__(f"View({layout.__module__}.{layout.__qualname__})")


@register_model(_ViewType)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, view_type: _ViewType) -> None:
        pointers = [("rows", _POINTER), ("values", _POINTER)]
        lengths = [("n_experts", types.intp), ("width", types.intp)]
        super().__init__(manager, view_type, pointers + lengths)


def enrol(layout: Any) -> None:
    """Let compiled code call `layout(rows, values, width)`, with arrays that are contiguous."""
    view_type = _ViewType(layout)

    @type_callable(layout)
    def type_call(context: Any) -> Any:
        def type_result(rows: Any, values: Any, width: Any) -> _ViewType | None:
            return view_type if rows.is_contig and values.is_contig else None

        return type_result

    @lower_builtin(layout, types.Array, types.Array, types.Integer)
    def make(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = context.make_helper(builder, signature.args[0], arguments[0])
        values = context.make_helper(builder, signature.args[1], arguments[1])
        n_experts = builder.extract_value(rows.shape, 1)
        width = context.cast(builder, arguments[2], signature.args[2], types.intp)
        return cgutils.make_anonymous_struct(builder, [rows.data, values.data, n_experts, width])


def _type_of(field: Any) -> Any:
    if field.layout:
        return _ViewType(field.layout)
    if field.shape is None:
        return types.float64
    return types.Array(types.float64, len(field.shape) + field.is_by_expert, "C")


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _ViewType

    def generic_resolve(self, view_type: _ViewType, name: str) -> Any:
        field = view_type.layout.fields.get(name)
        return field and _type_of(field)


@lower_getattr_generic(_ViewType)
def _get(context: Any, builder: Any, view_type: _ViewType, view: Any, name: str) -> Any:
    field = view_type.layout.fields[name]
    rows, values, n_experts, width = _moved(builder, view, field.start)
    if field.layout:
        return cgutils.make_anonymous_struct(builder, [rows, values, n_experts, width])
    if field.shape is None:
        return builder.load(values)

    shape = [width if length == WIDTH else width.type(length) for length in field.shape]
    if field.is_by_expert:
        shape.append(n_experts)
    strides = [width.type(_BYTES_A_FLOAT)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(_type_of(field))(context, builder)
    data = rows if field.is_by_expert else values
    parts = {"data": data, "shape": shape, "strides": strides, "itemsize": _BYTES_A_FLOAT}
    context.populate_array(array, **parts, meminfo=None)
    return array._getvalue()


@lower_setattr_generic(_ViewType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    view_type, given_type = signature.args
    view, given = arguments
    _, place, _, _ = _moved(builder, view, view_type.layout.fields[name].start)
    builder.store(context.cast(builder, given, given_type, types.float64), place)


def _moved(builder: Any, view: Any, start: Extent) -> tuple[Any, Any, Any, Any]:
    """The view's members, with its pointers moved on to `start`."""
    rows, values, n_experts, width = (builder.extract_value(view, k) for k in range(4))
    constant = width.type
    row = builder.add(constant(start.rows), builder.mul(constant(start.rows_a_level), width))
    value = builder.add(constant(start.values), builder.mul(constant(start.values_a_level), width))
    rows = builder.gep(rows, [builder.mul(row, n_experts)])
    return rows, builder.gep(values, [value]), n_experts, width
