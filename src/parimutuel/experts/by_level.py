"""Quantile forecasts by one copy of a rule for each level."""

from typing import Any, NamedTuple

from parimutuel.core.jit import inlined
from parimutuel.core.vectors import copy
from parimutuel.experts.losses import Loss
from parimutuel.experts.rounds import Round, Sizes, State


class ByLevel(NamedTuple):
    """Each copy learns at its own forecast. Sorting them afterwards never raises the loss."""

    rule: Any

    def sizes(self, n_experts: int, width: int) -> Sizes:
        one = self.rule.sizes(n_experts, 1)
        return Sizes(width * one.rows, width * one.totals, width)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        for d in range(len(now.forecast)):
            self.rule.predict(_share(state, d, len(now.forecast)), _level(now, d), loss)
        copy(now.memo, now.forecast)
        sort(now.forecast)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        for d in range(len(now.forecast)):
            self.rule.learn(_share(state, d, len(now.forecast)), _level(now, d), loss, y)

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float | str:
        share, n_levels = _share.py_func, len(loss.levels)  # type: ignore[attr-defined]
        parts = [
            self.rule.bound(share(state, d, n_levels), loss, all_awake) for d in range(n_levels)
        ]
        return parts[0] if isinstance(parts[0], str) else sum(parts)


@inlined
def sort(x: Any) -> None:
    """By insertion, since quantiles are nearly in order."""
    for end in range(1, len(x)):
        value, place = x[end], end
        while place and x[place - 1] > value:
            x[place] = x[place - 1]
            place -= 1
        x[place] = value


@inlined
def _share(state: State, d: int, n_levels: int) -> State:
    rows, totals = len(state.each) // n_levels, len(state.totals) // n_levels
    return State(state.each[d * rows : (d + 1) * rows], state.totals[d * totals : (d + 1) * totals])


@inlined
def _level(now: Round, d: int) -> Round:
    advice, weights, forecast = now.advice[d : d + 1], now.weights[d : d + 1], now.memo[d : d + 1]
    return Round(now.awake, advice, weights, forecast, now.memo[:0], now.scratch, d, now.number)
