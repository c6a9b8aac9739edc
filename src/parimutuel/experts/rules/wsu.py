"""The weighted-score update (Freeman, Pennock, Podimata & Vaughan 2020): lying does not pay."""

import math
from typing import NamedTuple

from parimutuel.experts.losses import Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import (
    Round,
    Sizes,
    State,
    blend_exponentially,
    regrets,
    reweigh,
    share_out,
)

_LOG_WEIGHT, _SQUARES = range(2)  # The state's rows.
_ROUNDS, _LAST_RATE = range(2)


@rule(
    "wsu",
    options=("learning_rate",),
    losses=("square", "brier"),
    needs="a bounded loss that rewards honest reports",
    bounded=True,
)
class WeightedScoreUpdate(NamedTuple):
    """p_i ← p_i (1 + η r_i), for losses scaled into [0, 1]. η never depends on the reports."""

    spread: float
    learning_rate: float = 0.0

    def sizes(self, n_experts: int, width: int) -> Sizes:
        if self.learning_rate > 0.5:
            raise ValueError(f"wsu needs a learning_rate of at most 0.5, not {self.learning_rate}")
        return Sizes(2, 2)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        blend_exponentially(now, state.each[_LOG_WEIGHT], 1.0)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        r = regrets(now, loss, y, False)
        log_weights, squares = state.each[_LOG_WEIGHT], state.each[_SQUARES]
        t = state.totals[_ROUNDS] = state.totals[_ROUNDS] + 1
        rate = self.learning_rate or min(0.5, math.sqrt(math.log(len(r) * t) / t))
        state.totals[_LAST_RATE] = rate
        for i in range(len(r)):
            squares[i] += rate * (r[i] / self.spread) ** 2
            r[i] = math.log1p(rate * r[i] / self.spread)
        reweigh(log_weights, r, 1.0)
        if not self.learning_rate:  # With a falling rate, a new leader could not catch up.
            share_out(log_weights, 1 / (t + 1))

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float:
        (n_rounds, rate), squares = state.totals, state.each[_SQUARES]
        cost = math.log(len(squares) * (1 if self.learning_rate else n_rounds**2))
        return self.spread * (cost / rate + squares.max()) if cost else 0.0
