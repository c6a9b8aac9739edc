"""Exact sums, maxima and samples of exp(Σ unary + Σ pair), when the pairs form a forest.

`unary` has shape (variables, values, rows). `pairs[j]` is indexed by j's value and its parent's.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from parimutuel.core.arrays import Floats, Integers, log

_TINY = 1e-300


class Tree(NamedTuple):
    parents: Integers  # -1 for a root
    order: Integers  # Parents come first.

    @classmethod
    def bare(cls, n: int) -> "Tree":
        return cls(np.full(n, -1), np.arange(n))

    @classmethod
    def strongest(cls, ties: Floats) -> "Tree":
        """The spanning tree with the greatest sum of these symmetric ties, which are at least 0."""
        spanning = minimum_spanning_tree(np.triu(-1 - ties, 1))
        order, parents = breadth_first_order(spanning, 0, directed=False)
        return cls(np.maximum(parents, -1).astype(np.intp), order.astype(np.intp))

    @property
    def edges(self) -> list[tuple[int, int]]:
        """Children and their parents, from the roots down."""
        return [(j, self.parents[j]) for j in self.order if self.parents[j] >= 0]

    def pair_sums(self, pairs: Floats, outcomes: Integers) -> Floats:
        children = np.flatnonzero(self.parents >= 0)
        return pairs[children, outcomes[:, children], outcomes[:, self.parents[children]]].sum(
            axis=1
        )

    def pair_counts(self, outcomes: Integers, weights: Floats, width: int) -> Floats:
        """The transpose of `pair_sums`."""
        children, n = np.flatnonzero(self.parents >= 0), len(self.parents)
        cells = (children * width + outcomes[:, children]) * width + outcomes[
            :, self.parents[children]
        ]
        counts = np.bincount(cells.ravel(), weights.repeat(len(children)), n * width**2)
        return counts.reshape(n, width, width).astype(float)


class Sums:
    """Belief propagation. Making one passes messages up; its methods pass them down."""

    def __init__(self, tree: Tree, unary: Floats, pairs: Floats) -> None:
        top = np.maximum(unary.max(axis=1, keepdims=True), -1e300)
        self._tree, self._factors, self._below = tree, np.exp(pairs), np.exp(unary - top)
        self._messages, self.log_total = np.ones_like(unary), top.sum(axis=(0, 1))
        for j, parent in reversed(tree.edges):
            self._messages[j] = self._factors[j].T @ self._below[j]
            self._below[parent] *= self._messages[j]
            total = self._below[parent].sum(axis=0)
            self._below[parent] /= np.maximum(total, _TINY)
            self.log_total += log(total)
        totals = self._below[tree.parents < 0].sum(axis=1, keepdims=True)
        self._below[tree.parents < 0] /= np.maximum(totals, _TINY)
        self.log_total += log(totals).sum(axis=(0, 1))

    def marginals(self, weights: Floats) -> tuple[Floats, Floats]:
        """Times each row's weight: those of single variables, and of pairs summed over the rows."""
        singles, pairs = self._below * weights, np.zeros_like(self._factors)
        for j, parent in self._tree.edges:
            above = singles[parent] / np.maximum(self._messages[j], _TINY)
            singles[j] = self._below[j] * (self._factors[j] @ above)
            pairs[j] = self._factors[j] * (self._below[j] @ above.T)
        return singles, pairs

    def sample(self, n: int, random: np.random.Generator) -> Integers:
        """Shape (rows, n, variables)."""
        drawn = np.empty((len(self._below), self._below.shape[2], n), np.intp)
        for j in self._tree.order:
            parent, weights = self._tree.parents[j], self._below[j][:, :, None]
            totals = (weights * (self._factors[j][:, drawn[parent]] if parent >= 0 else 1)).cumsum(
                axis=0
            )
            drawn[j] = (random.random(drawn[j].shape) * totals[-1] >= totals[:-1]).sum(axis=0)
        return drawn.transpose(1, 2, 0)


def maximum(tree: Tree, unary: Floats, pairs: Floats) -> tuple[Floats, Integers]:
    """Each row's best score, and the outcome that has it."""
    best, choices = unary.copy(), np.empty(unary.shape, np.intp)
    for j, parent in reversed(tree.edges):
        scores = best[j][:, None] + pairs[j][:, :, None]
        choices[j] = scores.argmax(axis=0)
        best[parent] += scores.max(axis=0)
    outcome, rows = best.argmax(axis=1), np.arange(unary.shape[2])
    for j, parent in tree.edges:
        outcome[j] = choices[j][outcome[parent], rows]
    return best[tree.parents < 0].max(axis=1).sum(axis=0), outcome.T
