"""Simple forecasters that `auto` chooses among. Alone, none of them has a guarantee.

Each finds ML-Poly's weights and forecast in the round that it is given, and may build on them.
"""

import math
from typing import Any, NamedTuple

from parimutuel.core.jit import inlined
from parimutuel.core.losses import LEAST_FORECAST
from parimutuel.core.vectors import dot, log_sum_exp, total
from parimutuel.experts.losses import Loss
from parimutuel.experts.rounds import Round, Sizes, State, blend, expert_losses, extremes

# Places in each one's rows, totals and memo.
_OWN_LOSS, _USUAL_LOSS = range(2)  # InverseLoss
_ERROR, _UNCORRECTED = 0, 0  # RecentError
_COEFFICIENT, _USUAL_SIZE, _AVERAGE, _CORRECTION = 0, 0, 0, 1  # LeastMeanSquares
_GAIN = 0  # Kelly


class InverseLoss(NamedTuple):
    """Weights ∝ 1 / loss² (after Bates & Granger 1969); a discount of 0 is the plain average.

    A loss counts relative to the round's mean, so sleepers and changes of scale do no harm.
    """

    discount: float

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(2, 0)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        own, usual, w = state.each[_OWN_LOSS], state.each[_USUAL_LOSS], now.weights[0]
        for i in range(len(w)):
            w[i] = (usual[i] / (own[i] + 1e-6 * usual[i])) ** 2 if usual[i] > 1e-290 else 1.0
        blend(now)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        own, usual = state.each[_OWN_LOSS], state.each[_USUAL_LOSS]
        losses = expert_losses(now, loss, y)
        mean = total(losses) / total(now.awake)
        if mean > 0:
            for i in range(len(losses)):
                own[i] = self.discount * (own[i] + max(losses[i], 0.0))
                usual[i] = self.discount * (usual[i] + now.awake[i] * mean)


class RecentError(NamedTuple):
    """ML-Poly's forecast plus its smoothed error."""

    rate: float

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(0, 1, 1)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        now.memo[_UNCORRECTED] = now.forecast[0]
        _correct(now, state.totals[_ERROR])

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        state.totals[_ERROR] += self.rate * (y - now.memo[_UNCORRECTED] - state.totals[_ERROR])


class LeastMeanSquares(NamedTuple):
    """The plain average plus a linear function of the departures from it, by normalised steps.

    It does what ridge with forgetting does, at a cost linear in the number of experts.
    """

    rate: float

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(1, 1, 2)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        now.weights[:] = 1
        blend(now)
        average = now.memo[_AVERAGE] = now.forecast[0]
        now.memo[_CORRECTION] = dot(state.each[_COEFFICIENT], _departures(now, average), 0.0)
        _correct(now, now.memo[_CORRECTION])

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        coefficients, x = state.each[_COEFFICIENT], _departures(now, now.memo[_AVERAGE])
        size = dot(x, x, 0.0)
        state.totals[_USUAL_SIZE] += 0.1 * (size - state.totals[_USUAL_SIZE])
        # The error is taken afresh, since other rounds may have been settled in between.
        error = y - now.memo[_AVERAGE] - dot(coefficients, x, 0.0)
        step = self.rate * error / max(size, state.totals[_USUAL_SIZE])
        if size > 0 and abs(step) * math.sqrt(size) < 1e12:
            for i in range(len(x)):
                coefficients[i] += step * x[i]


class Recalibrated(NamedTuple):
    """softmax(sharpness · log x + offsets) of ML-Poly's smoothed forecast x, by AdaGrad."""

    rate: float
    smoothing: float

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(0, 2 * (width + 1), width)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        x, logs, n_classes = now.forecast, now.memo, len(now.forecast)
        for k in range(n_classes):
            logs[k] = math.log(x[k] + self.smoothing / n_classes)
            x[k] = math.exp(state.totals[n_classes]) * logs[k] + state.totals[k]
        level = log_sum_exp(x)
        for k in range(n_classes):
            x[k] = max(math.exp(x[k] - level), LEAST_FORECAST)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        x, n_classes = now.forecast, len(now.forecast)
        theta, squares = state.totals[: n_classes + 1], state.totals[n_classes + 1 :]
        for k in range(n_classes + 1):
            g = x[k] - (y == k) if k < n_classes else dot(x, now.memo, now.memo[int(y)])
            squares[k] += g * g
            theta[k] -= self.rate * g / math.sqrt(1 + squares[k])
        theta[n_classes] = min(theta[n_classes], 3.0)


class Kelly(NamedTuple):
    """Wealth moves by how much better than the blend each expert did, with a small tax."""

    stake: float

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(1, 0)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        for i in range(len(now.awake)):
            now.weights[0, i] = 1 + state.each[_GAIN, i]
        blend(now)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        gain, beliefs = state.each[_GAIN], now.advice[int(y)]
        mass, price = 0.0, 0.0
        for i in range(len(gain)):
            mass += now.awake[i] * (1 + gain[i])
            price += (1 + gain[i]) * (beliefs[i] + 0.005 * now.awake[i])
        for i in range(len(gain)):
            if now.awake[i]:
                gain[i] += (1 + gain[i]) * self.stake * ((beliefs[i] + 0.005) * mass / price - 1)
            gain[i] *= 1 - 1e-3


@inlined
def _departures(now: Round, average: float) -> Any:
    x = now.scratch[0]
    for i in range(len(x)):
        x[i] = now.awake[i] * (now.advice[0, i] - average)
    return x


@inlined
def _correct(now: Round, correction: float) -> None:
    """Within the experts' range, or one wild correction could cost more than all the rest gain."""
    low, high = extremes(now.advice[0], now.awake)
    now.forecast[0] = min(max(now.forecast[0] + correction, low), high)
