"""The fast path: undamped Newton steps for isoelastic agents, on `WIDTH` rows at once."""

import math

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.jit import compiled, kernel
from parimutuel.core.lane_math import maximum
from parimutuel.core.lanes import WIDTH, empty_lanes, every, like, scatter, where
from parimutuel.market.agents import Agents
from parimutuel.market.solvers.block import (
    LEAST_ROUGH_LOG_PRICE,
    Block,
    block_cost,
    evaluate,
    load,
    new_block,
)
from parimutuel.market.solvers.lane_types import LaneMask
from parimutuel.market.solvers.low_rank import solve

_MAX_STEPS = 10
_ROUGH_STEP = 2e-3  # After a step this short, single precision has little left to give.
_ACCURACY = 2e-10


def _cost(agents: Agents, log_prices: Floats, **_: object) -> Cost:
    n_rows, n_classes = log_prices.shape
    return block_cost(n_rows, len(agents.b), n_classes, n_steps=5)


@interpretable(_cost)
@kernel
def clear_blocks(beliefs: Floats, log_wealth: Floats, agents: Agents, log_prices: Floats) -> None:
    """Write each row's log prices, or NaN where the row is faulty or did not converge."""
    n_rows, n_classes = log_prices.shape
    b = agents.b
    block = new_block(len(b), n_classes, np.float64)
    rough = new_block(len(b), n_classes, np.float32)
    # A step s leaves an error of order s² times the curvature, over the least slope.
    curvature = 1.0
    slope = 1.0
    for b_i in b:
        curvature = max(curvature, b_i * b_i)
        slope = min(slope, b_i)
    last_step = math.sqrt(_ACCURACY * slope / curvature)
    u = block.log_prices
    for first in range(0, n_rows, WIDTH):
        sound = load(block, beliefs, log_wealth, agents, first)
        _approach(block, rough, b)
        solved = sound & _iterate(block, b, last_step)
        _normalise(block)
        for k in range(n_classes):
            log_price = where(block.is_open[k] > 0, u[k], -np.inf)
            scatter(where(solved, log_price, np.nan), log_prices, first, k)


@interpretable(_cost)
@kernel
def clear_roughly(beliefs: Floats, log_wealth: Floats, agents: Agents, log_prices: Floats) -> None:
    """As `clear_blocks`, in single precision throughout: off by about 1e-6 times the largest η."""
    n_rows, n_classes = log_prices.shape
    block = new_block(len(agents.b), n_classes, np.float32)
    u = block.log_prices
    doubles = empty_lanes((1,), np.float64)  # Only to tell `like` the precision of the result.
    for first in range(0, n_rows, WIDTH):
        solved = load(block, beliefs, log_wealth, agents, first)
        solved &= _converge_roughly(block, agents.b)
        _normalise(block)
        for k in range(n_classes):
            solved &= (block.is_open[k] > 0) & (u[k] > LEAST_ROUGH_LOG_PRICE)
        for k in range(n_classes):
            scatter(like(doubles, where(solved, u[k], np.nan)), log_prices, first, k)


@compiled
def _approach(block: Block, rough: Block, b: Floats) -> None:
    """Take the first steps in single precision, which is more than twice as quick."""
    n_agents, n_classes = block.log_beliefs.shape
    u = block.log_prices
    rough_u = rough.log_prices
    for i in range(n_agents):
        rough.wealth[i] = like(rough_u, block.wealth[i])
        for k in range(n_classes):
            rough.log_beliefs[i, k] = like(rough_u, block.log_beliefs[i, k])
    for k in range(n_classes):
        rough.is_open[k] = like(rough_u, block.is_open[k])
        rough_u[k] = like(rough_u, u[k])
    converged = _converge_roughly(rough, b)
    for k in range(n_classes):
        u[k] = where(converged, like(u, rough_u[k]), u[k])


@compiled
def _converge_roughly(block: Block, b: Floats) -> LaneMask:
    # From afar, the Jacobian's diagonal alone gives as good a step as the whole of it.
    evaluate(block, b)
    u = block.log_prices
    for k in range(len(u)):
        u[k] += block.demand[k] * math.log(block.demand[k]) / block.jacobian.a[k]
    _normalise(block)
    return _iterate(block, b, _ROUGH_STEP)


@compiled
def _iterate(block: Block, b: Floats, last_step: float) -> LaneMask:
    """Step each row until it takes one shorter than `last_step`; mask the rows that did."""
    u = block.log_prices
    demand = block.demand
    step = block.step
    length = like(u, np.inf)
    for _ in range(_MAX_STEPS):
        evaluate(block, b)
        moving = length >= last_step
        longest = like(u, 0)
        total = like(u, 0)
        for k in range(len(u)):
            residual = math.log(demand[k])
            step[k] = demand[k] * residual
            # The residual counts too: a Jacobian that overflows gives a step of 0.
            longest = maximum(longest, maximum(residual, 0 - residual))
        solve(block.jacobian, step)
        for k in range(len(u)):
            u[k] += where(moving, step[k], 0)
            longest = maximum(longest, maximum(step[k], 0 - step[k]))
            total += step[k]
        # Adding 0 * total turns a step that is not finite into NaN, which stops the row.
        length = where(moving, longest + 0 * total, length)
        if every(where(length >= last_step, length, 0) == 0):
            break
    return length < last_step


@compiled
def _normalise(block: Block) -> None:
    """Make the prices sum to 1."""
    u = block.log_prices
    total = like(u, 0)
    for k in range(len(u)):
        total += math.exp(u[k]) * block.is_open[k]
    log_total = math.log(total)
    for k in range(len(u)):
        u[k] -= log_total * block.is_open[k]
