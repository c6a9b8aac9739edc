"""What isoelastic and exponential agents buy at given prices, in plain NumPy."""

import numpy as np

from parimutuel.core.arrays import Floats, log, log_softmax, log_sum_exp
from parimutuel.market.solvers.economy import Economy


def log_returns(economy: Economy, log_prices: Floats) -> Floats:
    """log(q_ik / c_k): what a unit of an isoelastic agent's wealth pays if class k occurs.

    q_i ∝ P_i^b c^(1-b) is the agent's effective belief. One that takes no part keeps its stake.
    """
    u = log_prices[:, None]
    believes = economy.log_beliefs > -np.inf
    with np.errstate(invalid="ignore"):
        tilt = np.where(believes, economy.b[:, None] * (economy.log_beliefs - u), -np.inf)
        returns = tilt - log_sum_exp(tilt + u)
    takes_part = (economy.log_wealth > -np.inf) & (economy.b > 0)
    return np.where(takes_part[:, :, None], returns, 0.0)


def exponential_gains(economy: Economy, log_prices: Floats) -> Floats:
    """τ_i (l_ik - Σ_j c_j l_ij) with l = log(P / c): an exponential agent's gain if k occurs."""
    trades = (economy.tolerance > 0)[:, :, None] & economy.is_open[:, None]
    with np.errstate(invalid="ignore"):
        edge = np.where(trades, economy.log_beliefs - log_prices[:, None], 0.0)
    mean_edge = (np.exp(log_prices)[:, None] * edge).sum(axis=2, keepdims=True)
    return np.asarray(economy.tolerance[:, :, None] * (edge - mean_edge))


def payouts(economy: Economy, log_prices: Floats) -> Floats:
    """r_ik / c_k for the agents that trade, and 0 for the others."""
    isoelastic = np.exp(economy.log_wealth[:, :, None] + log_returns(economy, log_prices))
    return isoelastic + exponential_gains(economy, log_prices)


def opening_prices(economy: Economy) -> Floats:
    """Log prices to start from: the isoelastic agents' mixture plus the others' log pool."""
    log_wealth = np.where(economy.b > 0, economy.log_wealth, -np.inf)
    mixture = log_sum_exp(log_wealth[:, :, None] + economy.log_beliefs, axis=1)[:, 0]
    tolerance, pool = pooled_exponentials(economy)
    return log_softmax(np.logaddexp(mixture, log(tolerance)[:, None] + pool))


def pooled_exponentials(economy: Economy) -> tuple[Floats, Floats]:
    """The exponential agents act as one, of tolerance Σ τ_i, who believes in their log pool."""
    total = economy.tolerance.sum(axis=1)
    shares = economy.tolerance / np.where(total > 0, total, 1.0)[:, None]
    finite = np.where(economy.log_beliefs > -np.inf, economy.log_beliefs, 0.0)
    pool = (shares[:, :, None] * finite).sum(axis=1)
    return total, log_softmax(np.where(economy.is_open, pool, -np.inf))
