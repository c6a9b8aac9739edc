"""The solver for any row: damped Newton steps, then continuation from logarithmic agents."""

import math

import numpy as np

from parimutuel.core.arrays import Floats, log
from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.errors import ConvergenceError
from parimutuel.core.jit import compiled, frozen, kernel
from parimutuel.core.vectors import log_sum_exp
from parimutuel.market.solvers.demand import opening_prices, pooled_exponentials
from parimutuel.market.solvers.economy import Economy
from parimutuel.market.solvers.newton import Point, Row, evaluate, newton_step

_ACCURACY = 1e-9
_STAGE_EVALUATIONS = 30
_FIRST_STAGE_EVALUATIONS = 1000
_MAX_STAGES = 3000
_FIRST_STRIDE = 0.25


def clear_safely(economy: Economy) -> Floats:
    u = opening_prices(economy)
    tolerance, pool = pooled_exponentials(economy)
    failed = _clear_rows(
        frozen(economy.log_beliefs),
        frozen(economy.log_wealth),
        frozen(economy.b),
        frozen(log(tolerance)),
        frozen(pool),
        u,
    )
    if failed >= 0:
        raise ConvergenceError(f"row {economy.numbers[failed]}: the prices did not converge")
    return u


def solving_seconds(log_beliefs: Floats) -> float:
    """About what the interpreter takes for `clear_row` on each of these rows."""
    return 3e-6 * log_beliefs.size * (20 + min(log_beliefs.shape[1:]))


def _cost(log_beliefs: Floats, **_: object) -> Cost:
    return Cost(interpreting=solving_seconds(log_beliefs), compiling=10)


@interpretable(_cost)
@kernel
def _clear_rows(
    log_beliefs: Floats,
    log_wealth: Floats,
    b: Floats,
    log_tolerance: Floats,
    pool: Floats,
    u: Floats,
) -> int:
    """Improve the log prices u in place; return the first row that fails, or -1."""
    for t in range(len(u)):
        if not clear_row(log_beliefs[t], log_wealth[t], b, log_tolerance[t], pool[t], u[t]):
            return t
    return -1


@compiled
def clear_row(
    log_beliefs: Floats,
    log_wealth: Floats,
    b: Floats,
    log_tolerance: float,
    pool: Floats,
    u: Floats,
) -> bool:
    """Move u from the opening prices to the equilibrium; closed classes have u = -inf."""
    traders = [i for i in range(len(b)) if b[i] > 0 and log_wealth[i] > -math.inf]
    goods = [k for k in range(len(u)) if u[k] > -math.inf]
    if len(traders) == 0 or len(goods) == 1:
        return True

    # The solver is given only the agents that trade, and the classes that are open.
    beliefs = np.empty((len(traders), len(goods)))
    wealth = np.empty(len(traders))
    own_b = np.empty(len(traders))
    own_u = np.empty(len(goods))
    own_pool = np.empty(len(goods))
    for j, k in enumerate(goods):
        own_u[j] = u[k]
        own_pool[j] = pool[k]
    for n, i in enumerate(traders):
        wealth[n] = log_wealth[i]
        own_b[n] = b[i]
        for j, k in enumerate(goods):
            beliefs[n, j] = log_beliefs[i, k]
    log_total = log_sum_exp(wealth)
    for n in range(len(traders)):
        wealth[n] -= log_total
    row = Row(beliefs, wealth, log_tolerance - log_total, own_pool)

    solved = _descend(row, own_b, own_u, _STAGE_EVALUATIONS) or _continue(row, own_b, own_u)
    for j, k in enumerate(goods):
        u[k] = own_u[j]
    return solved


@compiled
def _continue(row: Row, b: Floats, u: Floats) -> bool:
    """Solve with b^θ in place of b, raising θ from 0 to 1 in strides that adapt."""
    staged = np.ones(len(b))
    if not _descend(row, staged, u, _FIRST_STAGE_EVALUATIONS):
        return False
    reached = 0.0
    stride = _FIRST_STRIDE
    for _ in range(_MAX_STAGES):
        theta = min(1.0, reached + stride)
        for i in range(len(b)):
            staged[i] = b[i] ** theta
        if not _descend(row, staged, u, _STAGE_EVALUATIONS):
            stride /= 4
        elif theta == 1:
            return True
        else:
            reached = theta
            stride = 2 * stride
    return False


@compiled
def _descend(row: Row, b: Floats, u: Floats, evaluations: int) -> bool:
    """Damped Newton steps from u, which is changed only if they converge."""
    # Risk-averse demand responds weakly to price, so it must match the more closely.
    tolerance = _ACCURACY
    for b_i in b:
        tolerance = min(tolerance, 1000 * b_i * _ACCURACY)
    mu = 0.0
    if row.log_tolerance > -math.inf:
        mu = math.exp(-row.log_tolerance)
        for k in range(len(u)):
            mu -= math.exp(u[k]) * (u[k] - row.pool[k])
    point = evaluate(row, b, u.copy(), mu)
    step, mu_step = newton_step(row, b, point)
    length = 1.0
    for _ in range(evaluations):
        converged = True
        for residual in point.residual:
            converged &= abs(residual) < tolerance
        if converged:
            length = 1.0
        moved = np.empty(len(u))
        for k in range(len(u)):
            moved[k] = point.u[k] + length * step[k]
        trial = evaluate(row, b, moved, point.mu + length * mu_step)
        if converged:
            best = trial if math.isfinite(_size(row, trial)) else point
            for k in range(len(u)):
                u[k] = best.u[k]
            return True
        if _size(row, trial) < _size(row, point):
            point = trial
            length = min(1.0, 2 * length)
            step, mu_step = newton_step(row, b, point)
        else:
            length /= 2
    return False


@compiled
def _size(row: Row, point: Point) -> float:
    """‖F‖², or without exponential agents ‖F - mean F‖², which the price level cannot move."""
    mean = 0.0
    if row.log_tolerance == -math.inf:
        for residual in point.residual:
            mean += residual / len(point.residual)
    size = 0.0
    for residual in point.residual:
        size += (residual - mean) ** 2
    return size
