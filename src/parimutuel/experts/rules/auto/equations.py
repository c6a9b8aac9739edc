"""The normal equations of a small ridge regression."""

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.core.layout import Layout, Values

N_FEATURES = 4


class Equations(Layout):
    sums = Values(N_FEATURES + 1, N_FEATURES)  # The matrix, and below it the right-hand side.


@borrowing
def fitted(coefficients: Floats, features: Floats) -> float:
    result = 0.0
    for j in range(N_FEATURES):
        result += coefficients[j] * features[j]
    return result


@borrowing
def add_newton_step(
    equations: Equations, features: Floats, coefficients: Floats, pull: float, curvature: float
) -> None:
    """`pull` is minus the loss's slope, and `curvature` its second, at these coefficients."""
    target = curvature * fitted(coefficients, features) + pull
    for j in range(N_FEATURES):
        equations.sums[N_FEATURES, j] += features[j] * target
        for k in range(N_FEATURES):
            equations.sums[j, k] += curvature * features[j] * features[k]


@borrowing
def solve(equations: Equations, penalty: float, work: Floats, coefficients: Floats) -> None:
    """By the decomposition L D Lᵀ, which takes the right-hand side along as a last row."""
    for i in range(N_FEATURES + 1):
        for j in range(N_FEATURES):
            work[i, j] = equations.sums[i, j]
    for j in range(N_FEATURES):
        per_pivot = 1 / (work[j, j] + penalty)
        for i in range(j + 1, N_FEATURES + 1):
            ratio = work[i, j] * per_pivot
            for k in range(N_FEATURES):  # Loops of a fixed length are unrolled.
                if k > j:
                    work[i, k] -= ratio * work[j, k]
            work[i, j] = ratio
    for step in range(N_FEATURES):
        j = N_FEATURES - 1 - step
        coefficients[j] = work[N_FEATURES, j]
        for i in range(j + 1, N_FEATURES):
            coefficients[j] -= work[i, j] * coefficients[i]


@borrowing
def age(equations: Equations, discount: float) -> None:
    for i in range(N_FEATURES + 1):
        for j in range(N_FEATURES):
            equations.sums[i, j] *= discount
