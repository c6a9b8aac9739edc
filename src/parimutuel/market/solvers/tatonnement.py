"""The price-adjustment process of Storkey, Millin & Geras (2012)."""

import numpy as np

from parimutuel.core.arrays import Floats, log_softmax
from parimutuel.core.errors import ConvergenceError
from parimutuel.market.solvers.demand import opening_prices, payouts
from parimutuel.market.solvers.economy import Economy

_MAX_ROUNDS = 5000
_ACCURACY = 1e-10
_BEST_ACCURACY = 1e-14  # Rounding allows no better.
# The stride is the paper's 1 - a. A row whose stride falls to the least is given up.
_FIRST_STRIDE = 0.9
_LEAST_STRIDE = 1e-9
_NEGLIGIBLE_RISE = 1e-30


def clear_by_tatonnement(economy: Economy) -> Floats:
    """Propose c' ∝ c (d / c)^(1-a); where KL(c ‖ d) would rise, move a toward 1 instead."""
    # Risk-averse demand responds weakly to price, so it must match the more closely.
    least_b = economy.b[economy.b > 0].min(initial=1.0)
    tolerance = max(_ACCURACY * least_b, _BEST_ACCURACY)
    u = opening_prices(economy)
    excess, divergence = _excess_demand(economy, u)
    stride = np.full(len(u), _FIRST_STRIDE)
    for _ in range(_MAX_ROUNDS):
        gap = np.abs(excess).max(axis=1)
        rows = np.flatnonzero((gap >= tolerance) & (stride > _LEAST_STRIDE) & np.isfinite(gap))
        if not rows.size:
            break
        proposal = log_softmax(u[rows] + stride[rows, None] * excess[rows])
        new_excess, new_divergence = _excess_demand(economy.take(rows), proposal)
        better = new_divergence <= divergence[rows] + _NEGLIGIBLE_RISE
        stride[rows[~better]] /= 2
        kept = rows[better]
        u[kept] = proposal[better]
        excess[kept] = new_excess[better]
        divergence[kept] = new_divergence[better]
    unfinished = ~(np.abs(excess).max(axis=1) < tolerance)
    if unfinished.any():
        raise ConvergenceError(
            f"row {economy.numbers[unfinished][0]}: tâtonnement did not converge; "
            'use solver="newton"'
        )
    return u


def _excess_demand(economy: Economy, u: Floats) -> tuple[Floats, Floats]:
    """log(d / c), which is NaN where short sales make d negative; and KL(c ‖ d)."""
    with np.errstate(all="ignore"):
        wealth = np.exp(economy.log_wealth).sum(axis=1, keepdims=True)
        # Exponential agents trade at any wealth, so a market of them alone may have none.
        scale = np.where(wealth > 0, wealth, 1.0)
        surplus = (payouts(economy, u).sum(axis=1) - wealth) / scale
        surplus = np.where(economy.is_open, surplus, 0.0)
        excess = np.log1p(surplus)
        # Σ d = Σ c, so this form of KL is exact, and it keeps its precision near 0.
        divergence = (np.exp(u) * (surplus - excess)).sum(axis=1)
    return excess, divergence
