"""Regret matching (Hannan 1957; Blackwell 1956; Hart & Mas-Colell 2000)."""

import math
from typing import NamedTuple

from parimutuel.experts.losses import Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State, blend, regrets

_REGRET = 0  # The state's one row.
_ROOT_SQUARES = 0  # Its one total.


@rule("regret-matching", options=("gradient",), joins=True)
class RegretMatching(NamedTuple):
    """Weights ∝ (R)₊. The length of that vector is at most the root of Σ ‖r‖²."""

    gradient: bool = True

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(1, 1)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        scale = state.totals[_ROOT_SQUARES] or 1.0
        for i in range(len(now.awake)):
            now.weights[0, i] = max(state.each[_REGRET, i], 0.0) / scale
        blend(now)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        for i, r in enumerate(regrets(now, loss, y, self.gradient)):
            state.each[_REGRET, i] += r
            state.totals[_ROOT_SQUARES] = math.hypot(state.totals[_ROOT_SQUARES], r)

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float:
        return state.totals[_ROOT_SQUARES]
