"""`auto`: ML-Poly over several candidates, never straying far from plain ML-Poly's loss."""

from typing import Any, NamedTuple

import numpy as np
from numba import literal_unroll

from parimutuel.core.jit import inlined
from parimutuel.core.vectors import copy, span, tail
from parimutuel.experts.by_level import ByLevel, sort
from parimutuel.experts.candidates import (
    InverseLoss,
    Kelly,
    LeastMeanSquares,
    Recalibrated,
    RecentError,
)
from parimutuel.experts.losses import BRIER, LOG, PINBALL, SQUARE, Loss, loss_of
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State, extremes
from parimutuel.experts.rules.mlpol import MLPoly

# Saved files depend on these, their order and the slack: a change is a new `design`.
_ALWAYS = (
    MLPoly(),  # The first is the benchmark that the budget is kept against.
    MLPoly(relative=True),
    MLPoly(discount=0.95),
    InverseLoss(1.0),
    InverseLoss(0.9),
    InverseLoss(0.0),
)
_FOR_NUMBERS = (RecentError(0.3), RecentError(1.0), LeastMeanSquares(0.03), LeastMeanSquares(0.7))
_FOR_QUANTILES = (ByLevel(MLPoly()),)
_FOR_PROBABILITIES = (Kelly(0.2), Recalibrated(0.1, 0.01), Recalibrated(0.5, 0.03))

_BUDGET, _BENCHMARK_LOSS, _JUDGE = range(3)


class Auto(NamedTuple):
    """A judge, itself ML-Poly, blends the candidates' forecasts.

    The budget is (1 + slack) times the first candidate's loss so far, less our own. We move from
    that candidate toward the judge only as far as the budget would cover the worst outcome.
    """

    candidates: Any
    starts: Any  # (candidates + 1, 3): where each one's rows, totals and memo begin
    slack: float
    judge: Any = MLPoly()

    def sizes(self, n_experts: int, width: int) -> Sizes:
        rows, totals, memo = self.starts[-1].tolist()
        return Sizes(
            rows, totals + _JUDGE + 3 + 2 * len(self.candidates), memo + _memo(self, width)
        )

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        judge_state, judged = _judge(self, state, now)
        judged.awake[:] = 1
        judged.advice[:] = 0
        self.judge.predict(judge_state, judged, loss)  # Only for its weights, so far.
        benchmark, weights = now.scratch[2], span(now.scratch, 3, len(now.weights))
        now.weights[:] = 0
        c = 0
        for candidate in literal_unroll(self.candidates):
            own_state, own = _part(self, c, state, now, weights)
            if c:
                copy(benchmark, weights[0])
                copy(now.memo, own.forecast)
            candidate.predict(own_state, own, loss)
            if not c:
                copy(weights[0], benchmark)
            _count_in(own, c, judged, now)
            c += 1  # noqa: SIM113  numba cannot enumerate an unrolled tuple.
        self.judge.predict(judge_state, judged, loss)

        safe, bold = span(now.memo, 0, len(now.forecast)), judged.forecast
        budget = max(state.totals[self.starts[-1, 1] + _BUDGET], 0.0)
        risk = _risk(now, loss, safe, bold)
        share = 1.0 if risk <= budget else budget / risk
        for d in range(len(safe)):
            now.forecast[d] = safe[d] + share * (bold[d] - safe[d])
        for w in now.weights:
            for i in range(len(w)):
                w[i] = benchmark[i] + share * (w[i] - benchmark[i])
        if loss.kind == PINBALL:
            sort(now.forecast)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        c = 0
        for candidate in literal_unroll(self.candidates):
            own_state, own = _part(self, c, state, now, now.weights)
            candidate.learn(own_state, own, loss, y)
            c += 1  # noqa: SIM113
        judge_state, judged = _judge(self, state, now)
        self.judge.learn(judge_state, judged, loss, y)
        totals = state.totals[self.starts[-1, 1] :]
        benchmark = loss_of(loss, 0, now.memo[: len(now.forecast)], y)
        totals[_BENCHMARK_LOSS] += abs(benchmark)
        totals[_BUDGET] += (
            benchmark + self.slack * abs(benchmark) - loss_of(loss, 0, now.forecast, y)
        )

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float | str:
        """ML-Poly's, plus the slack, plus any overdraft that truths out of range have caused."""
        if not all_awake:
            return "auto has one only while no expert sleeps; mlpol's holds regardless"
        rows, totals, _ = self.starts[1]
        own = state.totals[self.starts[-1, 1] :]
        first = self.candidates[0].bound(
            State(state.each[:rows], state.totals[:totals]), loss, True
        )
        return first + self.slack * own[_BENCHMARK_LOSS] + max(-own[_BUDGET], 0.0)


@rule("auto", joins=True, design=1)
def make_auto(loss: Loss) -> Auto:
    special = {PINBALL: _FOR_QUANTILES, LOG: _FOR_PROBABILITIES, BRIER: _FOR_PROBABILITIES}
    candidates: Any = (*_ALWAYS, *special.get(loss.kind, _FOR_NUMBERS))
    width = len(loss.levels)
    # A candidate's memo starts with its forecast.
    sizes = [np.add(candidate.sizes(0, width)[:3], [0, 0, width]) for candidate in candidates]
    # 3% of the square loss is 1.5% of its root.
    slack = 0.03 if loss.kind == SQUARE else 0.015
    return Auto(candidates, np.cumsum([[0, 0, 0], *sizes], axis=0), slack)


def _memo(auto: Auto, width: int) -> int:
    """The length of the judge's round."""
    return (width + 3) * len(auto.candidates) + width


@inlined
def _part(auto: Auto, c: int, state: State, now: Round, weights: Any) -> tuple[State, Round]:
    starts, width = tail(auto.starts, c), len(now.forecast)
    start, end = starts[0], starts[1]
    each = span(state.each, start[0], end[0] - start[0])
    totals = span(state.totals, start[1], end[1] - start[1])
    memo = span(now.memo, start[2], end[2] - start[2])
    forecast, memo = span(memo, 0, width), tail(memo, width)
    return State(each, totals), Round(
        now.awake, now.advice, weights, forecast, memo, now.scratch, 0, 0
    )


@inlined
def _judge(auto: Auto, state: State, now: Round) -> tuple[State, Round]:
    """The judge's state and round, in which the candidates are the experts."""
    n, width = len(auto.candidates), len(now.forecast)
    totals, memo = state.totals[auto.starts[-1, 1] + _JUDGE :], now.memo[auto.starts[-1, 2] :]
    rows, forecast = memo[width:].reshape(width + 3, n), span(memo, 0, width)
    advice, weights, scratch = span(rows, 3, width), span(rows, 1, 1), span(rows, 2, 1)
    judged = Round(rows[0], advice, weights, forecast, forecast, scratch, 0, 0)
    return State(totals[3:].reshape(2, n), totals[:3]), judged


@inlined
def _count_in(own: Round, c: int, judged: Round, now: Round) -> None:
    """Hand a candidate's forecast to the judge, and add its part of the weights."""
    for d in range(len(own.forecast)):
        judged.advice[d, c] = own.forecast[d]
    share = judged.weights[0, c]
    for level in range(len(now.weights)):
        theirs, ours = own.weights[level], now.weights[level]
        for i in range(len(ours)):
            ours[i] += share * theirs[i]


@inlined
def _risk(now: Round, loss: Loss, safe: Any, bold: Any) -> float:
    """The most that `bold` can lose over `safe`: on any class, or at either end of the advice."""
    risk, differ = 0.0, False
    for d in range(len(safe)):
        differ |= safe[d] != bold[d]
    if not differ:  # As in asking for weights, with made-up advice that an own loss may refuse.
        return risk
    for d in range(len(safe)):
        ends = (float(d), float(d))
        if loss.kind not in (LOG, BRIER):
            ends = extremes(now.advice[d], now.awake)
        for y in ends:
            excess = loss_of(loss, 0, bold, y) - loss_of(loss, 0, safe, y)
            risk = excess if excess > risk else risk
    return risk
