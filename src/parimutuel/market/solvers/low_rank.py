"""Linear systems that are diagonal plus low rank, for `WIDTH` rows at once.

The matrix is diag(a) + Zᵀ diag(g) Z diag(c), with Z of shape (agents, classes). Scaled by c
it is positive definite, so elimination needs no pivoting; and c is never divided by, so a
price may underflow.
"""

from typing import NamedTuple

from numpy.typing import DTypeLike

from parimutuel.core.jit import compiled
from parimutuel.core.lanes import empty_lanes, like
from parimutuel.market.solvers.lane_types import LaneArray


class System(NamedTuple):
    """The matrix, in the first four, and room to solve with it."""

    a: LaneArray
    g: LaneArray
    z: LaneArray
    c: LaneArray
    gram: LaneArray
    c_over_a: LaneArray
    ones: LaneArray
    reduced: LaneArray


@compiled
def new_system(n_agents: int, n_classes: int, dtype: DTypeLike) -> System:
    size = min(n_agents, n_classes)
    ones = empty_lanes((n_agents,), dtype)
    for i in range(n_agents):
        ones[i] = like(ones, 1)
    return System(
        empty_lanes((n_classes,), dtype),
        empty_lanes((n_agents,), dtype),
        empty_lanes((n_agents, n_classes), dtype),
        empty_lanes((n_classes,), dtype),
        empty_lanes((size, size), dtype),
        empty_lanes((n_classes,), dtype),
        ones,
        empty_lanes((n_agents,), dtype),
    )


@compiled
def solve(system: System, x: LaneArray) -> None:
    """Replace the right-hand side `x` by the solution."""
    a, g, z, c, gram, c_over_a, ones, reduced = system
    n_agents, n_classes = z.shape
    if n_classes <= n_agents:
        _weighted_gram(z, g, gram)
        _eliminate(a, gram, c, x)
        return
    # Woodbury's identity leaves a system of the same form, with one unknown an agent.
    for k in range(n_classes):
        c_over_a[k] = c[k] / a[k]
    for i in range(n_agents):
        total = like(x, 0)
        for k in range(n_classes):
            total += z[i, k] * c_over_a[k] * x[k]
        reduced[i] = total
    _weighted_gram(z.T, c_over_a, gram)
    _eliminate(ones, gram, g, reduced)
    for i in range(n_agents):
        pull = g[i] * reduced[i]
        for k in range(n_classes):
            x[k] -= pull * z[i, k]
    for k in range(n_classes):
        x[k] /= a[k]


@compiled
def _weighted_gram(z: LaneArray, weight: LaneArray, gram: LaneArray) -> None:
    """The lower triangle of Zᵀ diag(weight) Z."""
    n_terms, size = z.shape
    for p in range(size):
        for q in range(p + 1):
            gram[p, q] = like(gram, 0)
    # Four terms at a time, so that memory traffic does not outweigh the arithmetic.
    for r in range(0, n_terms - 3, 4):
        for p in range(size):
            w0 = weight[r] * z[r, p]
            w1 = weight[r + 1] * z[r + 1, p]
            w2 = weight[r + 2] * z[r + 2, p]
            w3 = weight[r + 3] * z[r + 3, p]
            for q in range(p + 1):
                total = gram[p, q] + w0 * z[r, q] + w1 * z[r + 1, q]
                gram[p, q] = total + w2 * z[r + 2, q] + w3 * z[r + 3, q]
    for r in range(n_terms - n_terms % 4, n_terms):
        for p in range(size):
            w0 = weight[r] * z[r, p]
            for q in range(p + 1):
                gram[p, q] += w0 * z[r, q]


@compiled
def _eliminate(diagonal: LaneArray, gram: LaneArray, scale: LaneArray, x: LaneArray) -> None:
    """Solve (diag(diagonal) + gram diag(scale)) s = x in place, overwriting `gram`."""
    size = len(x)
    for p in range(size):
        for q in range(p + 1):
            entry = gram[p, q]
            for r in range(q):
                entry -= gram[p, r] * gram[r, q]
            gram[p, q] = entry
            if q < p:
                # The upper triangle receives the factor U; the diagonal holds 1 / pivot.
                gram[q, p] = entry * gram[q, q] * scale[q]
                x[p] -= gram[q, p] * x[q]
        gram[p, p] = 1 / (diagonal[p] + gram[p, p] * scale[p])
    for p in range(size - 1, -1, -1):
        entry = x[p]
        for q in range(p + 1, size):
            entry -= gram[q, p] * scale[q] * x[q]
        x[p] = entry * gram[p, p]
