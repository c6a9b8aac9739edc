"""The solver for any row: damped Newton steps, then continuation from logarithmic agents."""

import math
from typing import Any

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


def clear_safely(economy: Economy) -> Floats:
    u = opening_prices(economy)
    total, pool = pooled_exponentials(economy)
    arrays = (economy.log_beliefs, economy.log_wealth, economy.b, log(total), pool)
    failed = _clear_rows(*(frozen(array) for array in arrays), u)  # type: ignore[call-arg]
    if failed >= 0:
        raise ConvergenceError(f"row {economy.numbers[failed]}: the prices did not converge")
    return u


def solving_seconds(log_beliefs: Any) -> float:
    """About what the interpreter takes for `clear_row` on each of these rows."""
    return 3e-6 * log_beliefs.size * (20 + min(log_beliefs.shape[1:]))


def _cost(log_beliefs: Any, **_: Any) -> Cost:
    return Cost(solving_seconds(log_beliefs), 10)


@interpretable(_cost)
@kernel
def _clear_rows(
    log_beliefs: Any, log_wealth: Any, b: Any, log_tolerance: Any, pool: Any, u: Any
) -> int:
    """Improve the log prices u in place; return the first row that fails, or -1."""
    for t in range(len(u)):
        if not clear_row(log_beliefs[t], log_wealth[t], b, log_tolerance[t], pool[t], u[t]):
            return t
    return -1


@compiled
def clear_row(
    log_beliefs: Any, log_wealth: Any, b: Any, log_tolerance: float, pool: Any, u: Any
) -> bool:
    """Move u from the opening prices to the equilibrium; closed classes have u = -inf."""
    traders = [i for i in range(len(b)) if b[i] > 0 and log_wealth[i] > -math.inf]
    goods = [k for k in range(len(u)) if u[k] > -math.inf]
    if len(traders) == 0 or len(goods) == 1:
        return True
    beliefs = np.empty((len(traders), len(goods)))
    wealth, own_b = np.empty(len(traders)), np.empty(len(traders))
    start, own_pool = np.empty(len(goods)), np.empty(len(goods))
    for j, k in enumerate(goods):
        start[j], own_pool[j] = u[k], pool[k]
    for n, i in enumerate(traders):
        wealth[n], own_b[n] = log_wealth[i], b[i]
        for j, k in enumerate(goods):
            beliefs[n, j] = log_beliefs[i, k]
    log_total = log_sum_exp(wealth)
    for n in range(len(traders)):
        wealth[n] -= log_total
    row = Row(beliefs, wealth, log_tolerance - log_total, own_pool)

    solved = _descend(row, own_b, start, _STAGE_EVALUATIONS) or _continue(row, own_b, start)
    for j, k in enumerate(goods):
        u[k] = start[j]
    return solved


@compiled
def _continue(row: Row, b: Any, u: Any) -> bool:
    """Solve with b^θ in place of b, raising θ from 0 to 1 in strides that adapt."""
    staged = np.ones(len(b))
    if not _descend(row, staged, u, _FIRST_STAGE_EVALUATIONS):
        return False
    reached, stride = 0.0, 0.25
    for _ in range(_MAX_STAGES):
        theta = min(1.0, reached + stride)
        for i in range(len(b)):
            staged[i] = b[i] ** theta
        if not _descend(row, staged, u, _STAGE_EVALUATIONS):
            stride /= 4
        elif theta == 1:
            return True
        else:
            reached, stride = theta, 2 * stride
    return False


@compiled
def _descend(row: Row, b: Any, u: Any, evaluations: int) -> bool:
    """Damped Newton steps from u, which is changed only if they converge."""
    tolerance, mu = _ACCURACY, 0.0
    for b_i in b:
        tolerance = min(tolerance, 1000 * b_i * _ACCURACY)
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
            point, length = trial, min(1.0, 2 * length)
            step, mu_step = newton_step(row, b, point)
        else:
            length /= 2
    return False


@compiled
def _size(row: Row, point: Point) -> float:
    """‖F‖², or without exponential agents ‖F - mean F‖², which the price level cannot move."""
    mean, size = 0.0, 0.0
    if row.log_tolerance == -math.inf:
        for residual in point.residual:
            mean += residual / len(point.residual)
    for residual in point.residual:
        size += (residual - mean) ** 2
    return size
