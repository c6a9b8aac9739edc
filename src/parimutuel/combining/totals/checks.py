"""Whether a hierarchy fits the series that it is to add up."""

import numpy as np

from parimutuel.combining.rounds import Rounds
from parimutuel.combining.totals.grid import lay_out
from parimutuel.combining.totals.hierarchy import Hierarchy, place_series
from parimutuel.core.averages import median_of_given
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError

_MOST_GAP = 0.05  # Between a total's truth and the sum of its leaves', on most dates.


def check_names(hierarchy: Hierarchy, keys: list[tuple[str, ...]]) -> list[str]:
    """Every leaf must be a series. Returns the totals that are not, which only group others."""
    is_series = np.zeros(len(hierarchy.names), bool)
    node = place_series(hierarchy, keys).node
    is_series[node[node >= 0]] = True
    absent = [name for name, found in zip(hierarchy.names, is_series, strict=True) if not found]
    n_absent_totals = int((~is_series[: len(hierarchy.totals)]).sum())
    known = f"the series are {listed(['/'.join(key) for key in keys], 4)}"
    if absent_leaves := absent[n_absent_totals:]:
        advice = "name each part as the table does" if keys[0] else "tell them apart with {key}"
        known = known if keys[0] else "there is only one series"
        raise InputError(f"no series is called {listed(absent_leaves, 4)}; {known}", advice=advice)
    if n_absent_totals == len(hierarchy.totals):
        text = f"none of the totals, such as {absent[0]!r}, has forecasts to be made to agree"
        raise InputError(f"{text}; {known}")
    return absent


def check_truths(rounds: Rounds, hierarchy: Hierarchy) -> None:
    """To force a sum that the truths do not keep would spoil every forecast in it."""
    n_totals = len(hierarchy.totals)
    for grid in lay_out(rounds, hierarchy):
        totals, leaves = np.split(grid.of(rounds.y), [n_totals], axis=1)
        sums = (hierarchy.summing @ leaves.T).T
        sizes = np.maximum((hierarchy.summing @ np.abs(leaves).T).T, np.abs(totals))
        gaps = np.abs(totals - sums) / np.where(sizes > 0, sizes, np.nan)
        for total in np.flatnonzero(median_of_given(gaps, axis=0) > _MOST_GAP)[:1]:
            row = np.argmax(gaps[:, total] > _MOST_GAP)
            raise InputError(
                f"the truths of {hierarchy.totals[total]!r} are not the sums of its parts': one is "
                f"{totals[row, total]:g}, where they add up to {sums[row, total]:g}",
                advice="list each total's parts in full, and none that overlap",
            )
