"""ML-Poly (Gaillard, Stoltz & van Erven 2014): no parameters, and sparse weights."""

import math
from typing import Any, NamedTuple

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import inlined
from parimutuel.core.vectors import largest_magnitude
from parimutuel.experts.losses import Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State, blend, regrets

_REGRET, _SQUARES = range(2)  # The state's rows.
_LARGEST, _FIRST, _ROUNDS = range(3)


@rule("mlpol", options=("gradient",), joins=True)
class MLPoly(NamedTuple):
    """Keeps R/B and (v/B)², where B is the largest |r| so far, so that no scale overflows."""

    gradient: bool = True
    discount: float = 1.0
    relative: bool = False  # Whether all rounds count alike, however large their regrets.

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(2, 3)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        weigh(state, now.weights[0])
        blend(now)

    def learn(self, state: Any, now: Round, loss: Loss, y: float) -> None:
        regret, squares, totals = state.each[_REGRET], state.each[_SQUARES], state.totals
        r = regrets(now, loss, y, self.gradient)
        size = largest_magnitude(r)
        if size < 1e-300:
            return
        largest, kept = self.discount * totals[_LARGEST], 1.0
        if size > largest or self.relative:
            largest, kept = size, self.discount if self.relative else largest / size
            totals[_FIRST] = totals[_FIRST] or size
        totals[_LARGEST], per_unit = largest, 1 / largest
        totals[_ROUNDS] += 1
        for i in range(len(r)):
            regret[i] = kept * regret[i] + per_unit * r[i]
            squares[i] = kept**2 * squares[i] + (per_unit * r[i]) ** 2

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float:
        largest, first, n_rounds = state.totals
        if not largest:
            return 0.0
        squares, growth = state.each[_SQUARES], math.log(largest) - math.log(first)
        factor = 1 + growth + math.sqrt(math.log2(1 + n_rounds) + 3 * growth)
        return largest * math.sqrt(len(squares) * (1 + squares.max())) * factor


@inlined
def weigh(state: Any, weights: Floats) -> None:
    regret, squares = state.each[_REGRET], state.each[_SQUARES]
    for i in range(len(weights)):
        weights[i] = max(regret[i], 0.0) / (1 + squares[i])


@inlined
def discount(state: Any, factor: float) -> None:
    """Shrink the regrets so far, as `MLPoly.discount` does each round. They are in units of B."""
    state.totals[_LARGEST] *= factor
