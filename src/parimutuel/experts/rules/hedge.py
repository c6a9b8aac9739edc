"""Exponential weights, or Hedge (Littlestone & Warmuth 1994; Freund & Schapire 1997)."""

import math
from typing import NamedTuple

import numpy as np

from parimutuel.core.jit import inlined
from parimutuel.experts.losses import Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State, blend_exponentially, extremes, regrets

_REGRET = 0  # The state's one row.
_ROUNDS, _WIDEST, _LAST_RATE, _GAPS, _ROOT_SQUARES = range(5)
_DOUBT = 0.05


@rule("hedge", options=("gradient", "learning_rate", "randomized"))
class Hedge(NamedTuple):
    """Without a learning rate, η_t = 2 √(ln N / t) / B, where B is the losses' spread.

    B is `spread` if that is known, and otherwise the widest seen so far.
    """

    gradient: bool = False
    learning_rate: float = 0.0
    randomized: bool = False
    seed: int = 0
    spread: float = 0.0

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(1, 5)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        blend_exponentially(now, state.each[_REGRET], _rate(self, state))
        if self.randomized:
            p, left, drawn = now.weights[0], _uniform(self.seed, now.number), 0
            for i in range(len(p)):
                if p[i] > 0 and left >= 0:
                    drawn, left = i, left - p[i]
            for d in range(len(now.forecast)):
                now.forecast[d] = now.advice[d, drawn]

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        r, rate, totals = regrets(now, loss, y, self.gradient), _rate(self, state), state.totals
        for i in range(len(r)):
            state.each[_REGRET, i] += r[i]
        low, high = extremes(r, now.awake)
        spread = high - low
        totals[_ROUNDS] += 1
        totals[_WIDEST], totals[_LAST_RATE] = max(totals[_WIDEST], spread), rate
        totals[_GAPS] += spread * min(rate * spread / 8, 1.0) if spread else 0.0
        totals[_ROOT_SQUARES] = math.hypot(totals[_ROOT_SQUARES], spread)

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float:
        """For a randomised rule, it holds with probability 0.95."""
        totals = state.totals
        if state.each.shape[1] == 1:
            return 0.0
        luck = self.randomized * totals[_ROOT_SQUARES] * math.sqrt(math.log(1 / _DOUBT) / 2)
        return math.log(state.each.shape[1]) / totals[_LAST_RATE] + totals[_GAPS] + luck


@inlined
def _rate(hedge: Hedge, state: State) -> float:
    spread = hedge.spread or state.totals[_WIDEST]
    if hedge.learning_rate or not spread:
        return hedge.learning_rate or math.inf
    return 2 * math.sqrt(math.log(state.each.shape[1]) / (state.totals[_ROUNDS] + 1)) / spread


@inlined
def _uniform(seed: int, number: int) -> float:
    """SplitMix64's draw of this number, so that predicting changes no state."""
    z = np.uint64(seed) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
