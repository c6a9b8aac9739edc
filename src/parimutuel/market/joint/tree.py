"""Exact sums, maxima and samples of exp(Σ unary + Σ pair), when the pairs form a forest.

`unary` has shape (variables, values, rows). `pairs[j]` is indexed by j's value and its parent's.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from parimutuel.core.arrays import Floats, Integers, log

_TINY = 1e-300
_LOWEST = -1e300  # In place of -inf, which cannot be subtracted from itself.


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
        child_values = outcomes[:, children]
        parent_values = outcomes[:, self.parents[children]]
        return pairs[children, child_values, parent_values].sum(axis=1)

    def pair_counts(self, outcomes: Integers, weights: Floats, width: int) -> Floats:
        """The transpose of `pair_sums`."""
        n_variables = len(self.parents)
        children = np.flatnonzero(self.parents >= 0)
        child_values = outcomes[:, children]
        parent_values = outcomes[:, self.parents[children]]
        cells = (children * width + child_values) * width + parent_values
        counts = np.bincount(
            cells.ravel(), weights.repeat(len(children)), minlength=n_variables * width**2
        )
        return counts.reshape(n_variables, width, width).astype(float)


class Sums:
    """Belief propagation. Making one passes messages up; its methods pass them down."""

    def __init__(self, tree: Tree, unary: Floats, pairs: Floats) -> None:
        top = np.maximum(unary.max(axis=1, keepdims=True), _LOWEST)
        self._tree = tree
        self._factors = np.exp(pairs)
        self._below = np.exp(unary - top)  # Each value's weight, given the variable's descendants.
        self._messages = np.ones_like(unary)
        self.log_total = top.sum(axis=(0, 1))
        for j, parent in reversed(tree.edges):
            self._messages[j] = self._factors[j].T @ self._below[j]
            self._below[parent] *= self._messages[j]
            total = self._below[parent].sum(axis=0)
            self._below[parent] /= np.maximum(total, _TINY)
            self.log_total += log(total)
        is_root = tree.parents < 0
        totals = self._below[is_root].sum(axis=1, keepdims=True)
        self._below[is_root] /= np.maximum(totals, _TINY)
        self.log_total += log(totals).sum(axis=(0, 1))

    def marginals(self, weights: Floats) -> tuple[Floats, Floats]:
        """Times each row's weight: those of single variables, and of pairs summed over the rows."""
        singles = self._below * weights
        pairs = np.zeros_like(self._factors)
        for j, parent in self._tree.edges:
            above = singles[parent] / np.maximum(self._messages[j], _TINY)
            singles[j] = self._below[j] * (self._factors[j] @ above)
            pairs[j] = self._factors[j] * (self._below[j] @ above.T)
        return singles, pairs

    def sample(self, n: int, random: np.random.Generator) -> Integers:
        """Shape (rows, n, variables)."""
        n_variables, _, n_rows = self._below.shape
        drawn = np.empty((n_variables, n_rows, n), np.intp)
        for j in self._tree.order:
            parent = self._tree.parents[j]
            weights = self._below[j][:, :, None]
            if parent >= 0:
                weights = weights * self._factors[j][:, drawn[parent]]
            totals = weights.cumsum(axis=0)
            points = random.random((n_rows, n)) * totals[-1]
            drawn[j] = (points >= totals[:-1]).sum(axis=0)
        return drawn.transpose(1, 2, 0)


def maximum(tree: Tree, unary: Floats, pairs: Floats) -> tuple[Floats, Integers]:
    """Each row's best score, and the outcome that has it."""
    best = unary.copy()
    choices = np.empty(unary.shape, np.intp)  # A variable's best value, for each of its parent's.
    for j, parent in reversed(tree.edges):
        scores = best[j][:, None] + pairs[j][:, :, None]
        choices[j] = scores.argmax(axis=0)
        best[parent] += scores.max(axis=0)
    outcome = best.argmax(axis=1)
    rows = np.arange(unary.shape[2])
    for j, parent in tree.edges:
        outcome[j] = choices[j][outcome[parent], rows]
    best_score = best[tree.parents < 0].max(axis=1).sum(axis=0)
    return best_score, outcome.T
