"""A block of `WIDTH` markets side by side: loading one, and its agents' demand."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import SUM_TOLERANCE
from parimutuel.core.dispatch import Cost
from parimutuel.core.jit import compiled
from parimutuel.core.lane_math import maximum, minimum
from parimutuel.core.lanes import empty_lanes, gather, like, where
from parimutuel.market.agents import Agents
from parimutuel.market.solvers.lane_types import LaneArray, LaneMask
from parimutuel.market.solvers.low_rank import System, new_system

# A poorer agent could matter to a price that underflows, which only logarithms can follow.
_LEAST_LOG_SHARE = -200.0
# Single precision loses wealths under e⁻⁸⁷, which no price above this depends on.
LEAST_ROUGH_LOG_PRICE = -60.0
# Single precision underflows at about 1e-38.
_LEAST_ROUGH_FLOOR = 1e-36


class Block(NamedTuple):
    """Arrays of lanes. A class that nobody believes in has `is_open` 0 and log price 0."""

    log_beliefs: LaneArray  # (agents, classes)
    wealth: LaneArray  # (agents,); the others are (classes,)
    is_open: LaneArray
    log_prices: LaneArray
    demand: LaneArray
    step: LaneArray
    jacobian: System


def suit_single_precision(agents: Agents) -> bool:
    """Whether smoothing keeps every belief from underflowing there."""
    return bool(agents.floor.min() > _LEAST_ROUGH_FLOOR)


def block_cost(n_rows: int, n_agents: int, n_classes: int, n_steps: int) -> Cost:
    """Of a kernel that loads blocks and takes this many Newton steps, as a fit often calls it."""
    size = min(n_agents, n_classes)
    to_load = 30 * n_agents * n_classes
    to_step = n_agents * n_classes * (12 + size)
    # The interpreter does each operation on all the rows at once, with one call of NumPy.
    seconds_each = 1.5e-6 + 1e-9 * n_rows
    seconds = (to_load + n_steps * to_step) * seconds_each
    return Cost(interpreting=seconds, compiling=4 + n_steps, calls=100)


@compiled
def new_block(n_agents: int, n_classes: int, dtype: DTypeLike) -> Block:
    return Block(
        empty_lanes((n_agents, n_classes), dtype),
        empty_lanes((n_agents,), dtype),
        empty_lanes((n_classes,), dtype),
        empty_lanes((n_classes,), dtype),
        empty_lanes((n_classes,), dtype),
        empty_lanes((n_classes,), dtype),
        new_system(n_agents, n_classes, dtype),
    )


@compiled
def load(block: Block, beliefs: Floats, log_wealth: Floats, agents: Agents, first: int) -> LaneMask:
    """Fill the block from row `first` on, priced at the mixture; mask the rows that are sound.

    `beliefs` has shape (rows, agents * classes), and `log_wealth` (rows or 1, agents).
    """
    log_beliefs, wealth, is_open, u = block[:4]
    n_agents, n_classes = log_beliefs.shape
    smoothed = block.jacobian.z
    zero = like(u, 0)

    # Check the beliefs. An agent that abstains has no numbers, and gets no wealth.
    sound = zero == 0  # True on every row.
    richest = zero - np.inf
    for i in range(n_agents):
        total = least = n_numbers = zero
        for k in range(n_classes):
            p = like(u, gather(beliefs, first, i * n_classes + k))
            total += p
            least = minimum(least, p)
            n_numbers += where(p == p, zero + 1, 0)  # noqa: PLR0124
            smoothed[i, k] = p + agents.floor[i]
        sums_to_one = (total >= 1 - SUM_TOLERANCE) & (total <= 1 + SUM_TOLERANCE)
        sound &= (n_numbers == 0) | (sums_to_one & (least == 0))
        wealth[i] = where(sums_to_one, like(u, gather(log_wealth, first, i)), -np.inf)
        richest = maximum(richest, wealth[i])

    # Wealth is taken relative to the richest, so that it cannot overflow.
    total = zero
    for i in range(n_agents):
        log_share = wealth[i] - richest
        sound &= (log_share > _LEAST_LOG_SHARE) | (log_share == -np.inf)
        wealth[i] = math.exp(log_share)
        total += wealth[i]

    # The opening prices are the mean of the beliefs, weighted by wealth.
    for k in range(n_classes):
        is_open[k] = u[k] = zero
    for i in range(n_agents):
        wealth[i] /= total
        for k in range(n_classes):
            p = where(wealth[i] > 0, smoothed[i, k], 0)
            log_beliefs[i, k] = agents.power[i] * math.log(p)
            is_open[k] += p
            u[k] += wealth[i] * p
    for k in range(n_classes):
        is_open[k] = where(is_open[k] > 0, zero + 1, 0)
        u[k] = where(is_open[k] > 0, math.log(u[k]), 0)
    return sound


@compiled
def evaluate(block: Block, b: Floats) -> None:
    """Demand over price, and its Jacobian, at the block's log prices.

    Everything is relative to the price, so that tiny prices keep their precision:
    z_ik = q_ik / c_k is what a unit of wealth pays if class k occurs, and demand = Σ_i W_i z_ik.
    """
    log_beliefs, wealth, is_open, u, demand = block[:5]
    a, g, z, c = block.jacobian[:4]
    n_agents, n_classes = z.shape
    for k in range(n_classes):
        c[k] = math.exp(u[k]) * is_open[k]
        demand[k] = a[k] = 1 - is_open[k]
    for i in range(n_agents):
        b_i = like(z, b[i])
        cost = like(z, 0)
        for k in range(n_classes):
            z[i, k] = math.exp(b_i * (log_beliefs[i, k] - u[k]))
            cost += c[k] * z[i, k]
        per_cost = where(wealth[i] > 0, 1 / cost, 0)
        for k in range(n_classes):
            z[i, k] *= per_cost
            demand[k] += wealth[i] * z[i, k]
            a[k] += wealth[i] * b_i * z[i, k]
        g[i] = wealth[i] * (1 - b_i)
