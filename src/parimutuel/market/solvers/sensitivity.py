"""How the equilibrium responds to each agent's terms: one more linear solve a row."""

import math

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.jit import frozen, kernel
from parimutuel.core.lanes import WIDTH, gather, like, scatter, where
from parimutuel.market.agents import Agents
from parimutuel.market.solvers.block import (
    LEAST_ROUGH_LOG_PRICE,
    block_cost,
    evaluate,
    load,
    new_block,
    suit_single_precision,
)
from parimutuel.market.solvers.low_rank import solve

# What is differentiated by, each on a log scale.
TERMS = ("wealth", "b", "power", "floor")

SinglesOrDoubles = NDArray[np.float32 | np.float64]


def sensitivities(
    beliefs: Floats,
    log_wealth: Floats,
    agents: Agents,
    log_prices: Floats,
    slope: Floats,
    *,
    roughly: bool = False,
) -> Floats:
    """Derivatives of shape (rows, terms, agents) of a function with this `slope` in log prices.

    The agents are isoelastic and smooth their beliefs; each row's slope sums to 0.
    `roughly` is in single precision, but for the rows that it cannot hold.
    """
    n_rows, n_agents, n_classes = beliefs.shape
    roughly = roughly and suit_single_precision(agents)
    precision = "float32" if roughly else "float64"
    result: SinglesOrDoubles = np.empty((n_rows, len(TERMS) * n_agents), precision)
    flat_beliefs = frozen(beliefs.reshape(n_rows, n_agents * n_classes))
    log_wealth = frozen(np.atleast_2d(log_wealth))
    _differentiate(flat_beliefs, log_wealth, agents, frozen(log_prices), frozen(slope), result)
    found = result.reshape(n_rows, len(TERMS), n_agents).astype(np.float64, copy=False)
    if not roughly:
        return found
    redo = _beyond_single_precision(log_prices, result)
    if redo.size:
        stakes = np.broadcast_to(log_wealth, (n_rows, n_agents))[redo]
        found[redo] = sensitivities(beliefs[redo], stakes, agents, log_prices[redo], slope[redo])
    return found


def _beyond_single_precision(log_prices: Floats, result: SinglesOrDoubles) -> Integers:
    is_small = log_prices < LEAST_ROUGH_LOG_PRICE
    is_finite = np.isfinite(result)
    if not is_small.any() and is_finite.all():  # The usual case, and quicker than row by row.
        return np.empty(0, np.intp)
    return np.flatnonzero(is_small.any(axis=1) | ~is_finite.all(axis=1))


def _cost(agents: Agents, log_prices: Floats, **_: object) -> Cost:
    n_rows, n_classes = log_prices.shape
    return block_cost(n_rows, len(agents.b), n_classes, n_steps=1)


@interpretable(_cost)
@kernel
def _differentiate(
    beliefs: Floats,
    log_wealth: Floats,
    agents: Agents,
    log_prices: Floats,
    slope: Floats,
    result: SinglesOrDoubles,
) -> None:
    """With v = J⁻ᵀ g / c, m_i = q_i · v and H_ik = W_i q_ik (v_k - m_i):

    ∂/∂W_i = m_i, ∂/∂b_i = Σ_k H_ik (log P_ik - u_k) and ∂/∂log P_ik = b_i H_ik.
    """
    n_rows, n_classes = log_prices.shape
    n_agents = len(agents.b)
    block = new_block(n_agents, n_classes, result.dtype)
    log_beliefs = block.log_beliefs
    wealth = block.wealth
    u = block.log_prices
    v = block.step
    z = block.jacobian.z
    c = block.jacobian.c
    for first in range(0, n_rows, WIDTH):
        load(block, beliefs, log_wealth, agents, first)
        for k in range(n_classes):
            u[k] = like(u, gather(log_prices, first, k))
        evaluate(block, agents.b)
        for k in range(n_classes):
            v[k] = like(u, gather(slope, first, k)) / c[k]
        solve(block.jacobian, v)
        for i in range(n_agents):
            m = by_power = by_price = by_floor = like(u, 0)
            for k in range(n_classes):
                m += c[k] * z[i, k] * v[k]
            # exp(this · log belief) is 1 / (P + floor).
            to_reciprocal = -1 / agents.power[i]
            for k in range(n_classes):
                h = c[k] * z[i, k] * (v[k] - m)
                by_power += h * log_beliefs[i, k]
                by_price += h * u[k]
                by_floor += h * math.exp(to_reciprocal * log_beliefs[i, k])
            b = agents.b[i]
            present = wealth[i] > 0
            by_floor *= agents.power[i] * agents.floor[i]
            by_term = (m, b * (by_power - by_price), b * by_power, b * by_floor)
            for term, value in enumerate(by_term):
                scatter(where(present, wealth[i] * value, 0), result, first, term * n_agents + i)
