"""Online ridge on the forecasts, in the form of Vovk (2001) and Azoury & Warmuth (2001)."""

import math
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.jit import compiled
from parimutuel.core.least_squares import add_row, forget, solve, whiten
from parimutuel.core.vectors import dot, largest_magnitude, total, weighted_mean
from parimutuel.experts.losses import Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State

MAX_EXPERTS = 2000
# With departures of many more units than this, rounding would outweigh the regulariser.
_MOST_UNITS = 1e6
_REGULARISER = 0  # The state's one row.
_UNIT, _ROUNDS, _LARGEST_ERROR, _LOG_DETERMINANT, _FACTOR = range(5)


@rule("ridge", options=("discount",), losses=("square",), needs="the square loss")
class Ridge(NamedTuple):
    """Regresses the plain average's error on the experts' departures from it.

    The weights sum to 1, and may be negative. Departures are measured in units of the first
    round's, which sets the regulariser, unless later ones dwarf them.
    """

    discount: float = 1.0

    def sizes(self, n_experts: int, width: int) -> Sizes:
        if n_experts > MAX_EXPERTS:
            raise ValueError(f"there are {n_experts:,} experts; ridge's limit is {MAX_EXPERTS:,}")
        return Sizes(1, _FACTOR + n_experts * (n_experts + 1))

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        row, _ = _departures(now, state.totals[_UNIT] or 1.0)
        w, theta, n_awake = now.weights[0], now.scratch[0], total(now.awake)
        if state.totals[_UNIT]:
            solve(_factor(state), 0, theta)
            shrink, usual = 1 / (1 + _novelty(state, row)), dot(now.awake, theta, 0.0)
            for i in range(len(w)):
                w[i] += now.awake[i] * shrink * (theta[i] - usual / n_awake)
        now.forecast[0] = weighted_mean(w, now.advice[0])

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        totals, factor, ridge = state.totals, _factor(state), state.each[_REGULARISER]
        size = largest_magnitude(_departures(now, 1.0)[0])
        if not totals[_UNIT]:
            if not size:
                return
            totals[_UNIT] = size
            for j in range(len(ridge)):
                factor[j, j] = ridge[j] = 1.0
        row, _ = _departures(now, totals[_UNIT])
        totals[_LOG_DETERMINANT] += math.log1p(_novelty(state, row))
        if size > 10 * _MOST_UNITS * totals[_UNIT]:
            _raise_unit(state, size / _MOST_UNITS, row)
        row, average = _departures(now, totals[_UNIT])
        row[-1] = (y - average) / totals[_UNIT]
        totals[_LARGEST_ERROR] = max(totals[_LARGEST_ERROR], abs(y - average))
        add_row(factor, row)
        if self.discount < 1:
            forget(factor, ridge, int(totals[_ROUNDS]), 1.0, self.discount, row)
        totals[_ROUNDS] += 1

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float | str:
        if self.discount < 1 or not all_awake:
            return "ridge has one only without a discount, and while no expert sleeps"
        totals = state.totals
        return totals[_UNIT] ** 2 + totals[_LARGEST_ERROR] ** 2 * totals[_LOG_DETERMINANT]


@compiled
def _factor(state: State) -> Any:
    n_experts = state.each.shape[1]
    return state.totals[_FACTOR:].reshape(n_experts, n_experts + 1)


@compiled
def _novelty(state: State, row: Any) -> float:
    """xᵀA⁻¹x, kept finite. The row is overwritten."""
    s = whiten(_factor(state), row)
    return s if s < 1e300 else 1e300


@compiled
def _raise_unit(state: State, unit: float, row: Any) -> None:
    """Restate the past in the new unit, and top each feature's regulariser up to it."""
    shrink = max((state.totals[_UNIT] / unit) ** 2, 1e-100)
    for j in range(state.each.shape[1]):
        forget(_factor(state), state.each[_REGULARISER], j, 1.0, 1.0 if j else shrink, row)
    state.totals[_UNIT] = unit


@compiled
def _departures(now: Round, unit: float) -> tuple[Any, float]:
    """The features, with room for the target, and the average. Leaves the weights equal."""
    equal, n_awake = now.weights[0], total(now.awake)
    for i in range(len(equal)):
        equal[i] = now.awake[i] / n_awake
    average, row = weighted_mean(equal, now.advice[0]), np.zeros(len(equal) + 1)
    for i in range(len(equal)):
        row[i] = now.awake[i] * (now.advice[0, i] - average) / unit
    return row, average
