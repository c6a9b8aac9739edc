"""Playing a table's series in parts, which go through its times in step.

Only the memory that is common to all series ties the parts together. So each part forecasts one
time's rounds from that memory, and learns the truths that come before the next time into a blank
one. Those lessons are then added up. A part holds no more open rounds than it must.
"""

from copy import copy
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Moments, positions_in
from parimutuel.experts.aggregator import Aggregator
from parimutuel.experts.learners import Buffers, Learners
from parimutuel.experts.loop import ACCOUNTS
from parimutuel.experts.options import make_learners
from parimutuel.experts.replay import assign_learners
from parimutuel.experts.rounds import State
from parimutuel.experts.schedule import make_schedule

_NO_SETTLEMENTS = np.empty((0, 2), np.intp)


class Clock(NamedTuple):
    """Of the whole table."""

    times: Moments  # The different ones.
    n_issued: Integers  # By the end of each.


class Common:
    """What all the parts have learned together. It is empty under most rules."""

    def __init__(self, aggregator: Aggregator, shape: tuple[int, ...], n_experts: int) -> None:
        self._learners = make_learners(aggregator, shape, None, None, n_experts)

    @property
    def state(self) -> State:
        return _common_state(self._learners)

    def add(self, lessons: list[State], n_issued: int) -> None:
        learners = self._learners
        if learners.has_common:
            total = State(*(np.sum(own, axis=0) for own in zip(*lessons, strict=True)))
            learners.rule.add_lessons(self.state, total, learners.problem.loss, n_issued)  # type: ignore[attr-defined]


class Player:
    """The rounds of some of the series, which are in time order and numbered from 0."""

    def __init__(
        self,
        aggregator: Aggregator,
        forecasts: Floats,
        y: Floats,
        time: Moments,
        series: Integers,
        known_at: Moments,
        clock: Clock,
    ) -> None:
        n_rounds, n_experts, *shape = forecasts.shape
        self._aggregator = aggregator
        self._learners = make_learners(aggregator, tuple(shape), None, None, n_experts)
        self._clock = clock
        self._starts = np.append(np.searchsorted(time, clock.times), n_rounds)
        schedule = make_schedule(~np.isnan(y), time, series, 0, known_at)
        keys = range(series.max() + 1)
        learner_of = assign_learners(self._learners, keys, series, schedule, pool=aggregator.pool)
        self._learners.trim()
        self._learner_of = learner_of.astype(np.int32)
        settled = schedule.settlements[:, 0]
        steps = np.maximum(
            *(positions_in(clock.times, own[settled], "right") for own in (time, known_at))
        )
        if self._learners.has_common:  # Their order within a date is then free, and this is quick.
            settled = settled[np.argsort(steps * n_rounds + settled)]
        self._settled = settled.astype(np.int32)
        # The truths that come after each time's forecasts, and before the next one's.
        self._due = np.searchsorted(steps, np.arange(len(clock.times) + 1), "right")
        self._open: dict[int, tuple[Buffers, int]] = {}  # Each time's, and its truths to come.
        self.forecasts = np.empty((n_rounds, self._learners.problem.width))
        self.wild_forecasts = np.zeros((n_rounds, n_experts), bool)
        self.wild_truths = np.zeros(n_rounds, bool)

    def rounds_at(self, step: int) -> slice:
        return slice(*self._starts[step : step + 2])

    def played(self, step: int, forecasts: Floats, y: Floats, common: State) -> tuple[Self, State]:
        """The player after the time at this step, and its lessons. Only its results are shared."""
        after = copy(self)
        after._learners = self._learners.copy()
        after._open = dict(self._open)
        memory = _common_state(after._learners)
        _fill(memory, common)
        after._issue(step, forecasts, y)
        _fill(memory, State(0.0, 0.0))
        after._settle(step)
        return after, State(memory.each.copy(), memory.totals.copy())

    def trained(self, common: State) -> Aggregator:
        """One that goes on from the last time, for these series."""
        aggregator = copy(self._aggregator)
        aggregator._learners = self._learners.copy()
        _fill(_common_state(aggregator._learners), common)
        return aggregator

    def _issue(self, step: int, forecasts: Floats, y: Floats) -> None:
        if not len(y):
            return
        learners = self._learners
        rows = self.rounds_at(step)
        advice = learners.problem.advice(forecasts, None)
        learner_of = self._learner_of[rows].astype(np.intp)
        buffers = learners.without_huge(learners.buffers(advice, y, learner_of, len(y)))
        learners.play(buffers, _NO_SETTLEMENTS, 0, len(y))
        self.forecasts[rows] = buffers.forecasts
        self.wild_forecasts[rows] = buffers.wild_forecasts
        if n_truths := int(np.count_nonzero(~np.isnan(y))):
            self._open[step] = buffers, n_truths

    def _settle(self, step: int) -> None:
        settled = self._settled[slice(*self._due[step : step + 2])]
        issued_at = np.searchsorted(self._starts, settled, "right") - 1
        ends = np.flatnonzero(np.diff(issued_at, prepend=-1, append=-1))
        # The loop dates a truth by the number of rounds that came before it.
        self._learners.n_issued = int(self._clock.n_issued[step])
        for start, stop in pairwise(ends.tolist()):
            then = int(issued_at[start])
            buffers, n_truths = self._open.pop(then)
            settlements = np.zeros((stop - start, 2), np.intp)
            settlements[:, 0] = settled[start:stop] - self._starts[then]
            self._learners.play(buffers, settlements, 0, 0)
            self.wild_truths[self.rounds_at(then)] = buffers.wild_truths
            if n_truths > len(settlements):
                self._open[then] = buffers, n_truths - len(settlements)


def _common_state(learners: Learners) -> State:
    """A view."""
    first = slice(int(learners.has_common))
    each, totals = learners.each[first, ACCOUNTS:], learners.totals[first, ACCOUNTS:]
    return State(each[0], totals[0]) if learners.has_common else State(each, totals)


def _fill(state: State, values: State) -> None:
    state.each[...] = values.each
    state.totals[...] = values.totals
