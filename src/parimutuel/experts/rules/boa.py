"""Bernstein online aggregation (Wintenberger 2017), with a learning rate for each expert."""

import math
from typing import NamedTuple

import numpy as np

from parimutuel.core.jit import inlined
from parimutuel.core.vectors import largest_magnitude
from parimutuel.experts.losses import Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State, blend_exponentially, regrets

_Q, _V, _TAU = range(3)
_LARGEST, _FIRST = range(2)


@rule("boa", options=("gradient",))
class BOA(NamedTuple):
    """τ is the inverse learning rate, and B the largest |r| so far."""

    gradient: bool = True

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(3, 2)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        q, tau, largest = state.each[_Q], state.each[_TAU], state.totals[_LARGEST]
        scores = now.scratch[0]
        for i in range(len(scores)):
            scores[i] = q[i] / tau[i] - math.log(tau[i] / largest) if largest else 0.0
        blend_exponentially(now, scores, 1.0)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        r, old = regrets(now, loss, y, self.gradient), state.totals[_LARGEST]
        new = state.totals[_LARGEST] = max(old, largest_magnitude(r))
        state.totals[_FIRST] = state.totals[_FIRST] or new
        if new:
            _advance(state, r, old / new, new)

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float:
        (_, v, tau), (largest, first) = state
        if not largest:
            return 0.0
        cost, potential = math.log(len(v)), 1 + (np.log(tau) - math.log(2 * first)).mean()
        return largest + (2 * math.sqrt(cost + 0.25) * v + tau * (cost + math.log(potential))).max()


@inlined
def _advance(state: State, r: np.ndarray, shrink: float, largest: float) -> None:
    """Shrinking r to z keeps |z|/τ ≤ 1/2; the first informative round only sets the scale."""
    q, v, tau = state.each[_Q], state.each[_V], state.each[_TAU]
    for i in range(len(r)):
        if shrink:
            z = r[i] * shrink
            q[i] += z * (1 - z / tau[i])
            v[i] = math.hypot(v[i], z)
        tau[i] = max(2 * largest, v[i] / math.sqrt(math.log(len(r))))
