"""Agents' beliefs on single variables, or on the cells of their own views."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import as_floats, find_improbable, find_missing, listed
from parimutuel.core.labels import as_labels, distinct
from parimutuel.market.joint.space import Space
from parimutuel.market.rows.array_types import Table

# A function of the frame of all outcomes, or its result.
OfOutcomes = Callable[[Table], ArrayLike] | ArrayLike
Places = Integers | list[int]  # Where each column of a table goes.

# Probabilities that sum to within this of 1 need no closer look.
_NEARLY_ONE = 1e-3


class View(NamedTuple):
    """A partition of the outcomes, or of some of them."""

    cells: Integers  # Each outcome's, or -1 outside the view.
    names: list[Any]

    @classmethod
    def of(cls, given: OfOutcomes, space: Space, agent: object) -> "View":
        """From a function of the frame of outcomes, its result, or some variables' names."""
        outcomes = space.outcomes()
        if isinstance(given, list | tuple | str):
            variables = [given] if isinstance(given, str) else given
            group = [space.index(name) for name in variables]
            cells = np.ravel_multi_index(tuple(outcomes[:, group].T), tuple(space.sizes[group]))
            _, first_of_each = np.unique(cells, return_index=True)
            cell_values = space.decode(outcomes[first_of_each])[:, group]
            return cls(cells, [",".join(map(str, values)) for values in cell_values])
        labels = as_labels(given(space.as_frame(outcomes)) if callable(given) else given, "a view")
        if len(labels) != len(outcomes):
            raise ValueError(f"the view of {agent!r} must name a cell for each of the outcomes")
        inside = ~find_missing(labels)
        names = distinct(labels[inside])
        if len(names) < 2:
            raise ValueError(f"the view of {agent!r} must have two cells or more")
        cells = np.full(len(labels), -1)
        cells[inside] = np.searchsorted(names, labels[inside])
        return cls(cells, names.tolist())

    def labels(self) -> NDArray[np.object_]:
        """What `of` takes."""
        return np.array([*self.names, None], object)[self.cells]


class Chunk(NamedTuple):
    """Some rows' probabilities, NaN where an agent has none."""

    marginals: Floats  # (agents, variables, values, rows)
    on_views: dict[int, Floats]  # By agent: (cells, rows).

    def without(self, agent: int) -> "Chunk":
        marginals = self.marginals.copy()
        marginals[agent] = np.nan
        on_views = {i: cells for i, cells in self.on_views.items() if i != agent}
        return Chunk(marginals, on_views)


class Beliefs:
    """Read and checked a chunk at a time, since the whole may be a large mapped array."""

    def __init__(
        self, given: Table, space: Space, agents: list[Any], views: dict[int, View]
    ) -> None:
        self._space = space
        self._agents = agents
        self._views = views
        # There is either one array, or a table for each agent.
        self._array: NDArray[Any] | None = None
        self._tables: dict[int, tuple[Floats, Places]] = {}
        if isinstance(given, Mapping):
            if set(given) != set(agents):
                extra = [name for name in given if name not in agents]
                missing = [name for name in agents if name not in given]
                raise ValueError(
                    f"the agents are {listed(agents)}, unlike these in {listed(extra + missing)}; "
                    "pass NaN to abstain"
                )
            self._tables = {i: self._open(i, given[name]) for i, name in enumerate(agents)}
            lengths = {len(table) for table, _ in self._tables.values()}
            if len(lengths) != 1:
                raise ValueError(f"each agent must have the same rows, not {sorted(lengths)}")
            self.n_rows = lengths.pop()
        else:
            self._array = as_array(given)
            self.n_rows, n_agents = self._array.shape[:2]
            if views or n_agents != len(agents):
                raise ValueError(f"pass the beliefs of {listed(agents)}, as in the fit")
            self._places = self._places_by_position(self._array.shape[2:], "beliefs")

    def take(self, rows: slice | Integers) -> Chunk:
        numbers = np.arange(*rows.indices(self.n_rows)) if isinstance(rows, slice) else rows
        n_rows = len(numbers)
        n_agents = len(self._agents)
        n_variables, width = self._space.is_value.shape
        flat = np.full((n_agents, n_variables * width, n_rows), np.nan)
        if self._array is not None:
            block = as_floats(self._array[rows], "beliefs").reshape(n_rows, n_agents, -1)
            flat[:, self._places] = block.transpose(1, 2, 0)
        on_views = {}
        for i, (table, places) in self._tables.items():
            if i in self._views:
                cells = np.full((len(self._views[i].names), n_rows), np.nan)
                cells[places] = table[rows].T
                # The view is checked as one variable of one agent.
                sizes = np.array([len(cells)])
                on_views[i] = self._completed(cells[None, None], [i], numbers, sizes)[0, 0]
            else:
                flat[i, places] = table[rows].T
        given = flat.reshape(n_agents, n_variables, width, n_rows)
        marginals = self._completed(given, range(n_agents), numbers, self._space.sizes)
        return Chunk(marginals, on_views)

    def _completed(
        self, values: Floats, agents: Sequence[int], rows: Integers, sizes: Integers
    ) -> Floats:
        """Of two values, one's probability gives the other's. The padding gets 0."""
        is_pair = sizes == 2
        if is_pair.any():
            for k in (0, 1):
                is_left_out = np.isnan(values[:, :, k]) & is_pair[:, None]
                np.subtract(1, values[:, :, 1 - k], out=values[:, :, k], where=is_left_out)
        is_padding = np.arange(values.shape[2]) >= sizes[:, None]
        if is_padding.any():
            padding = 0 * values[:, :, :1]  # NaN where the agent abstains.
            values = np.where(is_padding[:, :, None], padding, values)
        totals = values.sum(axis=2, keepdims=True)
        may_be_faulty = (
            (values < 0).any()
            or (np.abs(totals - 1) > _NEARLY_ONE).any()
            or (np.isnan(values) != np.isnan(totals)).any()
        )
        if may_be_faulty:
            self._check(values, agents, rows)
        return values / totals

    def _check(self, values: Floats, agents: Sequence[int], rows: Integers) -> None:
        fault = find_improbable(values.transpose(3, 0, 1, 2))
        if fault:
            (t, i, j), reason = fault
            place = f"row {rows[t]}, agent {self._agents[agents[i]]!r}"
            if agents[i] not in self._views:
                place += f", variable {self._space.names[j]!r}"
            raise ValueError(f"{place}: the probabilities {reason}")

    def _open(self, i: int, given: Table) -> tuple[Floats, Places]:
        """An agent's table, and the place of each of its columns."""
        what = f"the beliefs of {self._agents[i]!r}"
        view = self._views.get(i)
        # As scikit-learn gives the probabilities of several targets.
        is_list_of_tables = isinstance(given, list) and not view and np.ndim(given[0]) == 2
        if is_list_of_tables:
            parts = [as_floats(part, what) for part in given]
            if [part.shape[1] for part in parts] != self._space.sizes.tolist():
                raise ValueError(f"{what} must hold a table of its values for each variable")
            return np.hstack(parts), np.flatnonzero(self._space.is_value)

        table = as_floats(given, what)
        row_shape = table.shape[1:] or (1,)
        table = table.reshape(len(table), -1)
        # pandas numbers the columns of a frame that was given no names.
        has_names = hasattr(given, "columns") and not hasattr(given.columns, "step")
        if has_names:
            return table, self._places_by_name(list(given.columns), view, what)
        if not view:
            return table, self._places_by_position(row_shape, what)
        is_event = view.names == [False, True]
        if is_event and row_shape == (1,):
            return table, [1]
        if row_shape != (len(view.names),):
            raise ValueError(f"{what} must have a column for each of {listed(view.names)}")
        return table, np.arange(len(view.names))

    def _places_by_name(self, columns: list[Any], view: View | None, what: str) -> list[int]:
        if view:
            place_of = {_spelled(name): cell for cell, name in enumerate(view.names)}
        else:
            place_of = _column_places(self._space)
        names = [_spelled(column) for column in columns]
        for name in names:
            if name not in place_of:
                raise ValueError(
                    f"{what} have the column {name!r}, which is none of {listed(list(place_of))}"
                )
        places = [place_of[name] for name in names]
        if len(set(places)) < len(places):
            raise ValueError(f"two columns of {what} mean the same")
        return places

    def _places_by_position(self, shape: tuple[int, ...], what: str) -> Integers:
        space = self._space
        n_variables = len(space.names)
        all_are_labels = space.is_label.all()
        if all_are_labels and shape == (n_variables,):
            return 2 * np.arange(n_variables) + 1  # Each is the probability of a 1.
        is_one_variable = n_variables == 1 and shape == (space.width,)
        if is_one_variable or shape == space.is_value.shape:
            return np.arange(space.is_value.size)
        wanted = f"{space.is_value.shape} variables and values"
        if all_are_labels:
            wanted = f"{n_variables} labels"
        raise ValueError(f"{what} must end in the shape of {wanted}, not {shape}; or pass frames")


def _column_places(space: Space) -> dict[str, int]:
    """Each name that a column may have, and its place among all the variables' values."""
    places = {}
    for j, name in enumerate(space.names):
        for k, value in enumerate(space.values[j].tolist()):
            places[f"{name}={_spelled(value)}"] = j * space.width + k
            if len(space.names) == 1:
                places[_spelled(value)] = k
        if space.is_label[j]:
            places[str(name)] = j * space.width + 1
    return places


def as_array(beliefs: Table) -> NDArray[Any]:
    """An array is left as it is, unread."""
    array = beliefs if hasattr(beliefs, "shape") else as_floats(beliefs, "beliefs")
    if array.ndim < 3 or not array.shape[1]:
        raise ValueError(f"beliefs must have shape (rows, agents, labels), not {array.shape}")
    return array


def _spelled(value: object) -> str:
    """As a header would have it."""
    if isinstance(value, tuple):
        return ",".join(map(_spelled, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
