"""One row's clearing equations and Newton step, in logarithms so that nothing underflows."""

import math
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import compiled
from parimutuel.core.vectors import log_sum_exp

# Past this, asinh x grows as log x does, so x need not be formed and cannot overflow.
_LARGEST_LOG = 40.0


class Row(NamedTuple):
    """The isoelastic agents that trade, on the open classes, and the exponential agents as one.

    The isoelastic wealths sum to 1, and the tolerance T is on that scale; -inf means none.
    """

    log_beliefs: Floats
    log_wealth: Floats
    log_tolerance: float
    pool: Floats


class Point(NamedTuple):
    """Log prices u and the exponential agents' multiplier μ, and the equations there.

    The residual F changes by -(demand_slope · J s + price_slope · (s + δ)) with steps s and δ.
    """

    u: Floats
    mu: float
    residual: Floats
    log_returns: Floats  # log(q_ik / c_k)
    log_demand: Floats  # log(d_k / c_k)
    demand_slope: Floats
    price_slope: Floats


@compiled
def evaluate(row: Row, b: Floats, u: Floats, mu: float) -> Point:
    """The equations at u, which is first shifted in place so that the prices sum to 1."""
    n_agents, n_classes = row.log_beliefs.shape
    level = log_sum_exp(u)
    for k in range(n_classes):
        u[k] -= level
    log_returns = np.empty((n_agents, n_classes))
    terms = np.empty(max(n_agents, n_classes))
    for i in range(n_agents):
        for k in range(n_classes):
            log_returns[i, k] = b[i] * (row.log_beliefs[i, k] - u[k])
            terms[k] = log_returns[i, k] + u[k]
        log_cost = log_sum_exp(terms[:n_classes])
        for k in range(n_classes):
            log_returns[i, k] -= log_cost

    residual = np.empty(n_classes)
    log_demand = np.empty(n_classes)
    demand_slope = np.empty(n_classes)
    price_slope = np.empty(n_classes)
    for k in range(n_classes):
        for i in range(n_agents):
            terms[i] = row.log_wealth[i] + log_returns[i, k]
        log_demand[k] = log_sum_exp(terms[:n_agents])
        if row.log_tolerance == -math.inf:
            residual[k] = log_demand[k]
            demand_slope[k] = 1.0
            price_slope[k] = 0.0
            continue
        # What isoelastic agents buy, x, must be what exponential agents sell, y.
        log_x = log_demand[k] - row.log_tolerance
        y = mu + u[k] - row.pool[k]
        x = math.exp(min(log_x, _LARGEST_LOG))
        residual[k] = math.asinh(x) + max(log_x - _LARGEST_LOG, 0.0) - math.asinh(y)
        demand_slope[k] = x / math.hypot(1.0, x)
        price_slope[k] = 1 / math.hypot(1.0, y)
    return Point(u, mu, residual, log_returns, log_demand, demand_slope, price_slope)


@compiled
def newton_step(row: Row, b: Floats, point: Point) -> tuple[Floats, float]:
    """The steps s in u and δ in μ.

    J_kl = [k = l] Σ_i S_ik b_i + Σ_i S_ik (1 - b_i) q_il, with S_ik agent i's share of demand.
    """
    n_agents, n_classes = row.log_beliefs.shape
    # Each equation is divided by its diagonal, which leaves the matrix I + left q.
    left = np.empty((n_classes, n_agents))
    q = np.empty((n_agents, n_classes))
    sides = np.empty((n_classes, 2))  # Two right-hand sides: the residual, and the response to δ.
    for k in range(n_classes):
        diagonal = point.price_slope[k]
        for i in range(n_agents):
            q[i, k] = math.exp(point.log_returns[i, k] + point.u[k])
            share = 0.0
            if point.demand_slope[k] > 0:
                log_share = row.log_wealth[i] + point.log_returns[i, k] - point.log_demand[k]
                share = point.demand_slope[k] * math.exp(log_share)
            diagonal += share * b[i]
            left[k, i] = share * (1 - b[i])
        for i in range(n_agents):
            left[k, i] /= diagonal
        sides[k, 0] = point.residual[k] / diagonal
        sides[k, 1] = point.price_slope[k] / diagonal
    _solve_identity_plus(left, q, sides)

    step = np.empty(n_classes)
    mu_step = 0.0
    if row.log_tolerance > -math.inf:  # δ is set by Σ_k c_k s_k = 0.
        drift = 0.0
        response = 0.0
        for k in range(n_classes):
            drift += math.exp(point.u[k]) * sides[k, 0]
            response += math.exp(point.u[k]) * sides[k, 1]
        mu_step = drift / response
    for k in range(n_classes):
        step[k] = sides[k, 0] - mu_step * sides[k, 1]
    return step, mu_step


@compiled
def _solve_identity_plus(left: Floats, right: Floats, sides: Floats) -> None:
    """Solve (I + left right) x = sides in place, by Woodbury's identity if that is smaller."""
    if left.shape[0] <= left.shape[1]:
        _eliminate(_product(left, right), sides)
        return
    reduced = _product(right, sides)
    _eliminate(_product(right, left), reduced)
    correction = _product(left, reduced)
    for k in range(len(sides)):
        for j in range(sides.shape[1]):
            sides[k, j] -= correction[k, j]


@compiled
def _product(left: Floats, right: Floats) -> Floats:
    # BLAS would start threads of its own, and raises on the NaN of a failed step.
    product = np.zeros((left.shape[0], right.shape[1]))
    for p in range(left.shape[0]):
        for r in range(left.shape[1]):
            factor = left[p, r]
            for q in range(right.shape[1]):
                product[p, q] += factor * right[r, q]
    return product


@compiled
def _eliminate(matrix: Floats, sides: Floats) -> None:
    """Solve (I + matrix) x = sides in place. It is a scaled definite matrix: no pivoting."""
    size, n_sides = sides.shape
    for p in range(size):
        matrix[p, p] += 1
        for r in range(p + 1, size):
            factor = matrix[r, p] / matrix[p, p]
            for q in range(p + 1, size):
                matrix[r, q] -= factor * matrix[p, q]
            for j in range(n_sides):
                sides[r, j] -= factor * sides[p, j]
    for p in range(size - 1, -1, -1):
        for j in range(n_sides):
            for q in range(p + 1, size):
                sides[p, j] -= matrix[p, q] * sides[q, j]
            sides[p, j] /= matrix[p, p]
