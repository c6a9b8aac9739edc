"""AdaHedge (de Rooij, van Erven, Grünwald & Koolen 2014): Hedge that tunes its own rate."""

import math
from typing import NamedTuple

from parimutuel.core.jit import inlined
from parimutuel.experts.losses import Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State, blend_exponentially, regrets, reweigh


@rule("adahedge", options=("gradient",))
class AdaHedge(NamedTuple):
    """The rate is ln N / Δ, where Δ sums the mixability gaps."""

    gradient: bool = True

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(1, 1)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        blend_exponentially(now, state.each[0], _rate(state))

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        r, regret, rate = regrets(now, loss, y, self.gradient), state.each[0], _rate(state)
        log_weights, top = now.scratch[1], regret.max()
        for i in range(len(r)):
            log_weights[i] = rate * (regret[i] - top) if state.totals[0] else 0.0
            regret[i] += r[i]
        state.totals[0] += reweigh(log_weights, r, rate)

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float:
        return 2 * state.totals[0]


@inlined
def _rate(state: State) -> float:
    gaps = state.totals[0]
    return math.log(state.each.shape[1]) / gaps if gaps else math.inf
