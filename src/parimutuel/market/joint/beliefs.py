"""Agents' beliefs on single variables, or on the cells of their own views."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import as_floats, find_improbable, find_missing, listed, refuse_first
from parimutuel.core.labels import as_labels, distinct
from parimutuel.market.joint.space import Space


class View(NamedTuple):
    """A partition of the outcomes, or of some of them."""

    cells: Integers  # Each outcome's, or -1 outside the view.
    names: list[Any]

    @classmethod
    def of(cls, given: Any, space: Space, agent: Any) -> "View":
        """From a function of the frame of outcomes, its result, or some variables' names."""
        outcomes = space.outcomes()
        if isinstance(given, list | tuple | str):
            group = [space.index(it) for it in ([given] if isinstance(given, str) else given)]
            cells = np.ravel_multi_index(tuple(outcomes[:, group].T), tuple(space.sizes[group]))
            firsts = space.decode(outcomes[np.unique(cells, return_index=True)[1]])[:, group]
            return cls(cells, [",".join(map(str, row)) for row in firsts])
        labels = as_labels(given(space.as_frame(outcomes)) if callable(given) else given, "a view")
        if len(labels) != len(outcomes):
            raise ValueError(f"the view of {agent!r} must name a cell for each of the outcomes")
        inside, cells = ~find_missing(labels), np.full(len(labels), -1)
        names = distinct(labels[inside])
        if len(names) < 2:
            raise ValueError(f"the view of {agent!r} must have two cells or more")
        cells[inside] = np.searchsorted(names, labels[inside])
        return cls(cells, names.tolist())

    def labels(self) -> Any:
        """What `of` takes."""
        return np.array([*self.names, None], object)[self.cells]


class Chunk(NamedTuple):
    """Some rows' probabilities, NaN where an agent has none."""

    marginals: Floats  # (agents, variables, values, rows)
    on_views: dict[int, Floats]  # By agent: (cells, rows).

    def without(self, agent: int) -> "Chunk":
        marginals = self.marginals.copy()
        marginals[agent] = np.nan
        return Chunk(marginals, {i: it for i, it in self.on_views.items() if i != agent})


class Beliefs:
    """Read and checked a chunk at a time, since the whole may be a large mapped array."""

    def __init__(self, given: Any, space: Space, agents: list[Any], views: dict[int, View]) -> None:
        self._space, self._agents, self._views = space, agents, views
        self._array, self._tables = None, {}
        if isinstance(given, Mapping):
            if set(given) != set(agents):
                odd = listed([it for it in [*given, *agents] if (it in given) != (it in agents)])
                raise ValueError(
                    f"the agents are {listed(agents)}, unlike these in {odd}; pass NaN to abstain"
                )
            self._tables = {i: self._open(i, given[name]) for i, name in enumerate(agents)}
            lengths = {len(table) for table, _ in self._tables.values()}
            if len(lengths) != 1:
                raise ValueError(f"each agent must have the same rows, not {sorted(lengths)}")
            self.n_rows = lengths.pop()
        else:
            self._array = as_array(given)
            self.n_rows, shape = len(self._array), self._array.shape[1:]
            if views or shape[0] != len(agents):
                raise ValueError(f"pass the beliefs of {listed(agents)}, as in the fit")
            self._places = self._places_by_position(shape[1:], "beliefs")

    def take(self, rows: Any) -> Chunk:
        numbers = np.arange(*rows.indices(self.n_rows)) if isinstance(rows, slice) else rows
        shape = len(self._agents), *self._space.is_value.shape, len(numbers)
        flat, on_views = np.full((shape[0], shape[1] * shape[2], shape[3]), np.nan), {}
        if self._array is not None:
            block = as_floats(self._array[rows], "beliefs").reshape(len(numbers), shape[0], -1)
            flat[:, self._places] = block.transpose(1, 2, 0)
        for i, (table, places) in self._tables.items():
            if i in self._views:
                cells = np.full((len(self._views[i].names), len(numbers)), np.nan)
                cells[places] = table[rows].T
                on_views[i] = self._completed(cells[None, None], [i], numbers, len(cells))[0, 0]
            else:
                flat[i, places] = table[rows].T
        marginals = self._completed(
            flat.reshape(shape), range(shape[0]), numbers, self._space.sizes
        )
        return Chunk(marginals, on_views)

    def _completed(
        self, values: Floats, agents: Sequence[int], rows: Integers, sizes: Any
    ) -> Floats:
        """Of two values, one's probability gives the other's. The padding gets 0."""
        sizes = np.atleast_1d(sizes)
        if (is_pair := sizes == 2).any():
            for k in (0, 1):
                is_open = np.isnan(values[:, :, k]) & is_pair[:, None]
                np.subtract(1, values[:, :, 1 - k], out=values[:, :, k], where=is_open)
        if (is_padding := np.arange(values.shape[2]) >= sizes[:, None]).any():
            values = np.where(is_padding[:, :, None], 0 * values[:, :, :1], values)
        totals = values.sum(axis=2, keepdims=True)
        is_plain = not (values < 0).any() and not (np.abs(totals - 1) > 1e-3).any()
        if not is_plain or (np.isnan(values) != np.isnan(totals)).any():  # noqa: SIM102
            if fault := find_improbable(values.transpose(3, 0, 1, 2)):
                (t, i, j), reason = fault
                about = "" if agents[i] in self._views else f", variable {self._space.names[j]!r}"
                place = f"row {rows[t]}, agent {self._agents[agents[i]]!r}{about}"
                raise ValueError(f"{place}: the probabilities {reason}")
        return values / totals

    def _open(self, i: int, given: Any) -> tuple[Floats, Any]:
        """An agent's table, and the place of each of its columns."""
        what, view, width = (
            f"the beliefs of {self._agents[i]!r}",
            self._views.get(i),
            self._space.width,
        )
        if isinstance(given, list) and not view and np.ndim(given[0]) == 2:  # As scikit-learn's.
            parts = [as_floats(it, what) for it in given]
            if [it.shape[1] for it in parts] != self._space.sizes.tolist():
                raise ValueError(f"{what} must hold a table of its values for each variable")
            return np.hstack(parts), np.flatnonzero(self._space.is_value)
        table = as_floats(given, what)
        shape, table = table.shape[1:] or (1,), table.reshape(len(table), -1)
        if not hasattr(given, "columns") or hasattr(given.columns, "step"):
            if not view:
                return table, self._places_by_position(shape, what)
            if shape == (1,) and view.names == [False, True]:
                return table, [1]
            if shape != (len(view.names),):
                raise ValueError(f"{what} must have a column for each of {listed(view.names)}")
            return table, np.arange(len(view.names))
        known = {_spelled(name): m for m, name in enumerate(view.names)} if view else {}
        for j, name in enumerate([] if view else self._space.names):
            for k, value in enumerate(self._space.values[j].tolist()):
                known[f"{name}={_spelled(value)}"] = j * width + k
                known |= {_spelled(value): k} if len(self._space.names) == 1 else {}
            known |= {str(name): j * width + 1} if self._space.is_label[j] else {}
        columns = [_spelled(it) for it in given.columns]
        refuse_first(
            np.array([it not in known for it in columns]),
            lambda n: (
                f"{what} have the column {columns[n]!r}, which is none of {listed(list(known))}"
            ),
        )
        places = [known[it] for it in columns]
        if len(set(places)) < len(places):
            raise ValueError(f"two columns of {what} mean the same")
        return table, places

    def _places_by_position(self, shape: tuple[int, ...], what: str) -> Integers:
        space = self._space
        if space.is_label.all() and shape == (len(space.names),):
            return 2 * np.arange(len(space.names)) + 1
        if shape in {space.is_value.shape, *[(space.width,)] * (len(space.names) == 1)}:
            return np.arange(space.is_value.size)
        wanted = (
            f"{len(space.names)} labels"
            if space.is_label.all()
            else f"{space.is_value.shape} variables and values"
        )
        raise ValueError(f"{what} must end in the shape of {wanted}, not {shape}; or pass frames")


def as_array(beliefs: Any) -> Any:
    array = beliefs if hasattr(beliefs, "shape") else as_floats(beliefs, "beliefs")
    if array.ndim < 3 or not array.shape[1]:
        raise ValueError(f"beliefs must have shape (rows, agents, labels), not {array.shape}")
    return array


def _spelled(value: Any) -> str:
    """As a header would have it."""
    if isinstance(value, tuple):
        return ",".join(map(_spelled, value))
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
