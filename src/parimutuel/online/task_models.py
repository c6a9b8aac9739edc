"""A Perceptron for all tasks at once: θ is a matrix V with a column for each task."""

from typing import Any, NamedTuple, Self

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.jit import frozen, inlined, kernel
from parimutuel.online.couplings import Coupling, Schatten
from parimutuel.online.margins import margin_of
from parimutuel.online.rows import Rows, load, square_norm, writable


class TaskModels(NamedTuple):
    coupling: Coupling
    sums: Floats  # V, of shape (features, outputs, tasks).
    gram: Floats  # VᵀV
    interaction: Floats  # H

    @classmethod
    def start(cls, coupling: Coupling, width: int, n_outputs: int) -> Self:
        return cls(coupling, np.zeros((width, n_outputs, 0)), np.zeros((0, 0)), np.zeros((0, 0)))

    @property
    def weights(self) -> Floats:
        """Shape (tasks, outputs, features)."""
        return np.tensordot(self.interaction, self.sums.T, axes=1)

    def with_room(self, n_tasks: int) -> "TaskModels":
        """With columns for the new tasks, and copies of the small matrices to write in."""
        coupling, old = self.coupling, len(self.gram)
        if n_tasks == old:
            small = self.gram.copy(), self.interaction.copy()
            return TaskModels(coupling, writable(self.sums), *small)
        sums, gram = (
            np.zeros((*self.sums.shape[:2], n_tasks)),
            np.pad(self.gram, (0, n_tasks - old)),
        )
        sums[..., :old] = self.sums
        if not isinstance(coupling, Schatten):
            return TaskModels(coupling, sums, gram, coupling.matrix(gram))
        interaction = np.eye(n_tasks)
        interaction[:old, :old] = self.interaction
        return TaskModels(coupling, sums, gram, interaction)

    def learn(
        self, rows: Rows, labels: Integers, places: Integers, ends: Integers, n_tasks: Integers
    ) -> tuple[Floats, Mask]:
        """In place. Returns each row's scores from before its round, and which rows were added.

        The rounds stop before the rows `ends`, and `n_tasks` are known after each.
        """
        scores, updated = np.empty((len(labels), self.sums.shape[1])), np.empty(len(labels), bool)
        adapts = isinstance(self.coupling, Schatten) and self.coupling.p != 2
        mixtures, done = frozen(self.interaction), 0
        while done < len(ends):
            done, changed = _learn_rounds(
                rows, labels, places, ends, done, adapts, mixtures, self.sums, self.gram,
                scores, updated,
            )  # fmt: skip
            if adapts and changed:
                seen = slice(n_tasks[done - 1])
                self.interaction[seen, seen] = self.coupling.matrix(self.gram[seen, seen])
        return scores, updated


def mixed_scores(rows: Rows, places: Integers, mixtures: Floats, sums: Floats) -> Floats:
    """Each row's scores under the weights V · mixtures[its place]."""
    scores = np.empty((len(places), sums.shape[1]))
    _score_rows(rows, frozen(places, np.intp), frozen(mixtures), frozen(sums), scores)
    return scores


@inlined
def _project(rows: Rows, size: int, sums: Any, k: int, products: Any) -> None:
    """products = Vᵀx, for output k."""
    for task in range(len(products)):
        products[task] = 0
    for i in range(size):
        column, value = rows.at[i], rows.x[i]
        for task in range(len(products)):
            products[task] += sums[column, k, task] * value


@inlined
def _score_row(rows: Rows, t: int, mixture: Any, sums: Any, products: Any, scores: Any) -> None:
    size = load(rows, t)
    for k in range(scores.shape[1]):
        _project(rows, size, sums, k, products)
        total = 0.0
        for task in range(len(products)):
            total += products[task] * mixture[task]
        scores[t, k] = total


@inlined
def _add(rows: Rows, t: int, own: int, direction: Any, sums: Any, gram: Any, products: Any) -> None:
    size = load(rows, t)
    for k in range(len(direction)):
        if direction[k] != 0:
            _project(rows, size, sums, k, products)
            for task in range(len(products)):
                gram[own, task] += direction[k] * products[task]
                gram[task, own] += direction[k] * products[task]
            gram[own, own] += square_norm(rows.x, size)
            for i in range(size):
                sums[rows.at[i], k, own] += direction[k] * rows.x[i]


@kernel
def _score_rows(rows: Rows, places: Any, mixtures: Any, sums: Any, scores: Any) -> None:
    products = np.empty(sums.shape[2])
    for t in range(rows.n_rows):
        _score_row(rows, t, mixtures[places[t]], sums, products, scores)


@kernel
def _learn_rounds(
    rows: Rows, labels: Any, places: Any, ends: Any, done: int, pause: bool, mixtures: Any,
    sums: Any, gram: Any, scores: Any, updated: Any,
) -> tuple[int, bool]:  # fmt: skip
    """Returns the rounds done, and whether V changed. If `pause`, it stops at the first change."""
    direction, products = np.empty(sums.shape[1]), np.empty(sums.shape[2])
    changed = False
    while done < len(ends) and not (pause and changed):
        start = ends[done - 1] if done else 0
        for t in range(start, ends[done]):
            _score_row(rows, t, mixtures[places[t]], sums, products, scores)
        for t in range(start, ends[done]):
            updated[t] = margin_of(scores, t, labels[t], direction) <= 0
            if updated[t]:
                _add(rows, t, places[t], direction, sums, gram, products)
                changed = True
        done += 1
    return done, changed
