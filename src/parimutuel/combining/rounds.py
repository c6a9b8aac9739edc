"""Forecasts in time order, with what is known of when their truths come."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parimutuel.combining.vintages import Vintages
from parimutuel.core.arrays import Floats, Integers, Mask, Moments, as_numbers
from parimutuel.experts.schedule import make_schedule
from parimutuel.targets.screen import Wild
from parimutuel.targets.target import Target
from parimutuel.targets.tasks import Tasks

# The fields that have an entry for each round, unless they are None.
_BY_ROUND = ("forecasts", "y", "time", "series", "known_at", "dates", "is_future")
_LONGEST_STEP = 4.5  # In usual steps.


class Observed(NamedTuple):
    """Truths, with or without a forecast."""

    series: Integers
    dates: Moments
    y: Floats


@dataclass(frozen=True)
class Rounds:
    """Forecasts in time order."""

    target: Target
    forecasts: Floats  # (rounds, experts, *target.shape)
    y: Floats
    time: Moments
    series: Integers  # Positions in `keys`.
    known_at: Moments | None
    experts: list[str]
    keys: list[tuple[str, ...]]
    key_names: list[str] = field(default_factory=list)
    benchmarks: dict[str, Floats] = field(default_factory=dict)  # Scored, and not used.
    undesignated: dict[str, Floats] = field(default_factory=dict)  # Also ranked with the experts.
    vintages: Vintages | None = None  # What is learned from, if `y` is only for scoring.
    delay: int = 0
    noun: str = "round"  # What a summary calls one. A hub's round is many of these, its tasks.
    tasks: Tasks | None = None  # For a kind that joins rows.
    dates: Moments | None = None  # What each round is about, if its time does not say.
    is_future: Mask | None = None  # These rounds share the last time, which follows every truth.
    history: Observed | None = None  # From before each series' first round.

    @property
    def date(self) -> Moments:
        return self.time if self.dates is None else self.dates

    def marginal(self) -> "Rounds":
        """With what the experts say of each row alone."""
        target = self.target
        if not target.is_joint:
            return self
        return replace(self, target=target.marginal, forecasts=target.marginals(self.forecasts))

    def without(self, wild: Wild) -> "Rounds":
        forecasts = self.forecasts
        if wild.predictions.any():
            forecasts = forecasts.copy()
            forecasts[wild.predictions] = np.nan
        y = np.where(wild.truths, np.nan, self.y) if wild.truths.any() else self.y
        return replace(self, forecasts=forecasts, y=y)

    def latest_of(self, chosen: Mask) -> Integers:
        """The last of the chosen rounds in each series, or -1 if it has none."""
        rows = np.flatnonzero(chosen)
        latest = np.full(len(self.keys), -1)
        np.maximum.at(latest, self.series[rows], rows)
        return latest

    def without_experts(self) -> "Rounds":
        """Much smaller, for a step that needs only the series, the times and the truths."""
        return replace(self, forecasts=self.forecasts[:, :0].copy(), experts=[], benchmarks={})

    def take(self, rows: Integers) -> "Rounds":
        """A hub's vintages and tasks are left as they are, so its rounds are then only to show."""
        arrays = {name: getattr(self, name) for name in _BY_ROUND}
        taken: Any = {name: own.take(rows, 0) for name, own in arrays.items() if own is not None}
        benchmarks = {name: own[rows] for name, own in self.benchmarks.items()}
        return replace(self, benchmarks=benchmarks, **taken)

    def of_series(self, wanted: Integers, rows: Integers) -> "Rounds":
        """These series, which are in rising order and have those rows, numbered afresh."""
        numbers = np.full(len(self.keys), -1)
        numbers[wanted] = np.arange(len(wanted))
        taken = self.take(rows)
        history = self.history
        if history is not None:
            series = numbers[history.series]
            is_kept = series >= 0
            history = Observed(series[is_kept], history.dates[is_kept], history.y[is_kept])
        keys = [self.keys[number] for number in wanted.tolist()]
        return replace(taken, series=numbers[taken.series], keys=keys, history=history)

    def settlements(self, y: Floats) -> Integers:
        """Each round that has one of these truths, and how many are issued before it is known."""
        return self._closings[~np.isnan(y[self._closings[:, 0]])]

    @cached_property
    def _closings(self) -> Integers:
        none_known = np.zeros(len(self.y), bool)
        return make_schedule(none_known, self.time, self.series, self.delay, self.known_at).closings

    def known_from(self, y: Floats) -> Integers:
        """For each round, the first that may use its truth."""
        settled, n_issued_first = self.settlements(y).T
        known_from = np.full(len(y), len(y))
        known_from[settled] = n_issued_first
        return known_from

    def latest_known(self, y: Floats) -> Integers:
        """For each round, the latest of its series whose truth it could use, or else -1."""
        settled, due = self.settlements(y).T
        series = self.series
        base = len(y) + 1  # Each series gets its own stretch of the number line.
        arrivals = series[settled] * base + due
        order = np.argsort(arrivals, kind="stable")
        latest = np.append(-1, np.maximum.accumulate((series[settled] * base + settled)[order]))
        found = latest[np.searchsorted(arrivals[order], series * base + np.arange(len(y)), "right")]
        return np.where(found // base == series, found % base, -1)

    def with_known_at(self, last_time: Any) -> "Rounds":
        """The same timing, stated for each round. A delay that outlasts its series ends then."""
        if self.known_at is not None:
            return self
        delays = np.full(len(self.keys), min(self.delay, len(self.y)))
        return replace(self, known_at=delayed(self.time, self.series, delays, last_time), delay=0)

    @cached_property
    def horizons(self) -> Integers:
        """Where a series has several rounds at one time, the order of their dates, from 0."""
        steps = np.zeros(len(self.y), np.intp)
        if self.dates is None:
            return steps
        time, dates = as_numbers(self.time), as_numbers(self.dates)
        order = np.lexsort((dates, self.series, time))
        is_first = changes(time[order]) | changes(self.series[order])
        count = np.cumsum(changes(dates[order]))
        steps[order] = count - np.maximum.accumulate(np.where(is_first, count, 0))
        return steps


def joined(parts: Sequence[Rounds], places: Sequence[Integers]) -> tuple[Rounds, Integers]:
    """Rounds of different series as one; and for each, its position among the parts' in turn.

    `places` gives each part's series their order. No history is kept.
    """
    all_places = np.concatenate(places)
    numbers = np.argsort(np.argsort(all_places))
    firsts = np.cumsum([0, *map(len, places)])
    renumbered = [numbers[first + own.series] for own, first in zip(parts, firsts, strict=False)]
    first = parts[0]
    arrays: Any = {
        name: np.concatenate([getattr(own, name) for own in parts])
        for name in _BY_ROUND
        if getattr(first, name) is not None
    }
    arrays["series"] = np.concatenate(renumbered)
    keys = [key for own in parts for key in own.keys]
    whole = replace(
        first,
        keys=[keys[position] for position in np.argsort(all_places).tolist()],
        benchmarks={
            name: np.concatenate([own.benchmarks[name] for own in parts])
            for name in first.benchmarks
        },
        history=None,
        **arrays,
    )
    order = np.lexsort((whole.series, whole.time))
    return whole.take(order), order


def delayed(time: Moments, series: Integers, delays: Integers, last_time: Any) -> Moments:
    """For each round, the time of its series that many times on, or else the last time."""
    moments, moment_of = np.unique(time, return_inverse=True)
    places, place_of = np.unique(series * len(moments) + moment_of, return_inverse=True)
    later = place_of + delays[series]
    later_series, later_moment = np.divmod(places.take(later, mode="clip"), len(moments))
    is_within_series = (later < len(places)) & (later_series == series)
    return np.where(is_within_series, moments[later_moment], last_time)


def changes(values: Moments) -> Mask:
    """Where a run of equal values begins."""
    is_new = np.ones(len(values), bool)
    is_new[1:] = values[1:] != values[:-1]
    return is_new


class Calendar(NamedTuple):
    """Each series' own, from its rounds' dates. Each array has an entry for each round."""

    ranks: Integers  # Among the different dates of its series, from 0.
    usual_step: Floats  # From one of those to the next; NaN if there is only one.
    n_breaks: Integers  # Before it, in the same series. A weekend or a holiday is no break.

    @classmethod
    def of(cls, series: Integers, dates: Moments) -> "Calendar":
        numbers = as_numbers(dates)
        order = np.lexsort((numbers, series))
        series, numbers = series[order], numbers[order]
        is_first = changes(series)
        is_next = changes(numbers) & ~is_first
        steps = np.diff(numbers, prepend=numbers[:1])
        medians = pd.Series(steps[is_next]).groupby(series[is_next]).median()
        usual = np.asarray(medians.reindex(range(series.max(initial=0) + 1)), float)[series]

        def count(is_counted: Mask) -> Integers:
            total = np.cumsum(is_counted)
            return np.asarray(total - np.maximum.accumulate(np.where(is_first, total, 0)))

        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        is_break = is_next & (steps > _LONGEST_STEP * usual)
        return cls(count(is_next)[back], usual[back], count(is_break)[back])
