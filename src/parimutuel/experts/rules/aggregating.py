"""The aggregating algorithm (Vovk 1990), whose regret never exceeds a constant."""

import math
from typing import NamedTuple

import numpy as np

from parimutuel.core.jit import compiled
from parimutuel.core.vectors import log_sum_exp
from parimutuel.experts.losses import BRIER, SQUARE, Loss, loss_of
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State, blend_exponentially, expert_losses

_REGRET = 0  # The state's one row.


class Aggregating(NamedTuple):
    """Forecasts so that, whatever happens, its loss is at most the experts' mix loss."""

    rate: float

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(1, 0)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        blend_exponentially(now, state.each[_REGRET], self.rate)  # Under log loss, that is all.
        x = now.forecast
        if loss.kind == SQUARE:
            a, b = loss.low, loss.high
            tilt = _mix_loss(now, loss, self.rate, a) - _mix_loss(now, loss, self.rate, b)
            x[0] = (a + b) / 2 + tilt / (2 * (b - a))
        elif loss.kind == BRIER:  # Vovk & Zhdanov 2009
            for k in range(len(x)):
                x[k] = -_mix_loss(now, loss, self.rate, float(k)) / (2 * loss.scale)
            _project_on_simplex(x)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        own, theirs = loss_of(loss, 0, now.forecast, y), expert_losses(now, loss, y)
        for i in range(len(theirs)):
            state.each[_REGRET, i] += now.awake[i] * own - theirs[i]

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float:
        return math.log(state.each.shape[1]) / self.rate


@rule(
    "aggregating",
    losses=("square", "log", "brier"),
    needs="a mixable loss",
    joins=True,
    bounded=True,
)
def make_aggregating(loss: Loss) -> Aggregating:
    """At the largest rate at which the loss is mixable."""
    return Aggregating(2 / (loss.high - loss.low) ** 2 if loss.kind == SQUARE else 1 / loss.scale)


@compiled
def _mix_loss(now: Round, loss: Loss, rate: float, y: float) -> float:
    """g(y) = -lse(ln p - η ℓ)/η."""
    terms = expert_losses(now, loss, y)
    for i in range(len(terms)):
        terms[i] = np.log(now.weights[0, i]) - rate * terms[i]
    return -log_sum_exp(terms) / rate


@compiled
def _project_on_simplex(x: np.ndarray) -> None:
    """x ← (x - θ)₊, raising θ until the sum is 1 (Michelot 1986)."""
    threshold = -math.inf
    for _ in range(len(x)):
        mass, count = 0.0, 0
        for value in x:
            if value > threshold:
                mass, count = mass + value, count + 1
        threshold = (mass - 1) / count
    for k in range(len(x)):
        x[k] = max(x[k] - threshold, 0.0)
