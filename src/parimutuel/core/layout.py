"""Names for the parts of a flat state, which Python and compiled code use alike.

A state is two arrays of floats: `rows`, with a column for each expert, and `values`. So it can be
saved, stacked and widened without knowing what is in it. A layout is a view that names its parts,
in the order in which they are declared.

>>> import numpy as np
>>> class Score(Layout):
...     n_rounds = Number()
...     losses = Rows()
...     hits = Values(WIDTH)
>>> Score.size(width=3)
Size(rows=1, values=4)
>>> values = np.zeros(4)
>>> score = Score(np.zeros((1, 2)), values, 3)
>>> score.n_rounds += 1
>>> score.hits[2] = 5
>>> values
array([1., 0., 0., 5.])
"""

import math
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from parimutuel.core.arrays import Floats
from parimutuel.core.layout_lowering import WIDTH, Extent, enrol

__all__ = ["WIDTH", "Layout", "Number", "Part", "Rows", "Size", "Values"]


class Size(NamedTuple):
    rows: int
    values: int


class Layout:
    """`width` is the number of quantile levels or classes. Compiled code checks no size."""

    fields: ClassVar[dict[str, "Field"]]
    extent: ClassVar[Extent]

    def __init_subclass__(cls) -> None:
        cls.fields = {name: own for name, own in vars(cls).items() if isinstance(own, Field)}
        cls.extent = Extent()
        for field in cls.fields.values():
            field.start = cls.extent
            cls.extent = cls.extent.plus(field.extent)
        enrol(cls)

    def __init__(self, rows: Floats, values: Floats, width: int) -> None:
        self._rows = rows
        self._values = values
        self._width = width

    @classmethod
    def size(cls, width: int) -> Size:
        return Size(*cls.extent.at(width))

    def take(self, other: "Layout") -> None:
        """Copy the fields that the two have by the same name. For Python only."""
        for name in self.fields.keys() & other.fields.keys():
            field, value = self.fields[name], getattr(other, name)
            if field.layout:
                getattr(self, name).take(value)
            elif field.shape is None:
                setattr(self, name, value)
            else:
                getattr(self, name)[...] = value


class Field:
    start: Extent  # Of all that comes before it.
    extent: Extent
    shape: tuple[int, ...] | None = None  # If it is an array.
    is_by_expert = False
    layout: type[Layout] | None = None  # If it has parts of its own.

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def _keep(self, view: Layout, found: Any) -> Any:
        """Later look-ups find it in the view, and never come here."""
        vars(view)[self.name] = found
        return found


class Number(Field):
    extent = Extent(values=1)

    def __get__(self, view: Layout, owner: type) -> float:
        return view._values[self.start.values + self.start.values_a_level * view._width]

    def __set__(self, view: Layout, value: float) -> None:
        view._values[self.start.values + self.start.values_a_level * view._width] = value


class Values(Field):
    """An array of this shape, of which one length may be `WIDTH`."""

    shape: tuple[int, ...]

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.extent = Extent(0, 0, *_count(shape))

    def __get__(self, view: Layout, owner: type) -> Floats:
        _, first = self.start.at(view._width)
        return self._keep(view, _cut(view._values[first:], self.shape, view._width))


class Rows(Field):
    """As `Values`, with a last axis for the experts."""

    shape: tuple[int, ...]
    is_by_expert = True

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.extent = Extent(*_count(shape))

    def __get__(self, view: Layout, owner: type) -> Floats:
        first, _ = self.start.at(view._width)
        return self._keep(view, _cut(view._rows[first:], self.shape, view._width))


Inner = TypeVar("Inner", bound=Layout)


class Part(Field, Generic[Inner]):
    layout: type[Inner]

    def __init__(self, layout: type[Inner]) -> None:
        self.layout = layout
        self.extent = layout.extent

    def __get__(self, view: Layout, owner: type) -> Inner:
        row, value = self.start.at(view._width)
        return self._keep(view, self.layout(view._rows[row:], view._values[value:], view._width))


def _count(shape: tuple[int, ...]) -> tuple[int, int]:
    """How many entries there are whatever the width, and how many more for each level."""
    count = math.prod(length for length in shape if length != WIDTH)
    return (0, count) if WIDTH in shape else (count, 0)


def _cut(array: Floats, shape: tuple[int, ...], width: int) -> Floats:
    lengths = [width if length == WIDTH else length for length in shape]
    return array[: math.prod(lengths)].reshape(*lengths, *array.shape[1:])
