"""The rounds of a hierarchy, laid out with a row for each time and date and a column a series."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from parimutuel.combining.rounds import Rounds, changes
from parimutuel.combining.totals.hierarchy import Hierarchy, place_series
from parimutuel.core.arrays import Floats, Integers, Moments, as_numbers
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
        found = values.take(rounds)
        found[rounds < 0] = np.nan
        return found


def lay_out(rounds: Rounds, hierarchy: Hierarchy) -> Iterator[Grid]:
    placed = place_series(hierarchy, rounds.keys)
    node = placed.node[rounds.series]
    named = np.flatnonzero(node >= 0)
    copies = [named]
    if placed.copy.any():
        copy = placed.copy[rounds.series[named]]
        copies = np.split(named[np.argsort(copy, kind="stable")], np.bincount(copy).cumsum()[:-1])
    for rows in copies:
        if rows.size:
            yield _grid(rounds, rows, node[rows], hierarchy.names)


def _grid(rounds: Rounds, rows: Integers, node: Integers, names: list[str]) -> Grid:
    date_rank, dates = pd.factorize(as_numbers(rounds.date)[rows], sort=True)
    time_rank = np.cumsum(changes(as_numbers(rounds.time)[rows]))
    row_of, different = pd.factorize(time_rank * len(dates) + date_rank, sort=True)
    if len(different) * len(names) > max(_CELLS_ALWAYS_ALLOWED, _MOST_CELLS_A_ROUND * len(rows)):
        raise InputError("the series seldom share their times, so they cannot be added up")
    cells = np.full((len(different), len(names)), -1)
    cells[row_of, node] = rows
    if np.count_nonzero(cells >= 0) < len(rows):
        name = names[node[np.argmax(cells[row_of, node] != rows)]]
        text = f"{name!r} has several forecasts for one time, so it is not clear which to add up"
        raise InputError(text, advice="tell them apart with {key} or {known_at}")
    some_round = cells.max(axis=1)
    return Grid(cells, rounds.time[some_round], rounds.date[some_round])
