"""The public functions that price beliefs as they are given."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import check_choice
from parimutuel.market.agents import Agents, log_shares, make_agents
from parimutuel.market.rows.batches import Batch, Rows
from parimutuel.market.rows.beliefs import as_beliefs, as_one_row
from parimutuel.market.rows.placement import open_rows
from parimutuel.market.solvers.clearing import SOLVERS, clear, require_prices
from parimutuel.market.solvers.economy import make_economy
from parimutuel.market.utility import (
    Utilities,
    Utility,
    check_utilities,
    clear_with_utilities,
    payouts,
)

_STAND_IN_B = 0.5  # That is, η = 2.


@dataclass(frozen=True)
class Trades:
    """What happened in one row's market. The tables have shape (agents, classes).

    An agent that abstains keeps its wealth whatever happens, as if it believed the prices.

    Attributes:
        prices: The clearing price of each class.
        investments: What each agent spends on each class; negative for a short sale.
        effective_beliefs: Investments as shares of the agent's wealth; NaN if it has none.
        payouts: Each agent's wealth if the class occurs; NaN where the price is exactly 0.
    """

    prices: Floats
    investments: Floats
    effective_beliefs: Floats
    payouts: Floats


def equilibrium(
    beliefs: ArrayLike,
    *,
    wealth: ArrayLike | None = None,
    eta: ArrayLike = 1.0,
    risk_tolerance: ArrayLike = 1.0,
    utility: Utility | Utilities | None = None,
    solver: str = "newton",
    n_jobs: int | None = None,
) -> Floats:
    """The prices at which each row's market clears, good to 1e-9 of each price.

    Args:
        beliefs: Class probabilities of shape (rows, agents, classes). An agent whose beliefs
            on a row are all NaN abstains from it. Exact zeros are priced as given.
        wealth: One for each agent, scaled to sum to 1. Equal by default.
        eta: Risk aversion, for all agents or for each. 1 is a logarithmic agent, and
            `numpy.inf` an exponential one.
        risk_tolerance: The influence of an exponential agent, where all wealth sums to 1.
        utility: A `Utility` for all agents, or a `Utility` or None for each, in place of
            `eta`. This path is slow.
        solver: `"newton"`, or the paper's `"tatonnement"`.
        n_jobs: Threads; all cores by default. The prices do not depend on it.

    Returns:
        Prices of shape (rows, classes): a lazy Dask array, if the beliefs are a Dask array.

    Raises:
        ValueError: The input is faulty, or a row has no equilibrium.
        ConvergenceError: The solver could not finish a row.

    Examples:
        >>> beliefs = [[[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.25, 0.25, 0.5]]]
        >>> equilibrium(beliefs, wealth=[0.4, 0.4, 0.2], eta=[0.5, 2, 6]).round(4)
        array([[0.5335, 0.3025, 0.164 ]])
    """
    check_choice(solver, SOLVERS, "solver")
    rows = open_rows(as_beliefs(beliefs), n_jobs=n_jobs)
    _, n_agents, n_classes = rows.beliefs.shape
    log_wealth, agents, utilities = _check_terms(n_agents, wealth, eta, risk_tolerance, utility)

    def prices(batch: Batch) -> Floats:
        return np.exp(_log_prices(batch, log_wealth, agents, utilities, solver))

    return rows.stack(prices, (n_classes,))


def trades(
    beliefs: ArrayLike,
    *,
    wealth: ArrayLike | None = None,
    eta: ArrayLike = 1.0,
    risk_tolerance: ArrayLike = 1.0,
    utility: Utility | Utilities | None = None,
) -> Trades:
    """Each agent's investments, effective beliefs and payouts on one row.

    `beliefs` has shape (agents, classes); the options are those of `equilibrium`.

    Examples:
        >>> trades([[0.9, 0.1], [0.3, 0.7]]).payouts
        array([[0.75 , 0.125],
               [0.25 , 0.875]])
    """
    (batch,) = Rows(as_beliefs(as_one_row(beliefs)))
    n_agents = batch.beliefs.shape[1]
    return settle(batch, *_check_terms(n_agents, wealth, eta, risk_tolerance, utility))


def settle(batch: Batch, log_wealth: Floats, agents: Agents, utilities: Utilities) -> Trades:
    """The trades on a batch of one row."""
    u = _log_prices(batch, log_wealth, agents, utilities, "newton")
    economy = make_economy(batch, log_wealth, agents)
    prices = np.exp(u[0])
    wealth = np.exp(log_wealth).reshape(-1, 1)
    paid = np.where(economy.trading[0, :, None], payouts(economy, u, utilities)[0], wealth)
    investments = np.where(economy.is_open, paid * prices, 0.0)
    return Trades(
        prices=prices,
        investments=investments,
        effective_beliefs=investments / np.where(wealth > 0, wealth, np.nan),
        payouts=np.where(economy.is_open, paid, np.nan),
    )


def _check_terms(
    n_agents: int,
    wealth: ArrayLike | None,
    eta: ArrayLike,
    risk_tolerance: ArrayLike,
    utility: Utility | Utilities | None,
) -> tuple[Floats, Agents, Utilities]:
    log_wealth = log_shares(wealth, n_agents)
    utilities = check_utilities(utility, log_wealth)
    agents = make_agents(eta, risk_tolerance, n_agents)
    # Until their own demand is worked out, agents with a utility stand in as isoelastic ones.
    has_utility = np.array([entry is not None for entry in utilities])
    agents.b[has_utility] = _STAND_IN_B
    agents.tolerance[has_utility] = 0.0
    return log_wealth, agents, utilities


def _log_prices(
    batch: Batch, log_wealth: Floats, agents: Agents, utilities: Utilities, solver: str
) -> Floats:
    u = require_prices(batch, clear(batch, log_wealth, agents, solver))
    if any(utilities):
        return clear_with_utilities(make_economy(batch, log_wealth, agents), u, utilities)
    return u
