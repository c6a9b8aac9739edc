"""The state behind an aggregator: its experts, and a learner for each series."""

import math
from collections.abc import Hashable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.errors import ConvergenceError
from parimutuel.core.old_pickles import upgrade_learners
from parimutuel.experts.accounts import Accounts, add_bounds
from parimutuel.experts.loop import (
    ACCOUNTS,
    LATE,
    N_ASLEEP,
    NO_FORECAST,
    REGRET,
    SETTLED,
    SLEPT,
    play,
)
from parimutuel.experts.problem import Problem
from parimutuel.experts.rounds import State
from parimutuel.experts.rules import Rule

_SAVED = ("names", "each", "totals", "n_learners", "n_issued")
# Settlements for a single round: none, straight after its forecast, or with no new forecast.
_NEVER, _AT_ONCE, _LATER = np.empty((0, 2), np.intp), np.array([[0, 1]]), np.array([[0, 0]])


class _HugeError(Exception):
    """The loop met a number that `Learners.without_huge` would have taken out."""


class Buffers(NamedTuple):
    """The arrays that `loop.play` works on."""

    advice: Floats
    y: Floats
    learner_of: Integers
    open_rows: Floats
    open_values: Floats
    scratch: Floats
    forecasts: Floats
    weights: Floats
    wild_forecasts: Mask
    wild_truths: Mask


class OpenRound(NamedTuple):
    """A round that awaits its truth: its entries of `loop.play`'s `open_rows` and `open_values`."""

    learner: int
    rows: Floats
    values: Floats


class Learners:
    """`each` and `totals` stack the learners' states, with room for more.

    A series has one learner, or a pool of them so that none forecasts while it awaits a truth.
    Under a rule that learns across series, the first state is no series' but common to them all.
    """

    def __init__(
        self, rule: Rule, problem: Problem, names: list[Any] | None, n_experts: int
    ) -> None:
        self.rule, self.problem, self.names, self.n_experts = rule, problem, names, n_experts
        self._sizes = rule.sizes(n_experts, problem.width)
        self._shape = (problem.width, problem.n_levels) if problem.width > 1 else ()
        self.n_learners, self.n_issued = int(self._sizes.common), 0
        self.each = np.zeros((self.n_learners + 1, ACCOUNTS + self._sizes.rows, n_experts))
        self.totals = np.zeros((self.n_learners + 1, ACCOUNTS + self._sizes.totals))
        self.by_series: dict[Hashable, list[int]] = {}
        self.busy: set[int] = set()
        self._spare: list[Buffers] = []  # One set for each thread that is predicting.
        self._loop: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_spare": [], "_loop": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """joblib may hand over read-only arrays."""
        arrays = {name: np.array(state[name]) for name in ("each", "totals")}
        vars(self).update(upgrade_learners(state), **arrays, rule=deepcopy(state["rule"]))

    @property
    def n_settled(self) -> int:
        return int(self.totals[:, SETTLED].sum())

    @property
    def has_common(self) -> bool:
        return self._sizes.common

    def trim(self) -> None:
        """Give up the room for more, but for the next new learner."""
        self.each = self.each[: self.n_learners + 1].copy()
        self.totals = self.totals[: self.n_learners + 1].copy()

    def copy(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _spare=[])
        other.each, other.totals, other.busy = self.each.copy(), self.totals.copy(), set(self.busy)
        other.by_series = {series: list(pool) for series, pool in self.by_series.items()}
        return other

    def joined_by(self, names: Sequence[Any]) -> Self:
        """A copy, in which these experts have slept until now."""
        other = self.copy()
        other.names, other.n_experts = [*(self.names or []), *names], self.n_experts + len(names)
        other.each = np.pad(self.each, [(0, 0), (0, 0), (0, len(names))])
        other.each[:, SLEPT, self.n_experts :] = self.totals[:, [SETTLED]]
        return other

    def free_learner(self, series: Hashable) -> int:
        """One of the series' that awaits no truth, or else the next new one."""
        for learner in self.by_series.get(series, ()):
            if learner not in self.busy:
                return learner
        return self.n_learners

    def enrol(self, series: Hashable, learner: int) -> None:
        """Keep a learner that `free_learner` gave, and see that there is room for the next."""
        if learner == self.n_learners:
            self.by_series.setdefault(series, []).append(learner)
            self.n_learners += 1
            if self.n_learners == len(self.each):
                self.each = np.vstack([self.each, np.zeros_like(self.each)])
                self.totals = np.vstack([self.totals, np.zeros_like(self.totals)])

    def buffers(self, advice: Floats, y: Floats, learner_of: Integers, most_open: int) -> Buffers:
        (n_rounds, width, n_experts), n_levels = advice.shape, self.problem.n_levels
        given: Any = [
            np.require(it, requirements=["C", "W", "A"]) for it in (advice, y, learner_of)
        ]
        return Buffers(
            *given,
            open_rows=np.zeros((most_open, 1 + width + n_levels, n_experts)),
            open_values=np.zeros((most_open, 2 + width + self._sizes.memo)),
            scratch=np.empty((3 + n_levels + self._sizes.scratch, n_experts)),
            forecasts=np.empty((n_rounds, width)),
            weights=np.empty((n_rounds, n_levels, n_experts)),
            wild_forecasts=np.zeros((n_rounds, n_experts), bool),
            wild_truths=np.zeros(n_rounds, bool),
        )  # type: ignore[misc]

    def play(self, buffers: Buffers, settlements: Integers, start: int, stop: int) -> float:
        """Run `loop.play`, and return the total loss."""
        problem = self.problem
        state = self.rule, problem.loss, self._shape, self.each, self.totals
        arguments = *state, *buffers, settlements, self.n_issued, start, stop
        loop = self._loop  # Looking it up by the types would take longer than a round does.
        if loop is None:
            loop, is_compiled = play.choose(arguments)  # type: ignore[attr-defined]
            self._loop = loop if is_compiled else None
        fault, t, total_loss = loop(*arguments)
        if problem.callback:
            problem.callback.check()
        if fault:
            self.check_range(buffers.advice[t : t + 1], buffers.y[t : t + 1], t)
            if fault != NO_FORECAST:
                raise _HugeError
            raise ConvergenceError(f"round {t}: the rule found no finite forecast")
        return total_loss

    def without_huge(self, buffers: Buffers) -> Buffers:
        """For a rule that screens, a finite number too large for the loss is wild, and missing."""
        advice, y = buffers.advice, buffers.y
        is_huge = self._is_huge(advice)
        wild_truths = self._is_huge(y)
        if not (is_huge.any() or wild_truths.any()):
            return buffers
        is_finite = ~np.isinf(advice).any(axis=1)
        wild_forecasts = np.asarray(is_huge.any(axis=1) & is_finite)
        return buffers._replace(
            advice=np.where(wild_forecasts[:, None], np.nan, advice),
            y=np.where(wild_truths, np.nan, y),
            wild_forecasts=wild_forecasts,
            wild_truths=wild_truths,
        )

    def check_range(self, advice: Floats, y: Floats, first: int = 0) -> None:
        """Name the first number that is refused. Rounds count from `first`."""
        advice, y = (np.where(self._is_huge(it), np.nan, it) for it in (advice, y))
        self.problem.check_range(advice, y, self.names, first)

    def play_one(self, advice: Floats, y: float, learner: int) -> Any:
        """One round's forecast, after which the learner learns from `y` unless that is NaN."""
        buffers = self._one(advice, y, learner)
        self._play_round(buffers, _AT_ONCE, 1)
        forecast = self._forecast(buffers)
        self._spare.append(buffers)
        return forecast

    def issue(self, advice: Floats, learner: int) -> tuple[Any, OpenRound]:
        buffers = self._one(advice, math.nan, learner)
        self._play_round(buffers, _NEVER, 1)
        return self._forecast(buffers), OpenRound(
            learner, buffers.open_rows[0], buffers.open_values[0]
        )

    def settle(self, issued: OpenRound, y: float) -> None:
        """Experts who have joined since the round was issued count as asleep in it."""
        buffers, n_then = self._one(math.nan, y, issued.learner), issued.rows.shape[1]
        buffers.open_rows[0, :, :n_then], buffers.open_rows[0, :, n_then:] = issued.rows, 0
        buffers.open_values[0] = issued.values
        buffers.open_values[0, N_ASLEEP] += self.n_experts - n_then
        self._play_round(buffers, _LATER, 0)
        self._spare.append(buffers)

    def weights(self, learner: int) -> Floats:
        """What the learner would give experts who are all awake, and agree."""
        loss = self.problem.loss
        agreed = (
            1 / self.problem.width if self.problem.is_probability else loss.low / 2 + loss.high / 2
        )
        buffers = self._one(agreed, math.nan, learner)
        self.play(buffers, _NEVER, 0, 1)
        return self.problem.present_weights(buffers.weights)[0]

    def accounts(self, *, with_bound: bool = True) -> Accounts:
        n_attended = self.n_settled - self.each[:, SLEPT].sum(axis=0)
        bound = self.bound() if with_bound else "it was not asked for"
        return Accounts(self.each[:, REGRET].sum(axis=0), n_attended, bound)

    def regret(self) -> float:
        return self.accounts(with_bound=False).regret

    def bound(self) -> float | str:
        """The sum of the learners' bounds, or why there is none."""
        if self.totals[:, LATE].any():
            return (
                "forecasts were issued while earlier truths were awaited; "
                "a pool of learners keeps the guarantee, but learns more slowly"
            )
        total: float | str = 0.0
        for each, totals in zip(self.each, self.totals, strict=True):
            if totals[SETTLED] and not isinstance(total, str):
                state = State(each[ACCOUNTS:], totals[ACCOUNTS:])
                with np.errstate(over="ignore"):
                    part = self.rule.bound(state, self.problem.loss, not each[SLEPT].any())
                total = add_bounds(total, part)
        return total

    def to_state(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in (*_SAVED, "n_experts")}
        problem = {"shape": self.problem.shape, "classes": self.problem.classes}
        return state | problem | {"learners": self.by_series, "busy": sorted(self.busy)}

    def restored(self, state: dict[str, Any], open_rounds: Sequence[OpenRound]) -> Self:
        """Compiled code checks no index, so the arrays must be just what the rule expects."""
        n_learners, room, blank = state["n_learners"], len(state["each"]), self._one(0, 0, 0)
        arrays = [(state[it], (room, *getattr(self, it).shape[1:])) for it in ("each", "totals")]
        for _, rows, values in open_rounds:
            n_then = min(np.shape(rows)[-1], self.n_experts)
            arrays += [
                (rows, (blank.open_rows.shape[1], n_then)),
                (values, blank.open_values.shape[1:]),
            ]
        learners = [issued.learner for issued in open_rounds]
        learners += [learner for pool in dict(state["learners"]).values() for learner in pool]
        if not (
            all(np.shape(it) == shape and np.result_type(it) == np.float64 for it, shape in arrays)
            and n_learners in range(room)
            and all(learner in range(n_learners) for learner in learners)
            and (state["names"] is None or len(state["names"]) == self.n_experts)
        ):
            raise ValueError("the saved state does not fit its rule")
        vars(self).update({name: state[name] for name in _SAVED})
        self.by_series, self.busy = state["learners"], set(state["busy"])
        return self

    def _is_huge(self, values: Floats) -> Mask:
        """Bounds that the user has set are enforced, whatever the rule."""
        if not self._sizes.screens or self.problem.is_bounded:
            return np.zeros(values.shape, bool)
        loss = self.problem.loss
        return ((values < loss.low) | (values > loss.high)) & np.isfinite(values)

    def _play_round(self, buffers: Buffers, settlements: Integers, n_issued: int) -> None:
        """Huge numbers are looked for only after a fault, which leaves the state as it was."""
        try:
            self.play(buffers, settlements, 0, n_issued)
        except _HugeError:
            self.play(self.without_huge(buffers), settlements, 0, n_issued)

    def _one(self, advice: Floats | float, y: float, learner: int) -> Buffers:
        try:
            buffers = self._spare.pop()
        except IndexError:
            blank = np.empty((1, self.problem.width, self.n_experts))
            buffers = self.buffers(blank, np.empty(1), np.empty(1, np.intp), 1)
        buffers.advice[...], buffers.y[0], buffers.learner_of[0] = advice, y, learner
        return buffers

    def _forecast(self, buffers: Buffers) -> Any:
        return buffers.forecasts[0].copy() if self.problem.shape else buffers.forecasts.item(-1)
