"""Log prices for a batch of rows: the fast path first, and a sure one for what it leaves."""

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import refuse_first
from parimutuel.core.jit import frozen
from parimutuel.market.agents import Agents
from parimutuel.market.rows.batches import Batch
from parimutuel.market.solvers.block import suit_single_precision
from parimutuel.market.solvers.economy import make_economy
from parimutuel.market.solvers.fast import clear_blocks, clear_roughly
from parimutuel.market.solvers.safeguarded import clear_safely
from parimutuel.market.solvers.tatonnement import clear_by_tatonnement

SOLVERS = {"newton": clear_safely, "tatonnement": clear_by_tatonnement}

# Agents times classes up to which a block of the fast path stays under about 75 MB.
_LARGEST_BLOCK = 2**17


def clear(
    batch: Batch,
    log_wealth: Floats,
    agents: Agents,
    solver: str = "newton",
    *,
    roughly: bool = False,
) -> Floats:
    """Log prices, NaN on rows where nobody trades. Wealth is per agent, or per row and agent.

    Prices that are found `roughly` take under half the time, and serve for sums over many rows.
    """
    n_rows, n_agents, n_classes = batch.beliefs.shape
    log_wealth = np.atleast_2d(log_wealth)
    u, roughly = np.full((n_rows, n_classes), np.nan), roughly and suit_single_precision(agents)
    if solver == "newton" and agents.b.all() and n_agents * n_classes <= _LARGEST_BLOCK:
        flat = frozen(batch.beliefs.reshape(n_rows, n_agents * n_classes))
        (clear_roughly if roughly else clear_blocks)(flat, frozen(log_wealth), agents, u)
    left = np.flatnonzero(np.isnan(u[:, 0]))
    if left.size:
        wealth_left = np.broadcast_to(log_wealth, (n_rows, n_agents))[left]
        if roughly:
            u[left] = clear(batch.take(left), wealth_left, agents, solver)
            return u
        economy = make_economy(batch.take(left), wealth_left, agents)
        traded = np.flatnonzero(economy.is_open.any(axis=1))
        u[left[traded]] = SOLVERS[solver](economy.take(traded))
    return u


def require_prices(batch: Batch, log_prices: Floats) -> Floats:
    """Refuse a row that has no prices."""
    refuse_first(
        np.isnan(log_prices[:, 0]),
        lambda t: (
            f"row {batch.numbers[t]} has no equilibrium: every agent abstains or has no wealth"
        ),
    )
    return log_prices
