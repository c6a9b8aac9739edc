"""Ridge regression a row at a time, by Givens rotations, which stay exact on badly scaled data.

The state is `factor` = [U | Z], of shape (features, features + targets): U is upper triangular
with UᵀU = aI + Σ x xᵀ, and UᵀZ = Σ x yᵀ. It starts as [√a I | 0].
"""

import math
from typing import Any

import numba
import numpy as np

from parimutuel.core.jit import compiled

_fused: Any = numba.njit(forceinline=True, error_model="numpy", fastmath={"contract"})


@compiled
def whiten(factor: Any, x: Any) -> float:
    """Replace x by v, where Uᵀv = x, and return s = v·v. Ridge predicts v·Z."""
    n_features, s = len(factor), 0.0
    for j in range(n_features):
        v = x[j] = x[j] / factor[j, j]
        s += v * v
        if v != 0:
            rest, upper = x[j + 1 : n_features], factor[j, j + 1 : n_features]
            for k in range(len(rest)):
                rest[k] -= v * upper[k]
    return s


@_fused
def _rotate(factor: Any, j: Any, k: Any, new: float, rotation: Any) -> float:
    """Mix the row's entry `new` into factor[j, k], and return what is left of it."""
    cos, sin, v = rotation
    old = factor[j, k]
    factor[j, k] = cos * old + sin * new
    return new - v * old


@_fused
def _eliminate(factor: Any, row: Any, j: Any, stop: Any, sizes: Any) -> Any:
    """Find the rotation that clears row[j], and apply it to the columns before `stop`.

    `sizes` holds s, √(1 + s) and its inverse. Returns their new values and the rotation.
    """
    if row[j] == 0:
        return sizes, (1.0, 0.0, 0.0)
    s, length, shrink = sizes
    v = row[j] * (1 / factor[j, j])
    s += v * v
    longer = math.sqrt(1 + s) if s < math.inf else math.hypot(length, v)
    inverse = 1 / longer
    rotation = length * inverse, v * inverse * shrink, v
    for k in range(j, stop):
        row[k] = _rotate(factor, j, k, row[k], rotation)
    return (s, longer, inverse), rotation


@_fused
def rotate_in(factor: Any, row: Any) -> float:
    """Take in one row of features followed by targets, and return its s.

    The targets are replaced by the errors of ridge's prediction. The row is kept √(1 + s) times
    too long, so that no rotation has to wait for the square root of the one before.
    """
    # Unsigned indices let the inner loop vectorise. Stores bound it, so it does two rotations.
    one, height, width = np.uintp(1), np.uintp(len(factor)), np.uintp(factor.shape[1])
    sizes, j = (0.0, 1.0, 1.0), np.uintp(0)
    while j + one < height:
        stop = j + one + one
        sizes, first = _eliminate(factor, row, j, stop, sizes)
        sizes, second = _eliminate(factor, row, j + one, stop, sizes)
        if first[2] != 0 or second[2] != 0:
            for k in range(stop, width):
                row[k] = _rotate(factor, j + one, k, _rotate(factor, j, k, row[k], first), second)
        j = stop
    if j < height:
        sizes = _eliminate(factor, row, j, width, sizes)[0]
    return sizes[0]


@compiled
def add_row(factor: Any, row: Any) -> None:
    """Take in one row, which is overwritten. Its targets become the roots of what it adds to J.

    J is the least penalised sum of squares.
    """
    length = math.sqrt(1 + rotate_in(factor, row))
    for k in range(len(factor), factor.shape[1]):
        row[k] /= length


@compiled
def forget(factor: Any, ridge: Any, turn: int, alpha: float, discount: float, row: Any) -> None:
    """Discount the past. `ridge` holds what is left of each feature's regulariser `alpha`.

    One feature a turn has its regulariser topped up: else directions that the data never
    excite would blow up. `row` is scratch space.
    """
    root = math.sqrt(discount)
    for j in range(len(factor)):
        ridge[j] *= discount
        upper = factor[j, j:]
        for k in range(len(upper)):
            upper[k] *= root
    j = turn % len(factor)
    row[:] = 0
    row[j], ridge[j] = math.sqrt(max(alpha - ridge[j], 0.0)), alpha
    add_row(factor, row)


@compiled
def solve(factor: Any, target: int, coefficients: Any) -> None:
    """Write the solution of U w = Z[:, target] to `coefficients`."""
    n_features = len(factor)
    for j in range(n_features - 1, -1, -1):
        total = factor[j, n_features + target]
        for k in range(j + 1, n_features):
            total -= factor[j, k] * coefficients[k]
        coefficients[j] = total / factor[j, j]
