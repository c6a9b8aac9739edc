"""Losses as sums, from which a score follows. Those of different series add up."""

from typing import NamedTuple

import numpy as np

from parimutuel.combining.rounds import Calendar, Observed, Rounds, changes
from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.averages import sum_by
from parimutuel.targets.metric import Metric


class Sums(NamedTuple):
    """A method's and the combination's, on the rounds that both have. Each has an entry a group."""

    n: Floats
    size: Floats  # What the losses are divided by, which is usually their number.
    loss: Floats
    ours: Floats

    def plus(self, other: "Sums") -> "Sums":
        """Either may lack the last groups."""
        shorter, longer = sorted((np.array(self), np.array(other)), key=np.size)
        longer[:, : shorter.shape[1]] += shorter
        return Sums(*longer)

    def by(self, groups: Integers, n_groups: int) -> "Sums":
        return Sums(*(np.bincount(groups, own, n_groups).astype(float) for own in self))

    def total(self) -> "Sums":
        return Sums(*(own.sum(keepdims=True) for own in self))

    def scores(self, metric: Metric) -> tuple[Floats, Floats]:
        """The method's and the combination's; NaN for a group with nothing to divide by."""
        means = np.array([self.loss, self.ours]) / np.where(self.size > 0, self.size, np.nan)
        theirs, ours = means if metric.needs_series else from_losses(metric, means)
        return theirs, ours


def from_losses(metric: Metric, losses: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        if isinstance(metric.from_loss, np.ufunc):
            return np.asarray(metric.from_loss(losses))
        return np.asarray(np.vectorize(metric.from_loss, otypes=[float])(losses))


class Groups:
    """Rounds in groups. It is quick where neighbours are mostly in the same one."""

    def __init__(self, group_of: Integers, n_groups: int) -> None:
        self.group_of = group_of
        self.n_groups = n_groups
        self._starts = np.flatnonzero(changes(group_of))
        self._of_runs = group_of[self._starts]
        self.counts = np.bincount(group_of, minlength=n_groups).astype(float)

    def total(self, values: Floats | Mask) -> Floats:
        if 2 * len(self._starts) > len(values):
            return sum_by(self.group_of, values, self.n_groups)
        of_runs = np.add.reduceat(values, self._starts, dtype=float)
        return sum_by(self._of_runs, of_runs, self.n_groups)


class Scorer:
    """Scores other forecasts of these rounds beside the combination's."""

    def __init__(self, actuals: "Actuals", metric: Metric, combination: Floats) -> None:
        self._actuals = actuals
        self._metric = metric
        self._units: Floats | None = None
        self._sizes: Floats | None = None
        if metric.needs_series:
            self._units = actuals.naive_errors(metric)[actuals.series.group_of]
        elif metric.ratio:
            self._sizes = np.abs(actuals.y)
        self.ours = self.losses(combination)

    def losses(self, forecasts: Floats) -> Floats:
        losses = self._metric.losses(forecasts, self._actuals.y)
        return losses if self._units is None else losses / self._units

    def by_series(self, losses: Floats) -> Sums:
        return self._as_scores(self.plain_sums(losses, self._actuals.series))

    def by(self, losses: Floats, groups: Groups) -> Sums:
        """For groups that cut across the series."""
        if not self._metric.needs_series:
            return self.plain_sums(losses, groups)
        n_groups = groups.n_groups
        both = self._actuals.series.group_of * n_groups + groups.group_of
        pairs, pair_of = np.unique(both, return_inverse=True)
        of_pairs = self._as_scores(self.plain_sums(losses, Groups(pair_of, len(pairs))))
        return of_pairs.by(pairs % n_groups, n_groups)

    def plain_sums(self, losses: Floats, groups: Groups) -> Sums:
        """Of the rounds' own losses, even for a metric that averages the series' scores."""
        each = [self._sizes, losses, self.ours]
        n = groups.counts
        is_missing = np.isnan(losses + self.ours)
        if is_missing.any():
            each = [None if own is None else np.where(is_missing, 0, own) for own in each]
            n = n - groups.total(is_missing)
        return Sums(n, *(n if own is None else groups.total(own) for own in each))

    def _as_scores(self, of_series: Sums) -> Sums:
        """Where series' scores are averaged, each counts once, with its score for its loss."""
        if not self._metric.needs_series:
            return of_series
        n = of_series.n
        theirs, ours = from_losses(self._metric, np.array(of_series[2:]) / n.clip(1))
        return Sums(n, np.sign(n), theirs, ours)


class Actuals:
    """Some rounds' truths, with what every metric's scorer needs of them."""

    def __init__(self, rounds: Rounds) -> None:
        self._rounds = rounds
        self._pairs: dict[int, list[_Pairs]] = {}
        self.y = rounds.y
        self.series = Groups(rounds.series, len(rounds.keys))

    def naive_errors(self, metric: Metric) -> Floats:
        """Each series' mean error from repeating the truth of a season before; NaN if it has none.

        It is that of the history before the series' first round, or failing that, of its rounds.
        """
        assert metric.ratio is not None
        rounds = self._rounds
        season = metric.ratio.season or 1
        if season not in self._pairs:
            sources = [rounds.history, Observed(rounds.series, rounds.date, rounds.y)]
            self._pairs[season] = [_pair(own, season, len(rounds.keys)) for own in sources if own]
        errors = np.full(len(rounds.keys), np.nan)
        for series, earlier, later in self._pairs[season]:
            means = series.total(metric.ratio.errors(earlier, later)) / series.counts.clip(1)
            errors = np.where(np.isnan(errors) & (means > 0), means, errors)
        return errors


class _Pairs(NamedTuple):
    """Truths of one series that are a season apart."""

    series: Groups
    earlier: Floats
    later: Floats


def _pair(observed: Observed, season: int, n_series: int) -> _Pairs:
    series, dates, y = observed
    calendar = Calendar.of(series, dates)
    places = series * (calendar.ranks.max(initial=0) + season + 1) + calendar.ranks
    known = np.flatnonzero(~np.isnan(y))
    rows = known[np.argsort(places[known], kind="stable")]
    rows = rows[changes(places[rows])]
    before = rows[np.searchsorted(places[rows], places[rows] - season)]
    has_pair = places[before] == places[rows] - season
    has_pair &= calendar.n_breaks[before] == calendar.n_breaks[rows]
    return _Pairs(Groups(series[rows[has_pair]], n_series), y[before[has_pair]], y[rows[has_pair]])
