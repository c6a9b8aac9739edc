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
    roughly = roughly and suit_single_precision(agents)
    log_prices = np.full((n_rows, n_classes), np.nan)

    all_are_isoelastic = agents.b.all()
    fits_a_block = n_agents * n_classes <= _LARGEST_BLOCK
    if solver == "newton" and all_are_isoelastic and fits_a_block:
        fast_path = clear_roughly if roughly else clear_blocks
        flat_beliefs = frozen(batch.beliefs.reshape(n_rows, n_agents * n_classes))
        fast_path(flat_beliefs, frozen(log_wealth), agents, log_prices)

    unsolved = np.flatnonzero(np.isnan(log_prices[:, 0]))
    if not unsolved.size:
        return log_prices
    rest = batch.take(unsolved)
    wealth_of_rest = np.broadcast_to(log_wealth, (n_rows, n_agents))[unsolved]
    if roughly:  # In double precision, the fast path may yet solve them.
        log_prices[unsolved] = clear(rest, wealth_of_rest, agents, solver)
        return log_prices
    economy = make_economy(rest, wealth_of_rest, agents)
    traded = np.flatnonzero(economy.is_open.any(axis=1))
    log_prices[unsolved[traded]] = SOLVERS[solver](economy.take(traded))
    return log_prices


def require_prices(batch: Batch, log_prices: Floats) -> Floats:
    """Refuse a row that has no prices."""
    refuse_first(
        np.isnan(log_prices[:, 0]),
        lambda t: (
            f"row {batch.numbers[t]} has no equilibrium: every agent abstains or has no wealth"
        ),
    )
    return log_prices
