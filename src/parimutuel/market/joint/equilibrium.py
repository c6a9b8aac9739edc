"""The exact equilibrium of a house and exponential agents who each see part of the outcome.

    c(y) ∝ H(y) Π_i (P_i(v_i(y)) / c(v_i(y)))^w_i

Agents with one view act as one, whose risk tolerance W is the sum of their w, and who holds
f = T − W log c(v) on its cells, where T = Σ w_i log P_i. Arrays have the rows last.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from parimutuel.core.arrays import Floats, Integers, log_softmax, softmax
from parimutuel.core.errors import ConvergenceError

_MOST_SWEEPS = 50_000
_TINY = 1e-300


class Partition:
    """A view's cells. `cells` holds each outcome's, or -1 for one that the view leaves out."""

    def __init__(self, cells: Integers) -> None:
        inside = np.flatnonzero(cells >= 0)
        shape = (cells.max() + 1, len(cells))
        self._cells = cells
        self._sums = csr_array((np.ones(len(inside)), (cells[inside], inside)), shape)

    def gather(self, by_outcome: Floats) -> Floats:
        return self._sums @ by_outcome

    def spread(self, by_cell: Floats) -> Floats:
        outside = np.zeros(by_cell.shape[1])  # It goes last, where the cell -1 finds it.
        return np.vstack([by_cell, outside])[self._cells]


class Demand(NamedTuple):
    """That of all the agents with one view."""

    view: Partition
    pooled: Floats  # T, of shape (cells, rows)
    tolerance: Floats  # W, of shape (rows,)


@dataclass
class Cleared:
    demands: list[Demand]
    holdings: list[Floats]  # f, for each view
    log_odds: list[Floats]  # log c(v), within the view
    log_prices: Floats  # log H + Σ f

    def pull_back(self, slope: Floats, tolerance: float) -> list[tuple[Floats, Floats]]:
        """From a loss's slope in Σ f to its slopes in each T and W, by implicit differentiation."""
        prices = softmax(self.log_prices, 0)
        masses = [np.maximum(demand.view.gather(prices), _TINY) for demand in self.demands]
        adjoints = [np.zeros_like(mass) for mass in masses]
        feedback = np.zeros_like(prices)
        for _ in range(_MOST_SWEEPS):
            moved = 0.0
            for v, (view, _, weight) in enumerate(self.demands):
                mass = masses[v]
                odds = mass / mass.sum(axis=0)
                old = adjoints[v]
                rest = view.gather(slope - feedback) + weight * (old - odds * old.sum(axis=0))
                adjoints[v] = (rest + weight * odds * rest.sum(axis=0)) / (1 + weight)
                step = weight * (adjoints[v] - old)
                feedback += prices * view.spread((step - odds * step.sum(axis=0)) / mass)
                moved = max(moved, np.abs(step).max())
            if moved <= tolerance or len(adjoints) == 1:
                break
        return [
            (adjoint, -(adjoint * log_odds).sum(axis=0))
            for adjoint, log_odds in zip(adjoints, self.log_odds, strict=True)
        ]


def clear(
    log_house: Floats, demands: list[Demand], tolerance: float, start: list[Floats] | None = None
) -> Cleared:
    """Let each view in turn trade with the others' holdings fixed, until none wants to."""
    holdings = list(start) if start else [np.zeros_like(demand.pooled) for demand in demands]
    log_odds = list(holdings)  # Only to have their shapes: the first sweep replaces them.
    log_prices = log_house.copy()
    for demand, held in zip(demands, holdings, strict=True):
        log_prices += demand.view.spread(held)
    for _ in range(_MOST_SWEEPS):
        moved = 0.0
        for v, (view, pooled, weight) in enumerate(demands):
            mass = view.gather(np.exp(log_prices - log_prices.max(axis=0)))
            without_own = np.log(np.maximum(mass, _TINY)) - holdings[v]
            log_odds[v] = log_softmax((without_own + pooled) / (1 + weight), 0)
            step = pooled - weight * log_odds[v] - holdings[v]
            holdings[v] = holdings[v] + step
            log_prices += view.spread(step)
            moved = max(moved, np.abs(step).max(initial=0))
        if moved <= tolerance or len(demands) == 1:
            return Cleared(demands, holdings, log_odds, log_prices)
    raise ConvergenceError("the joint market did not clear; lower the agents' risk_tolerance")
