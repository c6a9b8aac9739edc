"""Regret matching (Hannan 1957; Blackwell 1956; Hart & Mas-Colell 2000)."""

import math
from typing import NamedTuple

from parimutuel.experts.losses import Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State, blend, regrets


@rule("regret-matching", options=("gradient",), joins=True)
class RegretMatching(NamedTuple):
    """Weights ∝ (R)₊. The length of that vector is at most the root of Σ ‖r‖²."""

    gradient: bool = True

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(1, 1)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        for i in range(len(now.awake)):
            now.weights[0, i] = max(state.each[0, i], 0.0) / (state.totals[0] or 1.0)
        blend(now)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        for i, r in enumerate(regrets(now, loss, y, self.gradient)):
            state.each[0, i] += r
            state.totals[0] = math.hypot(state.totals[0], r)

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float:
        return state.totals[0]
