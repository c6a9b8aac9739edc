"""How tasks share what they learn: a task's weights are V·H[:, task], for a matrix H."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import check_range
from parimutuel.online.limits import MAX_TASKS, MAX_VALUE, check_size
from parimutuel.online.perceptron import choose_p, dual_exponent, link, p_norm


class Schatten(NamedTuple):
    """H follows the Gram matrix VᵀV, so that V·H is the link of V's singular values."""

    p: Any

    def matrix(self, gram: Floats) -> Floats:
        p = choose_p(self.p, len(gram))
        if p == 2:
            return np.eye(len(gram))
        if p == 4:  # The link is then linear in the squared singular values.
            return gram / (p_norm(gram.flatten(), 2.0) or 1)
        if p == 8:  # And here cubic: two products take a tenth of the time of a decomposition.
            unit = gram / (gram.max() or 1)
            square = unit @ unit
            return square @ unit / (np.linalg.norm(square) ** 1.5 or 1)
        squares, basis = np.linalg.eigh(gram)
        basis[gram.diagonal() <= 0] = 0  # Else an empty task would score the rounding errors.
        return (basis * link(np.sqrt(np.maximum(squares, 0)), p)) @ basis.T

    def measure(self, comparator: Floats) -> tuple[float, float]:
        """The dual norm of a comparator with one row a task, and the smoothness β."""
        p = choose_p(self.p, len(comparator))
        return p_norm(np.linalg.svd(comparator, compute_uv=False), dual_exponent(p)), p - 1


class Graph(NamedTuple):
    """H is the inverse of I + the Laplacian. Tasks beyond the known ones have no edges."""

    inverse: Floats

    @classmethod
    def from_edges(cls, edges: Any) -> tuple[Self, dict[Any, int]]:
        """The graph, and the position of each task that it names."""
        tasks: dict[Any, int] = {}
        links: list[Any] = []
        for edge in _as_edges(edges):
            if not isinstance(edge, list | tuple) or len(edge) not in (2, 3):
                raise ValueError(f"an edge is (task, task) or (task, task, weight), not {edge!r}")
            *ends, weight = (*edge, 1.0)[:3]
            check_range(weight, f"the weight of the edge {tuple(ends)}", 0, MAX_VALUE**0.2)
            links.append((*(tasks.setdefault(end, len(tasks)) for end in ends), weight))
        check_size(len(tasks), MAX_TASKS, "tasks")
        weights = np.zeros((len(tasks), len(tasks)))
        for j, k, weight in links:
            weights[j, k] = weights[k, j] = weight
        return cls(np.linalg.inv(np.diag(1 + weights.sum(axis=1)) - weights)), tasks

    def matrix(self, gram: Floats) -> Floats:
        coupling, known = np.eye(len(gram)), len(self.inverse)
        coupling[:known, :known] = self.inverse
        return coupling

    def measure(self, comparator: Floats) -> tuple[float, float]:
        return _measure_fixed(self, comparator)


class Complete(NamedTuple):
    """The complete graph. H is given times (tasks + 1), so that a new task changes no score."""

    def matrix(self, gram: Floats) -> Floats:
        return np.eye(len(gram)) + 1

    def measure(self, comparator: Floats) -> tuple[float, float]:
        return _measure_fixed(self, comparator)


Coupling = Schatten | Graph | Complete


def choose_couplings(graph: Any, p: Any) -> tuple[list[Coupling], dict[Any, int]]:
    """The couplings to try, and the position of each task that the graph names."""
    choose_p(p, 1)
    if graph is None:
        # For tasks that are alike, that are related in other ways, and that are unrelated.
        return [Complete(), Schatten(8), Schatten(2)] if p == "auto" else [Schatten(p)], {}
    if isinstance(graph, str) and graph == "complete":
        return [Complete()], {}
    coupling, places = Graph.from_edges(graph)
    return [coupling], places


def _measure_fixed(graph: Graph | Complete, comparator: Floats) -> tuple[float, float]:
    """√tr(U H⁻¹ Uᵀ), and the largest entry on H's diagonal."""
    gram = comparator @ comparator.T
    coupling = graph.matrix(gram)
    return np.sqrt(np.trace(np.linalg.solve(coupling, gram))), coupling.diagonal().max()


def _as_edges(edges: Any) -> Any:
    if isinstance(edges, Mapping):
        return [
            (*ends, weight) if isinstance(ends, tuple) else ends for ends, weight in edges.items()
        ]
    if hasattr(edges, "to_numpy") or isinstance(edges, np.ndarray):
        table = np.asarray(edges, dtype=object)
        square = table.ndim == 2 and len(table) == table.shape[1]
        if not (square and (table == table.T).all()):  # An adjacency matrix names no tasks.
            return table.tolist()
    elif isinstance(edges, list | tuple | set):
        return edges
    raise ValueError(f"graph must be None, 'complete' or a list of edges, not {edges!r}")
