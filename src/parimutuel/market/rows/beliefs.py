"""Users' beliefs as something with a shape, whose rows can be read a slice at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import as_floats, listed
from parimutuel.core.labels import MAX_CLASSES
from parimutuel.market.rows.array_types import LazyArray, Table
from parimutuel.market.rows.dask_arrays import check_dask, is_dask, stack_tables

# An array of shape (rows, agents, classes), or each agent's table by its name.
Beliefs = ArrayLike | LazyArray | Mapping[Any, Table]
Labels = Sequence[Any] | NDArray[Any]

_NUMBER_KINDS = "fiub"  # NumPy's letters for floats, integers and truth values.


def as_beliefs(beliefs: Beliefs | LazyArray) -> LazyArray:
    """Check the shape, without reading or copying an array's cells."""
    if isinstance(beliefs, NamedBeliefs) and any(map(is_dask, beliefs.tables.values())):
        beliefs = stack_tables(beliefs.tables, beliefs.shape[1])
    try:
        array = as_array(beliefs, "beliefs")
    except ValueError as error:
        raise ValueError(_find_ragged(beliefs) or str(error)) from None
    shape = array.shape
    if len(shape) != 3 or 0 in shape[1:]:
        hint = "; for a single row, pass beliefs[None]" if len(shape) == 2 else ""
        raise ValueError(f"beliefs must have shape (rows, agents, classes), not {shape}{hint}")
    n_classes = shape[2]
    if n_classes > MAX_CLASSES:
        raise ValueError(f"there are {n_classes:,} classes; the limit is {MAX_CLASSES:,}")
    return array


def as_array(value: Table, name: str) -> LazyArray:
    """An array of numbers as it is, unread; anything else as floats, NaN where masked."""
    if is_dask(value) and check_dask(value, name).dtype.kind not in _NUMBER_KINDS:
        raise ValueError(f"{name} must be real numbers, not {value.dtype}")
    return value if _is_array_of_numbers(value) else as_floats(value, name)


class NamedBeliefs:
    """A table of shape (rows, classes) for each agent; an agent without one abstains."""

    dtype = np.dtype(np.float64)

    def __init__(
        self, tables: Mapping[Any, Table], names: Sequence[Any], classes: Labels | None
    ) -> None:
        if not tables:
            raise ValueError("beliefs must name at least one agent")
        self.tables = {
            names.index(name): _by_class(table, classes, name) for name, table in tables.items()
        }
        shapes = {names[i]: table.shape for i, table in self.tables.items()}
        first = next(iter(shapes.values()))
        if len(first) != 2 or len(set(shapes.values())) > 1:
            raise ValueError(f"each agent's beliefs must have one shape (rows, classes): {shapes}")
        n_rows, n_classes = first
        self.shape = (n_rows, len(names), n_classes)

    def __getitem__(self, rows: slice) -> Floats:
        n_rows = len(range(self.shape[0])[rows])
        chunk = np.full((n_rows, *self.shape[1:]), np.nan)
        for i, table in self.tables.items():
            chunk[:, i] = table[rows]
        return chunk


def named_classes(tables: Mapping[Any, Table]) -> list[Any] | None:
    """The classes that the first data frame among the tables names, if there is one."""
    for table in tables.values():
        columns = column_names(table)
        if columns:
            return columns
    return None


def as_one_row(beliefs: Beliefs) -> Beliefs:
    """One row's beliefs, as those of a job of one row."""
    parts = beliefs.values() if isinstance(beliefs, Mapping) else [beliefs]
    if any(map(is_dask, parts)):
        raise ValueError("beliefs must be one row in memory; select the row and compute() it")
    if isinstance(beliefs, Mapping):
        return {name: as_table(belief, "beliefs") for name, belief in beliefs.items()}
    row = as_array(beliefs, "beliefs")
    if len(row.shape) != 2:
        raise ValueError(f"beliefs must be one row, of shape (agents, classes), not {row.shape}")
    return np.asarray(row)[None]


def as_table(row: Table, name: str) -> Table:
    """A table of one row, with the names of its columns if it has any."""
    if hasattr(row, "columns"):
        return row
    if hasattr(row, "index") and hasattr(row, "to_frame"):  # A row of a pandas frame.
        return row.to_frame().T
    return np.atleast_2d(as_floats(row, name))


def column_names(table: Table) -> list[Any] | None:
    # Asked of the class, since pandas would answer with a column of that name.
    is_arrow = hasattr(type(table), "column_names")
    columns = table.column_names if is_arrow else getattr(table, "columns", None)
    is_numbered = hasattr(columns, "step")  # As pandas leaves a frame that was given no names.
    if columns is None or is_numbered:
        return None
    return list(columns)


def _by_class(table: Table, classes: Labels | None, name: object) -> LazyArray:
    """An agent's table as numbers. Columns that have names are put in the order of the classes."""
    numbers = as_array(table, f"the beliefs of agent {name!r}")
    columns = column_names(table)
    if columns is None or classes is None:
        return numbers
    given = [str(column) for column in columns]
    wanted = [str(label) for label in classes]
    if sorted(given) != sorted(wanted):
        raise ValueError(
            f"agent {name!r} has the columns {listed(columns)}, "
            f"but the classes are {listed(classes)}"
        )
    return numbers[:, [given.index(label) for label in wanted]]


def _is_array_of_numbers(value: object) -> bool:
    dtype = getattr(value, "dtype", None)
    has_numbers = isinstance(dtype, np.dtype) and dtype.kind in _NUMBER_KINDS
    return has_numbers and not np.ma.isMaskedArray(value)


def _find_ragged(beliefs: Any) -> str | None:
    """Where nested lists first depart from the shape of their first row."""
    if is_dask(beliefs):
        return None
    try:
        n_agents = len(beliefs[0])
        n_classes = len(beliefs[0][0])
        for t, row in enumerate(beliefs):
            if len(row) != n_agents:
                return f"row {t} has {len(row)} agents, but row 0 has {n_agents}"
            for i, belief in enumerate(row):
                if len(belief) != n_classes:
                    return f"row {t}, agent {i}: {len(belief)} beliefs for {n_classes} classes"
    except (TypeError, KeyError, IndexError):
        pass
    return None
