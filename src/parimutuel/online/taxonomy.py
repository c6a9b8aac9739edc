"""A forest of classes, and labels as the sets of its nodes that are on."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import column_or_1d

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import check_choice, check_range, find_missing, listed
from parimutuel.core.labels import as_labels, distinct
from parimutuel.online.inputs import check_discrete
from parimutuel.online.limits import MAX_NODES, MAX_WEIGHTS, check_size

# The parent of the top nodes. As an index it is the last column, where `with_top` puts it.
TOP = -1
_TOP_NAMES = (None, "root")

Form = Literal["single", "sets", "indicator"]


class Taxonomy:
    """Built from paths. An edge is a path of two nodes, and "a/b" is the path ("a", "a/b").

    Attributes:
        nodes: Their names, sorted if they can be.
        parents: Each node's parent, by position.
        families: The children of `TOP` and of each inner node; parents come before children.
    """

    def __init__(self, paths: Any) -> None:
        parent_of = _read_parents(paths)
        names = list(parent_of)
        with suppress(TypeError):
            names = sorted(names)
        self.nodes = as_labels(names)
        self.places = {name: place for place, name in enumerate(names)}
        self.parents = np.array([self.places.get(parent_of[name], TOP) for name in names])
        self.families = self._find_families()

    @classmethod
    def from_labels(cls, y: Any, classes: Any) -> "Taxonomy":
        """The nodes that `classes` or else y names; text, and a row of a table, is a path."""
        labels, form = read_labels(y if classes is None else classes)
        if form == "indicator":
            return cls([(name,) for name in getattr(y, "columns", range(labels.shape[1]))])
        if classes is None and form == "sets" and getattr(y, "ndim", 1) == 2:
            return cls(labels)
        if form == "single":
            check_discrete(labels := distinct(labels))
        names = labels.tolist() if form == "single" else [name for row in labels for name in row]
        return cls([name if isinstance(name, str) else (name,) for name in dict.fromkeys(names)])

    def costs(self, costs: Any) -> Floats:
        """What a first mistake costs at each node."""
        if isinstance(costs, Mapping):
            for name in (*costs, *self.places):
                self._place(name, "costs")
                check_range(costs.get(name), f"the cost of the node {name!r}", 0, np.inf, "[)")
            return np.array([costs[name] for name in self.places], dtype=np.float64)
        check_choice(costs, ("balanced", "unit"), "costs, unless it is a dict,")
        shares = np.ones(len(self.nodes) + 1)
        if costs == "balanced":
            for parent, children in self.families.items():
                shares[children] = shares[parent] / len(children)
        return shares[:-1]

    def encode(self, y: Any) -> tuple[Mask, Form]:
        """Which nodes are on in each row, with their ancestors; and the form that y has."""
        labels, form = read_labels(y)
        check_size(labels.shape[0] * len(self.nodes), 4 * MAX_WEIGHTS, "rows × nodes")
        on = np.zeros((labels.shape[0], len(self.nodes)), dtype=bool)
        if form == "indicator":
            on[:, self._columns(y, labels.shape[1])] = _as_indicator(labels)
        else:
            for t, row in enumerate(labels.tolist()):
                for name in (row,) if form == "single" else row:
                    on[t, self._place(name, f"row {t}")] = True
        for parent, children in reversed(self.families.items()):
            if parent != TOP:
                on[:, parent] |= on[:, children].any(axis=1)
        return on, form

    def as_sets(self, on: Mask) -> NDArray[Any]:
        return np.fromiter((set(self.nodes[row].tolist()) for row in on), object, len(on))

    def multiply_down(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each node's value times those of its ancestors; for truth values, all of them."""
        products = with_top(values)
        for parent, children in self.families.items():
            products[:, children] *= products[:, [parent]]
        return products[:, :-1]

    def _place(self, name: Any, where: str) -> int:
        if not isinstance(name, list | set | dict) and name in self.places:
            return self.places[name]
        raise ValueError(f"{where} has the node {name!r}, which is not in the taxonomy")

    def _columns(self, y: Any, width: int) -> Any:
        if hasattr(y, "columns"):
            return [self._place(name, "y") for name in y.columns]
        if width != len(self.nodes):
            raise ValueError(
                f"y has {width} columns, but an array of numbers must have one for each of the "
                f"{len(self.nodes)} nodes; or give a set of nodes for each row"
            )
        return slice(None)

    def _find_families(self) -> dict[int, Integers]:
        children: dict[int, list[int]] = {}
        for node, parent in enumerate(self.parents.tolist()):
            children.setdefault(parent, []).append(node)
        reached = [TOP]
        for node in reached:
            reached.extend(children.get(node, ()))
        if len(reached) <= len(self.nodes):
            node = min(set(range(len(self.nodes))) - set(reached))
            for _ in self.nodes:  # It may only hang from the cycle.
                node = self.parents[node]
            raise ValueError(f"the taxonomy has a cycle through {listed(self.nodes[[node]])}")
        return {node: np.array(children[node]) for node in reached if node in children}


def with_top(values: NDArray[Any]) -> NDArray[Any]:
    """With a last column for `TOP`, which is always on."""
    return np.column_stack([values, np.ones(len(values), dtype=values.dtype)])


def read_labels(y: Any) -> tuple[Any, Form]:
    """One node a row, a list of nodes a row, or a matrix with a column for each node."""
    if y is None:
        raise ValueError("this learner requires y to be passed, but the target y is None")
    if sparse.issparse(y):
        return y, "indicator"
    labels = np.fromiter(y, object, len(y)) if _holds_collections(y) else np.asarray(y)
    if labels.shape[1:] == (1,):
        labels = column_or_1d(labels, warn=True)
    if labels.ndim == 2 and labels.dtype.kind in "biuf":
        return labels, "indicator"
    if labels.ndim == 2 or _holds_collections(labels):
        if labels.ndim == 1:
            _refuse_missing(labels)
        rows = (_names(row if _is_collection(row) else [row]) for row in labels)
        return np.fromiter(rows, object, len(labels)), "sets"
    return as_labels(y if isinstance(y, list) else labels), "single"


def _refuse_missing(labels: NDArray[Any]) -> None:
    for t, label in enumerate(labels):
        if not _is_collection(label) and find_missing(labels[t : t + 1])[0]:
            raise ValueError(f"the label of row {t} is missing; the empty label is set()")


def _is_collection(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def _holds_collections(y: Any) -> bool:
    mixed = isinstance(y, list | tuple) or (isinstance(y, np.ndarray) and y.dtype == object)
    return mixed and getattr(y, "ndim", 1) == 1 and any(map(_is_collection, y))


def _names(row: Any) -> list[Any]:
    """Less the blanks that pad a short path, and the top."""
    values = np.fromiter(row.tolist() if isinstance(row, np.ndarray) else row, object, len(row))
    return [name for name in values[~find_missing(values)] if name not in ("", *_TOP_NAMES)]


def _as_indicator(labels: Any) -> Mask:
    values = labels.data if sparse.issparse(labels) else labels
    if not np.isin(values, (0, 1)).all():
        raise ValueError("a matrix y must hold only 0 and 1; or give a set of nodes for each row")
    return labels.astype(bool).toarray() if sparse.issparse(labels) else labels != 0


def _read_paths(paths: Any) -> Iterator[list[Any]]:
    if isinstance(paths, Mapping):
        raise ValueError("give the taxonomy as a list of (parent, child), not as a dict")
    if isinstance(paths, str) or not hasattr(paths, "__iter__"):
        raise ValueError(f"the taxonomy must be a list of edges or paths, not {paths!r}")
    for path in np.asarray(paths, dtype=object) if hasattr(paths, "to_numpy") else paths:
        if isinstance(path, str):
            yield list(accumulate(path.split("/"), "{}/{}".format))
        elif _is_collection(path):
            names = _names(path)
            yield [None, *names] if names and next(iter(path)) in _TOP_NAMES else names
        else:
            yield [path]


def _read_parents(paths: Any) -> dict[Any, Any]:
    nodes: dict[Any, None] = {}
    parents: dict[Any, Any] = {}
    for path in _read_paths(paths):
        nodes.update((name, None) for name in path if name is not None)
        check_size(len(nodes), MAX_NODES, "nodes")
        for parent, child in pairwise(path):
            if parents.setdefault(child, parent) != parent:
                both = ["root" if it is None else it for it in (parents[child], parent)]
                raise ValueError(f"the node {child!r} has two parents: {listed(both)}")
    if not nodes:
        raise ValueError("the taxonomy has no nodes")
    return {name: parents.get(name) for name in nodes}
