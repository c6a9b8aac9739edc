"""AdaHedge (de Rooij, van Erven, Grünwald & Koolen 2014): Hedge that tunes its own rate."""

import math
from typing import Any, NamedTuple

from parimutuel.core.jit import inlined
from parimutuel.experts.losses import Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State, blend_exponentially, regrets

_REGRET = 0  # The state's one row.
_GAPS = 0  # Its one total.


@rule("adahedge", options=("gradient",))
class AdaHedge(NamedTuple):
    """The rate is ln N / Δ, where Δ sums the mixability gaps."""

    gradient: bool = True

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(1, 1)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        blend_exponentially(now, state.each[_REGRET], _rate(state))

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        r, regret, rate = regrets(now, loss, y, self.gradient), state.each[_REGRET], _rate(state)
        lags, top = now.scratch[1], -math.inf
        for i in range(len(r)):
            top = max(top, regret[i])
        for i in range(len(r)):
            lags[i] = regret[i] - top
        before = _soft_maximum(lags, rate)
        for i in range(len(r)):
            lags[i] += r[i]
            regret[i] += r[i]
        state.totals[_GAPS] += max(_soft_maximum(lags, rate) - before, 0.0)

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float:
        return 2 * state.totals[_GAPS]


@inlined
def _rate(state: State) -> float:
    gaps = state.totals[_GAPS]
    return math.log(state.each.shape[1]) / gaps if gaps else math.inf


@inlined
def _soft_maximum(x: Any, rate: float) -> float:
    """lse(ηx)/η, for any rate up to infinity."""
    top, mass = -math.inf, 0.0
    for i in range(len(x)):
        top = max(top, x[i])
    for i in range(len(x)):
        mass += math.exp(rate * (x[i] - top)) if x[i] < top else 1.0
    return top + math.log(mass) / rate
