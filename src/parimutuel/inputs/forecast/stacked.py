"""Robust statistics of many time series at once, which lie end to end in one array."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_toeplitz

from parimutuel.core.arrays import Floats, Integers, Moments

_MOST_GROWTH = 2  # Series that would grow by more on a calendar do not follow one.
_CLIP = 4.0  # In median sizes, which is 2.7 standard deviations of a normal variable.
_WILD = 20.0  # In median sizes. A value beyond it counts as a gap.
_HIGHEST_CORRELATION = 0.99  # Keeps Fisher's transform finite.
_RIDGE = 1.01  # Keeps an autoregression solvable when a series repeats exactly.


class Correlation(NamedTuple):
    """For each group of series, a correlation and its distance from 0 in standard errors."""

    size: Floats
    z: Floats


class Stack:
    """The layout of rows that are sorted by series and then by time. NaN is a gap."""

    def __init__(self, series: Integers, moment: Integers) -> None:
        """Both count from 0, and every series has a row."""
        self.series = series
        self.moment = moment
        self.lengths = np.bincount(series)
        self.starts = self.lengths.cumsum() - self.lengths
        self.step = np.arange(len(series)) - self.starts[series]

    def on_calendar(self, time: Moments) -> tuple["Stack", Integers] | None:
        """The layout with a row for each time that a series skips, and these rows' places in it.

        None if no time is skipped, or most are. The calendar's step is the usual one of `time`.
        """
        intervals = np.diff(np.unique(time)).astype(float)
        if not intervals.size:
            return None
        n_steps = np.rint(intervals / np.median(intervals)).clip(1, len(time))
        date = np.append(0, n_steps.astype(np.intp).cumsum())[self.moment]
        first_date = date[self.starts]
        lengths = date[self.starts + self.lengths - 1] - first_date + 1
        if not len(time) < lengths.sum() <= _MOST_GROWTH * len(time):
            return None
        offset = lengths.cumsum() - lengths - first_date  # From a series' dates to its rows.
        series = np.repeat(np.arange(len(lengths)), lengths)
        _, moment = np.unique(np.arange(len(series)) - offset[series], return_inverse=True)
        return Stack(series, moment), date + offset[self.series]

    def spread(self, values: Floats, places: Integers) -> Floats:
        """The values on these rows, and gaps on the others."""
        spread = np.full((len(self.series), *values.shape[1:]), np.nan)
        spread[places] = values
        return spread

    def earlier(self, values: Floats, lag: int | Integers, gap: float = np.nan) -> Floats:
        """For each row, the value `lag` rows back in its series, or `gap` if there is none."""
        if isinstance(lag, int):
            shifted = np.roll(values, lag, axis=0)
        else:
            shifted = values[np.maximum(np.arange(len(values)) - lag, 0)]
        shifted[self.step < lag] = gap
        return shifted

    def change(self, values: Floats, lag: int = 1) -> Floats:
        return values - self.earlier(values, lag)

    def total(self, values: Floats) -> Floats:
        """For each series, the sum of what is given."""
        return np.add.reduceat(np.where(np.isnan(values), 0.0, values), self.starts)

    def count(self, values: Floats) -> Floats:
        return np.add.reduceat(~np.isnan(values), self.starts, dtype=float)

    def median(self, values: Floats) -> Floats:
        """For each row, the median of its series."""
        ranked = values[np.lexsort((values, self.series))]
        count = self.count(values).astype(np.intp)
        low = ranked[self.starts + np.maximum(count - 1, 0) // 2]
        high = ranked[self.starts + count // 2]
        return (low / 2 + high / 2)[self.series]

    def median_at_each_time(self, values: Floats) -> Floats:
        """For each row, the median of all the series at its time."""
        order = np.argsort(self.moment, kind="stable")
        by_time = Stack(self.moment[order], self.series[order])
        return by_time.median(values[order])[np.argsort(order)]

    def usual_size(self, values: Floats) -> Floats:
        """For each row, the median size of its series' values, other than zeros."""
        return self.median(np.where(values == 0, np.nan, np.abs(values)))

    def standardised(self, values: Floats) -> Floats:
        """Clipped, then with mean 0 and variance 1 in each series; NaN where one is constant."""
        centred = values - self.median(values)
        scaled = centred / self.usual_size(centred)
        clipped = np.where(np.abs(scaled) > _WILD, np.nan, scaled.clip(-_CLIP, _CLIP))
        count = self.count(clipped)
        clipped -= (self.total(clipped) / count)[self.series]
        return clipped / np.sqrt(self.total(clipped**2) / count)[self.series]

    def without(self, values: Floats, other: Floats) -> Floats:
        """Standardised again, less the part that rises with `other` in the same series."""
        other = np.nan_to_num(other)
        slope = np.fmax(self.total(values * other) / self.total(other**2), 0)
        return self.standardised(values - slope[self.series] * other)

    def lagged_products(self, first: Floats, second: Floats, lags: range) -> Floats:
        """(series, lags): the sums of `first` times `second` as it was that many rows before."""
        first = np.nan_to_num(first)
        second = np.nan_to_num(second)
        sums = [np.add.reduceat(first * self.earlier(second, lag, 0), self.starts) for lag in lags]
        return np.column_stack(sums)

    def autoregression(self, values: Floats, order: int) -> Floats:
        """The Yule-Walker coefficients of standardised values, one set for all the series."""
        products = self.lagged_products(values, values, range(order + 1)).sum(axis=0)
        if not order or not products[0]:
            return np.zeros(0)
        return np.asarray(solve_toeplitz([_RIDGE * products[0], *products[1:-1]], products[1:]))

    def residuals(self, values: Floats, coefficients: Floats) -> Floats:
        """What an autoregression does not predict. An earlier gap counts as the mean, 0."""
        filled = np.nan_to_num(values)
        residuals = values.copy()
        for lag, coefficient in enumerate(coefficients, start=1):
            residuals -= coefficient * self.earlier(filled, lag, 0)
        return residuals

    def correlation(self, first: Floats, second: Floats, group: Integers) -> Correlation:
        """Of standardised values, pooled over each group. `group` has an entry for each series.

        Series that move together, and spells of large moves, count as fewer pairs than they have.
        """
        products = first * second
        squares = (first**2 + second**2) / 2
        n_pairs = np.bincount(group, self.count(products))
        size = np.bincount(group, self.total(products)) / np.bincount(group, self.total(squares))
        size = np.nan_to_num(size).clip(-_HIGHEST_CORRELATION, _HIGHEST_CORRELATION)

        row_group = group[self.series]
        influence = np.nan_to_num(products - size[row_group] * squares)
        n_moments = self.moment.max() + 1
        cells, cell_of = np.unique(row_group * n_moments + self.moment, return_inverse=True)
        variance = np.bincount(cells // n_moments, np.bincount(cell_of, influence) ** 2)
        inflation = np.fmax(variance / (n_pairs * (1 - size**2) ** 2), 1)
        return Correlation(size, z_score(size, n_pairs / inflation))


def stack_by_round(series: Integers, time: Moments) -> tuple[Integers, Stack]:
    """The last row of each series and time, in that order, and their layout."""
    _, moment = np.unique(time, return_inverse=True)
    place = series * (moment.max() + 1) + moment
    _, from_end = np.unique(place[::-1], return_index=True)
    rows = len(place) - 1 - from_end
    return rows, Stack(series[rows], moment[rows])


def z_score(correlation: Floats, n_pairs: Floats) -> Floats:
    """By Fisher's transform."""
    bounded = np.clip(correlation, -_HIGHEST_CORRELATION, _HIGHEST_CORRELATION)
    return np.asarray(np.arctanh(bounded) * np.sqrt(np.maximum(n_pairs - 3, 0)))
