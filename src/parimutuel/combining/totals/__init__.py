"""Making forecasts add up: each total's becomes the sum of its parts'."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from parimutuel.combining.rounds import Rounds, changes
from parimutuel.combining.totals.grid import Grid, lay_out
from parimutuel.combining.totals.hierarchy import Hierarchy
from parimutuel.combining.totals.projection import Covariance, estimate_covariance, project
from parimutuel.combining.totals.stopped import find_dropped, find_idle
from parimutuel.combining.totals.summing import points_of
from parimutuel.combining.vintages import Stage
from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.averages import mean_of_given, middle_quantile
from parimutuel.core.errors import InputError
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target

_DISCOUNT = 0.85  # Of an error, for each later date.
_MOST_ERRORS = 100  # The latest.
_MOST_DATES = 25  # An error from before so many counts for under 2%.
_MOST_DENSE = 200  # Series. For so few, sparse matrices cost more than they save.
_UNKNOWN = 1e3  # The variance of a leaf that has no forecast, over the largest of the others.


class AddedUp(NamedTuple):
    forecasts: Floats
    is_open: Mask  # The totals that include a leaf with no forecast, and so exceed the rest's sum.


def check_adds_up(target: Target, metric: Metric) -> None:
    """Only numbers add up, and of quantiles only the median can be made to."""
    levels = target.levels or []
    has_median = bool(levels) and levels[0] <= 0.5 <= levels[-1]
    is_central = has_median if target.shape else metric.fitted_aim.level in {None, 0.5}
    if target.is_bounded or target.is_joint or not is_central:
        text = "only numbers, and quantiles that span the median, can be made to add up"
        raise InputError(text, advice="see {totals}")


def add_up(rounds: Rounds, forecasts: Floats, hierarchy: Hierarchy, plan: list[Stage]) -> AddedUp:
    """Each stage's rounds are adjusted by the errors that were known before them.

    Quantiles move with their median.
    """
    levels = rounds.target.levels
    points = points_of(forecasts, rounds.target)
    adjusted = points.copy()
    is_open = np.zeros(len(points), bool)
    is_amount = np.ones(len(points), bool)
    summing = hierarchy.summing
    if len(hierarchy.names) <= _MOST_DENSE:
        summing = summing.toarray()
    grids = list(lay_out(rounds, hierarchy))
    for start, stop, y in plan:
        known_from = rounds.known_from(y)
        is_amount[start:stop] = _never_negative(rounds.series, y, known_from)[start:stop]
        record = _Record(points, y, known_from, is_amount)
        for grid in grids:
            for rows in _times_within(grid, start, stop):
                cells = grid.rounds[rows]
                sums, has_unknown = _add_up_one_time(grid, rows, summing, record)
                is_forecast = ~np.isnan(grid.of(points, rows))
                adjusted[cells[is_forecast]] = sums[is_forecast]
                is_open[cells[is_forecast]] = has_unknown[is_forecast]
    if levels:
        adjusted = _moved(forecasts, levels, points, adjusted, is_amount)
    return AddedUp(adjusted, is_open)


class _Record(NamedTuple):
    """For each round."""

    points: Floats
    y: Floats
    known_from: Integers
    is_amount: Mask  # Whether its series had never had a negative truth.


def _never_negative(series: Integers, y: Floats, known_from: Integers) -> Mask:
    first_negative = np.full(series.max() + 1, len(y))
    np.minimum.at(first_negative, series[y < 0], known_from[y < 0])
    return np.asarray(np.arange(len(y)) < first_negative[series])


def _times_within(grid: Grid, start: int, stop: int) -> list[slice]:
    """The rows of each time whose rounds are among these."""
    firsts = np.flatnonzero(changes(grid.time))
    ends = np.append(firsts[1:], len(grid.time))
    some_round = grid.rounds[firsts].max(axis=1)
    is_within = (start <= some_round) & (some_round < stop)
    return list(map(slice, firsts[is_within], ends[is_within]))


def _add_up_one_time(
    grid: Grid, rows: slice, summing: sparse.csr_array | Floats, record: _Record
) -> tuple[Floats, Mask]:
    n_totals = summing.shape[0]
    forecasts = grid.of(record.points, rows)
    unit = np.fmax.reduce(np.abs(forecasts), axis=None)  # Squares could overflow.
    if not unit > 0:
        return forecasts, np.zeros(forecasts.shape, bool)
    past, is_known = _known_rows(grid, rows, record.known_from)
    truths = np.where(is_known, grid.of(record.y, past), np.nan)
    earlier = grid.of(record.points, past)
    dates_ago = changes(grid.date[past][::-1]).astype(np.intp).cumsum()[::-1]
    covariance = estimate_covariance(
        errors=(truths - earlier) / unit,
        weights=_DISCOUNT ** dates_ago.astype(float),
        levels=np.nan_to_num(mean_of_given(np.abs(forecasts), axis=0)) / unit,
        n_leaves=np.append(summing.sum(axis=1), np.ones(summing.shape[1])),
    )

    is_missing = np.isnan(forecasts)
    is_unknown = is_missing & (grid.rounds[rows] >= 0)
    of_leaves = np.s_[:, n_totals:]
    if is_missing[of_leaves].any():
        is_idle = find_idle(summing, forecasts[0], truths, dates_ago)
        is_unknown[of_leaves] |= is_missing[of_leaves] & ~is_idle
    given = forecasts.copy()
    is_dropped = find_dropped(forecasts[of_leaves], earlier[of_leaves], truths[of_leaves])
    given[of_leaves][is_dropped] = np.nan
    leaves = np.empty((len(forecasts), summing.shape[1]))
    for alike in _alike(np.hstack([np.isnan(given), is_unknown])):
        first = alike[0]
        leaves[alike] = unit * _project_given(
            given[alike] / unit, summing, covariance, is_unknown[first, n_totals:]
        )

    may_be_negative = (forecasts < 0) | ~record.is_amount[grid.rounds[rows]]
    leaves = np.where(may_be_negative[:, n_totals:], leaves, np.maximum(leaves, 0))
    has_unknown = np.zeros(forecasts.shape, bool)
    has_unknown[:, :n_totals] = (summing @ is_unknown[:, n_totals:].T).T > 0
    return np.hstack([(summing @ leaves.T).T, leaves]), has_unknown


def _known_rows(grid: Grid, rows: slice, known_from: Integers) -> tuple[Integers, Mask]:
    """The latest earlier rows that have a truth by now, in order of date; and which cells have."""
    now = grid.rounds[rows.start].max()
    # Of many overlapping forecasts, the latest are mostly still open.
    n_searched = 2 * _MOST_ERRORS + (rows.stop - rows.start) ** 2
    earlier = np.arange(max(rows.start - n_searched, 0), rows.start)
    cells = grid.rounds[earlier]
    is_known = (cells >= 0) & (known_from[cells] <= now)
    found = np.flatnonzero(is_known.any(axis=1))
    found = found[np.argsort(grid.date[earlier[found]], kind="stable")][-_MOST_ERRORS:]
    found = found[changes(grid.date[earlier[found]][::-1]).cumsum()[::-1] <= _MOST_DATES]
    return earlier[found], is_known[found]


def _alike(patterns: Mask) -> list[list[int]]:
    """The rows that are equal."""
    groups: dict[bytes, list[int]] = {}
    for row, pattern in enumerate(patterns):
        groups.setdefault(pattern.tobytes(), []).append(row)
    return list(groups.values())


def _project_given(
    forecasts: Floats, summing: sparse.csr_array | Floats, covariance: Covariance, is_unknown: Mask
) -> Floats:
    """For rows with the same gaps. A total with no forecast has no say; an idle leaf stays 0."""
    n_totals = summing.shape[0]
    is_given = ~np.isnan(forecasts[0])
    own = np.where(is_given, covariance.own, 0)
    own[n_totals:][is_unknown] = _UNKNOWN * own.max()
    totals = np.flatnonzero(is_given[:n_totals])
    if not totals.size:
        return np.nan_to_num(forecasts[:, n_totals:])
    kept = np.append(totals, np.arange(n_totals, len(is_given)))
    covariance = Covariance(own[kept], (covariance.shared * is_given)[:, kept])
    return project(np.nan_to_num(forecasts[:, kept]), summing[totals], covariance)


def _moved(
    quantiles: Floats, levels: list[float], old: Floats, new: Floats, is_amount: Mask
) -> Floats:
    """With their median moved from `old` to `new`.

    Where none is negative, those below the median scale with it, so that a 0 stays 0.
    """
    moved = quantiles + (new - old)[:, None]
    rows = np.flatnonzero(is_amount & (quantiles[:, 0] >= 0) & (new >= 0) & (new != old))
    ratios = np.divide(new[rows], old[rows], out=np.zeros(len(rows)), where=old[rows] > 0)
    n_below = int(np.searchsorted(levels, 0.5))
    moved[rows, :n_below] = quantiles[rows, :n_below] * ratios[:, None]
    if levels[n_below] > 0.5:  # The next level makes up for it, since the median lies between.
        share = (0.5 - levels[n_below - 1]) / (levels[n_below] - levels[n_below - 1])
        shortfall = (new - middle_quantile(moved, levels)) / share
        moved[rows, n_below:] += shortfall[rows, None]
    return moved
