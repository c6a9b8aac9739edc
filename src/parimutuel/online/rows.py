"""Dense and sparse rows in one form, so that a compiled loop costs by their non-zeros."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.jit import frozen, inlined, kernel
from parimutuel.online.limits import MAX_VALUE
from parimutuel.online.margins import decide_row
from parimutuel.online.one_row import DECLINED, MATRIX, ROW, VECTOR, Row, entry_point

_NO_INDEX = frozen([], np.intp)


class Rows(NamedTuple):
    """`load` copies a row to `x`, and its columns to `at`. An intercept takes column 0."""

    values: Floats
    columns: Integers  # Empty for dense rows, as is `starts`.
    starts: Integers
    n_rows: int
    first: int  # The column of the first feature.
    x: Floats
    at: Any


def as_rows(X: Any, constant: float) -> Rows:
    """A checked array or CSR matrix, with a constant feature in front unless that is 0."""
    if sparse.issparse(X):
        layout = frozen(X.data), frozen(X.indices, np.intp), frozen(X.indptr, np.intp)
        longest = int((X.indptr[1:] - X.indptr[:-1]).max(initial=0))
    else:
        layout, longest = (frozen(X).ravel(), _NO_INDEX, _NO_INDEX), X.shape[1]
    first = int(constant != 0)
    x, at = np.full(first + longest, float(constant)), np.arange(first + longest, dtype=np.uintp)
    return Rows(*layout, X.shape[0], first, x, at)


def stack(above: Any, below: Any) -> Any:
    """A new matrix of both; sparse if either is."""
    if sparse.issparse(above) or sparse.issparse(below):
        return sparse.vstack([sparse.csr_array(above), sparse.csr_array(below)], format="csr")
    return np.concatenate([above, below])


def writable(state: Floats) -> Floats:
    """joblib maps a model's large arrays read-only, when it loads one or sends it to a worker."""
    return state if state.flags.writeable else np.array(state)


def linear_scores(X: Any, constant: float, weights: Floats) -> Floats:
    """Shape (rows, outputs), summed in the order that the learning loops use."""
    scores = np.empty((X.shape[0], len(weights)))
    _score_rows(as_rows(X, constant), frozen(weights), scores)
    return scores


def intercept_of(weights: Floats, constant: float) -> Floats:
    return weights[..., 0] * constant


def coef_of(weights: Floats, constant: float) -> Floats:
    return weights[..., int(constant != 0) :].copy()


@inlined
def as_one_row(row: Row, constant: float) -> Rows:
    """Like `as_rows`, for one unchecked row. It has no rows if a value is out of range.

    With no `starts`, `load` leaves `at` alone, so a sparse row's columns are put there now.
    """
    (values, columns), first = row, 1 if constant != 0 else 0
    size, moderate = first + values.shape[1], True
    x, at = np.empty(size), np.empty(size, np.uintp)
    if first:
        x[0], at[0] = constant, 0
    for j in range(values.shape[1]):
        x[first + j], at[first + j] = values[0, j], first + (columns[j] if len(columns) else j)
        moderate &= abs(values[0, j]) <= MAX_VALUE
    return Rows(x[first:], columns[:0], columns[:0], 1 if moderate else 0, first, x, at)


@inlined
def load(rows: Rows, t: int) -> int:
    """Make row t the current one. Returns its number of entries."""
    first = np.uintp(rows.first)  # Unsigned indices spare numba its test for negative ones.
    if len(rows.starts) == 0:
        size = len(rows.x) - rows.first
        start = t * size
    else:
        start, size = rows.starts[t], rows.starts[t + 1] - rows.starts[t]
        for i in range(size):
            rows.at[first + np.uintp(i)] = rows.first + rows.columns[np.uintp(start + i)]
    for i in range(size):
        rows.x[first + np.uintp(i)] = rows.values[np.uintp(start + i)]
    return rows.first + size


@inlined
def scatter(rows: Rows, size: int, dense: Any) -> None:
    """Write the current row out in full."""
    for j in range(len(dense)):
        dense[j] = 0
    for i in range(size):
        dense[rows.at[i]] = rows.x[i]


@inlined
def square_norm(values: Any, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += values[i] * values[i]
    return total


@inlined
def score_row(rows: Rows, size: int, weights: Any, scores: Any, t: int) -> None:
    """scores[t] = weights @ x."""
    for k in range(len(weights)):
        total = 0.0
        for i in range(size):
            total += weights[k, rows.at[i]] * rows.x[i]
        scores[t, k] = total


@inlined
def add_row(rows: Rows, size: int, step: float, direction: Any, weights: Any) -> None:
    """weights += step · direction ⊗ x."""
    for k in range(len(weights)):
        if direction[k] != 0:
            factor = step * direction[k]
            for i in range(size):
                weights[k, rows.at[i]] += factor * rows.x[i]


@kernel
def _score_rows(rows: Rows, weights: Any, scores: Any) -> None:
    for t in range(rows.n_rows):
        score_row(rows, load(rows, t), weights, scores, t)


@kernel
def _score_one(row: Row, constant: float, scale: float, weights: Any, out: Any) -> int:
    """out = scale · weights @ x. Returns the class that those scores choose."""
    rows, scores = as_one_row(row, constant), out[None, : len(weights)]
    if not rows.n_rows:
        return DECLINED
    score_row(rows, load(rows, 0), weights, scores, 0)
    for k in range(len(weights)):
        out[k] *= scale
    return decide_row(scores, 0)


score_one = entry_point(_score_one, ROW, 0.0, 0.0, frozen(MATRIX), VECTOR)
