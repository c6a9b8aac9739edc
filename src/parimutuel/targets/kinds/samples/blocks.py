"""Which rows of a round the market's trajectories run over, and whose they may be.

A block is some rows that are drawn together. Only a model that answers all of them has a whole
trajectory to give, so a block leaves out the rows that would cost it too many models.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask

_MOST_PATTERNS = 8  # The weightiest are tried, and what each two of them share.
_DIGITS = 6  # Weights are compared to so many, so that errors of rounding decide nothing.


class Block(NamedTuple):
    rows: Integers  # In the order of their ids.
    shares: Floats  # Each model's. They sum to 1.


class _Rows(NamedTuple):
    """Some of a round's rows, in the order of their ids."""

    positions: Integers
    cells: Integers  # (rows, id columns)
    groups: Floats  # (rows, models): each model's own, and NaN where it has no sound answer.
    weights: Floats  # (rows, models)

    def take(self, is_kept: Mask) -> "_Rows":
        return _Rows(*(part[is_kept] for part in self))  # type: ignore[arg-type]


def find_blocks(
    cells: Integers, compound: Mask | None, groups: Floats, weights: Floats
) -> Iterator[Block]:
    """`compound` is as in `Tasks`. `weights` has NaN for an answer that is absent or wild."""
    is_sound = ~np.isnan(weights)
    # A row counts by the square of its answers. Else one model would be the whole market, just by
    # answering a few rows that no other does.
    votes = np.nan_to_num(weights) * is_sound.sum(axis=1, keepdims=True) ** 2
    order = np.lexsort(cells.T)
    order = order[is_sound[order].any(axis=1)]
    rows = _Rows(order, cells[order], np.where(is_sound, groups, np.nan)[order], votes[order])
    finest = np.ones(cells.shape[1], bool) if compound is None else compound
    while len(rows.positions):
        blocks = _widest_blocks(rows, finest)
        yield from blocks
        if compound is not None:  # A hub wants every sample to run over the same tasks.
            return
        drawn = np.concatenate([block.rows for block in blocks])
        rows = rows.take(~np.isin(rows.positions, drawn))


def _widest_blocks(rows: _Rows, finest: Mask) -> list[Block]:
    """Wider than they must be, if models that have most of the weight join their rows so."""
    own_columns = {tuple(finest & _fixed_columns(rows.cells, own)) for own in rows.groups.T}
    for columns in sorted(own_columns - {tuple(finest)}, key=lambda own: (sum(own), own)):
        layout = _Layout(rows, np.array(columns), finest)
        if round(layout.joined_weight() / rows.weights.sum(), _DIGITS) > 0.5:
            return layout.blocks()
    return _Layout(rows, finest, finest).blocks()


class _Layout:
    """Blocks of the rows that agree in `columns`, all with one pattern of the other cells."""

    def __init__(self, rows: _Rows, columns: Mask, finest: Mask) -> None:
        self._rows = rows
        self._block = _number(rows.cells[:, columns])
        self._finest = _number(rows.cells[:, finest])
        self._slot = _number(rows.cells[:, ~_fixed_columns(rows.cells, self._block)])
        self._pattern = max(self._patterns(), key=self._weight_kept)

    def blocks(self) -> list[Block]:
        covers = self._covers(self._pattern, self._finest)
        totals = self._block_weights(self._pattern) * covers
        # Those that remain may have had no weight beside those that are left out.
        totals = np.where(totals.any(axis=1, keepdims=True), totals, covers)
        is_covered = np.asarray(covers.any(axis=1))
        kept = np.flatnonzero(self._pattern[self._slot] & is_covered[self._block])
        if not kept.size:
            return []
        kept = kept[np.argsort(self._block[kept], kind="stable")]
        blocks, starts = np.unique(self._block[kept], return_index=True)
        return [
            Block(self._rows.positions[own], totals[block] / totals[block].sum())
            for block, own in zip(blocks, np.split(kept, starts[1:]), strict=True)
        ]

    def joined_weight(self) -> float:
        """That of the models whose own trajectories run over a whole block."""
        covers = self._covers(self._pattern, self._block)
        return float((self._block_weights(self._pattern) * covers).sum())

    def _weight_kept(self, pattern: Mask) -> float:
        kept = self._block_weights(pattern) * self._covers(pattern, self._finest)
        return float(round(kept.sum() / self._rows.weights.sum(), _DIGITS))

    def _patterns(self) -> list[Mask]:
        """Sets of slots that models answer in a block."""
        is_sound = ~np.isnan(self._rows.groups)
        n_slots = self._slot.max() + 1
        # Sums of these tell one set from another.
        marks = np.random.PCG64(0).random_raw(n_slots)
        keys = self._by_block(marks[self._slot, None] * is_sound)
        distinct, first, place = np.unique(keys.ravel(), return_index=True, return_inverse=True)
        totals = np.bincount(place, self._by_block(self._rows.weights).ravel())
        weightiest = np.argsort(-(totals / totals.sum()).round(_DIGITS), kind="stable")

        patterns = []
        for found in weightiest[distinct[weightiest] != 0][:_MOST_PATTERNS]:
            block, model = np.unravel_index(first[found], keys.shape)
            slots = self._slot[(self._block == block) & is_sound[:, model]]
            patterns.append(np.isin(np.arange(n_slots), slots))
        shared = [one & other for one, other in combinations(patterns, 2)]
        return patterns + [pattern for pattern in shared if pattern.any()]

    def _covers(self, pattern: Mask, unit_of_row: Integers) -> Mask:
        """(blocks, models): who answers all the pattern, and joins the rows of each unit."""
        rows = np.flatnonzero(pattern[self._slot])
        groups = self._rows.groups
        is_joined = np.zeros(groups.shape, np.intp)
        is_joined[rows] = groups[rows] == groups[rows][_first_of(unit_of_row[rows])]
        return np.asarray(self._by_block(is_joined) == pattern.sum())

    def _block_weights(self, pattern: Mask) -> Floats:
        return self._by_block(self._rows.weights * pattern[self._slot, None])

    def _by_block(self, values: np.ndarray) -> np.ndarray:
        totals = np.zeros((self._block.max() + 1, values.shape[1]), values.dtype)
        np.add.at(totals, self._block, values)
        return totals


def _fixed_columns(cells: Integers, groups: np.ndarray) -> Mask:
    """Those that have one cell in each group. A row whose group is NaN does not count."""
    is_counted = ~np.isnan(groups)
    cells = cells[is_counted]
    return np.asarray((cells == cells[_first_of(groups[is_counted])]).all(axis=0))


def _first_of(groups: np.ndarray) -> Integers:
    """For each row, the first of its group."""
    _, first_rows, place = np.unique(groups, return_index=True, return_inverse=True)
    return first_rows[place]


def _number(cells: Integers) -> Integers:
    """Each row's position among the different rows."""
    numbers = np.zeros(len(cells), np.intp)
    for column in cells.T:
        numbers = np.unique(numbers * (column.max() + 1) + column, return_inverse=True)[1]
    return numbers
