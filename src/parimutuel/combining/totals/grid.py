"""The rounds of a hierarchy, laid out with a row for each time and date and a column a series."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parimutuel.combining.rounds import Rounds, changes
from parimutuel.combining.totals.hierarchy import Hierarchy, place_series
from parimutuel.core.arrays import Floats, Integers, Moments
from parimutuel.core.errors import InputError

_CELLS_ALWAYS_ALLOWED = 10**6
_MOST_CELLS_A_ROUND = 20


class Grid(NamedTuple):
    """For one copy of the hierarchy. Its rows are in time order."""

    rounds: Integers  # (rows, series), with -1 where a series has no round.
    time: Moments
    date: Moments

    def of(self, values: Floats, rows: Integers | slice = slice(None)) -> Floats:
        """With NaN where there is no round."""
        rounds = self.rounds[rows]
        return np.where(rounds >= 0, values[rounds], np.nan)


def lay_out(rounds: Rounds, hierarchy: Hierarchy) -> Iterator[Grid]:
    placed = place_series(hierarchy, rounds.keys)
    node, copy = (own[rounds.series] for own in placed)
    named = np.flatnonzero(node >= 0)
    named = named[np.argsort(copy[named], kind="stable")]
    for rows in np.split(named, np.flatnonzero(changes(copy[named]))[1:]):
        if rows.size:
            yield _grid(rounds, rows, node[rows], hierarchy.names)


def _grid(rounds: Rounds, rows: Integers, node: Integers, names: list[str]) -> Grid:
    dates = np.unique(rounds.date[rows])
    time_rank = np.cumsum(changes(rounds.time[rows])) - 1
    pairs = time_rank * len(dates) + np.searchsorted(dates, rounds.date[rows])
    different = np.unique(pairs)
    if len(different) * len(names) > max(_CELLS_ALWAYS_ALLOWED, _MOST_CELLS_A_ROUND * len(rows)):
        raise InputError("the series seldom share their times, so they cannot be added up")
    row_of = np.searchsorted(different, pairs)
    cells = np.full((len(different), len(names)), -1)
    cells[row_of, node] = rows
    is_hidden = cells[row_of, node] != rows
    if is_hidden.any():
        name = names[node[is_hidden.argmax()]]
        text = f"{name!r} has several forecasts for one time, so it is not clear which to add up"
        raise InputError(text, advice="tell them apart with {key} or {known_at}")
    some_round = cells.max(axis=1)
    return Grid(cells, rounds.time[some_round], rounds.date[some_round])
