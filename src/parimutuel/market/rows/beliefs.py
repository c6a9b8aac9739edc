"""Users' beliefs as something with a shape, whose rows can be read a slice at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import as_floats, listed
from parimutuel.core.labels import MAX_CLASSES
from parimutuel.market.rows.dask_arrays import check_dask, is_dask, stack_tables


def as_beliefs(beliefs: Any) -> Any:
    """Check the shape, without reading or copying an array's cells."""
    if isinstance(beliefs, NamedBeliefs) and any(map(is_dask, beliefs.tables.values())):
        beliefs = stack_tables(beliefs.tables, beliefs.shape[1])
    try:
        beliefs = as_array(beliefs, "beliefs")
    except ValueError as error:
        raise ValueError(_find_ragged(beliefs) or str(error)) from None
    if len(beliefs.shape) != 3 or 0 in beliefs.shape[1:]:
        hint = "; for a single row, pass beliefs[None]" if len(beliefs.shape) == 2 else ""
        raise ValueError(
            f"beliefs must have shape (rows, agents, classes), not {beliefs.shape}{hint}"
        )
    if beliefs.shape[2] > MAX_CLASSES:
        raise ValueError(f"there are {beliefs.shape[2]:,} classes; the limit is {MAX_CLASSES:,}")
    return beliefs


def as_array(value: Any, name: str) -> Any:
    """An array of numbers as it is, unread; anything else as floats, NaN where masked."""
    if is_dask(value) and check_dask(value, name).dtype.kind not in "fiub":
        raise ValueError(f"{name} must be real numbers, not {value.dtype}")
    return value if _is_array(value) else as_floats(value, name)


class NamedBeliefs:
    """A table of shape (rows, classes) for each agent; an agent without one abstains."""

    dtype = np.dtype(np.float64)

    def __init__(self, tables: Mapping[Any, Any], names: Sequence[Any], classes: Any) -> None:
        if not tables:
            raise ValueError("beliefs must name at least one agent")
        self.tables = {
            names.index(name): _by_class(table, classes, name) for name, table in tables.items()
        }
        shapes = {names[i]: table.shape for i, table in self.tables.items()}
        first = next(iter(shapes.values()))
        if len(first) != 2 or len(set(shapes.values())) > 1:
            raise ValueError(f"each agent's beliefs must have one shape (rows, classes): {shapes}")
        self.shape = (first[0], len(names), first[1])

    def __getitem__(self, rows: slice) -> Floats:
        chunk = np.full((len(range(self.shape[0])[rows]), *self.shape[1:]), np.nan)
        for i, table in self.tables.items():
            chunk[:, i] = table[rows]
        return chunk


def named_classes(tables: Mapping[Any, Any]) -> list[Any] | None:
    """The classes that the first data frame among the tables names, if there is one."""
    return next((column_names(table) for table in tables.values() if column_names(table)), None)


def as_one_row(beliefs: Any) -> Any:
    """One row's beliefs, as those of a job of one row."""
    is_named = isinstance(beliefs, Mapping)
    if any(map(is_dask, beliefs.values() if is_named else [beliefs])):
        raise ValueError("beliefs must be one row in memory; select the row and compute() it")
    if is_named:
        return {name: as_table(belief, "beliefs") for name, belief in beliefs.items()}
    if len((row := as_array(beliefs, "beliefs")).shape) != 2:
        raise ValueError(f"beliefs must be one row, of shape (agents, classes), not {row.shape}")
    return np.asarray(row)[None]


def as_table(row: Any, name: str) -> Any:
    """A table of one row, with the names of its columns if it has any."""
    if hasattr(row, "columns"):
        return row
    if hasattr(row, "index") and hasattr(row, "to_frame"):  # A row of a pandas frame.
        return row.to_frame().T
    return np.atleast_2d(as_floats(row, name))


def column_names(table: Any) -> list[Any] | None:
    # Asked of the class, since pandas would answer with a column of that name.
    is_arrow = hasattr(type(table), "column_names")
    columns = table.column_names if is_arrow else getattr(table, "columns", None)
    # pandas numbers the columns of a frame that was given no names.
    return None if columns is None or hasattr(columns, "step") else list(columns)


def _by_class(table: Any, classes: Any, name: Any) -> Any:
    numbers, columns = as_array(table, f"the beliefs of agent {name!r}"), column_names(table)
    if columns is None or classes is None:
        return numbers
    given, wanted = [str(column) for column in columns], [str(label) for label in classes]
    if sorted(given) != sorted(wanted):
        raise ValueError(
            f"agent {name!r} has the columns {listed(columns)}, "
            f"but the classes are {listed(classes)}"
        )
    return numbers[:, [given.index(label) for label in wanted]]


def _is_array(value: Any) -> bool:
    dtype = getattr(value, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub" and not np.ma.isMaskedArray(value)


def _find_ragged(beliefs: Any) -> str | None:
    """Where nested lists first depart from the shape of their first row."""
    if is_dask(beliefs):
        return None
    try:
        n_agents, n_classes = len(beliefs[0]), len(beliefs[0][0])
        for t, row in enumerate(beliefs):
            if len(row) != n_agents:
                return f"row {t} has {len(row)} agents, but row 0 has {n_agents}"
            for i, belief in enumerate(row):
                if len(belief) != n_classes:
                    return f"row {t}, agent {i}: {len(belief)} beliefs for {n_classes} classes"
    except (TypeError, KeyError, IndexError):
        pass
    return None
