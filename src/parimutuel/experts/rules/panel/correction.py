"""Corrections of the blend, by ridge regression of its errors on what was known at the time.

Numbers and quantiles move by a linear function of the features, in units of the series' usual
error; probabilities move their logarithms. Each truth adds a Newton step's terms to the normal
equations. There are two fits: on the series' own rounds, and on those of all series.
"""

import math
from typing import Any

from parimutuel.core.jit import borrowing, inlined
from parimutuel.core.vectors import span, tail
from parimutuel.experts.losses import OWN, PINBALL, SQUARE, Loss, is_on_classes
from parimutuel.experts.rounds import Sizes, State
from parimutuel.experts.rules.panel import history
from parimutuel.experts.rules.panel.history import COUNT, LATEST, LONG, MISS, RECENT, SPREAD, USUAL

_RECENT_ERROR, _LASTING_BIAS, _LAST_TRUTH, _SHARPNESS = range(4)
_N = 4
_EQUATIONS = _N * (_N + 1)  # A matrix, and below it the right-hand side.
# The memo holds the unit, both fits' coefficients, room to solve in, and the features.
_UNIT, _COEFFICIENTS, _WORK, _FEATURES = 0, 1, 1 + 2 * _N, 1 + 2 * _N + _EQUATIONS
_FAR = 3.0  # In units. Rounds with a larger error or feature count less.
_SMOOTHING = 0.01


def sizes(width: int) -> Sizes:
    return Sizes(0, _EQUATIONS, _FEATURES + _N * width)


@borrowing
def describe_numbers(past: State, blend: Any, spread: float, memo: Any) -> None:
    """There are no features until experts have differed, so a lone one is passed on as it is."""
    usual, latest = history.row(past, USUAL), history.row(past, LATEST)
    middle = history.middle(blend)
    width = history.distance(blend, middle)
    unit = (usual[MISS] + spread + width) / (usual[COUNT] + 1)
    memo[_UNIT] = unit if unit > 1e-290 and history.row(past, LONG)[SPREAD] else 0.0
    for d in range(len(blend)):
        z = _features(memo, d)
        z[_RECENT_ERROR], z[_LASTING_BIAS] = _error(past, RECENT, 0), unit
        z[_LAST_TRUTH] = history.vectors(latest)[0][0] / latest[COUNT] - middle
        z[_SHARPNESS] = (blend[d] - middle) / width * unit if width > 1e-9 * unit else 0.0
        for j in range(_N):
            z[j] = min(max(z[j] / unit, -2 * _FAR), 2 * _FAR) if memo[_UNIT] else 0.0


@borrowing
def describe_classes(past: State, blend: Any, memo: Any) -> None:
    latest, floor = history.row(past, LATEST), _SMOOTHING / len(blend)
    memo[_UNIT] = 1.0
    for d in range(len(blend)):
        z = _features(memo, d)
        z[_RECENT_ERROR], z[_LASTING_BIAS] = _error(past, RECENT, d), _error(past, LONG, d)
        z[_LAST_TRUTH] = history.vectors(latest)[0][d] / max(latest[COUNT], 1.0)
        z[_SHARPNESS] = math.log(blend[d] + floor)


@borrowing
def correct(
    state: State, m: int, penalty: float, loss: Loss, blend: Any, memo: Any, out: Any
) -> None:
    """The blend as corrected by memory `m`, whose state this is."""
    beta = span(memo, _COEFFICIENTS + m * _N, _N)
    _solve(state.totals, penalty, span(memo, _WORK, _EQUATIONS), beta)
    top, mass = -math.inf, 0.0
    for d in range(len(blend)):
        z, shift = _features(memo, d), 0.0
        for j in range(_N):
            shift += beta[j] * z[j]
        out[d] = shift + z[_SHARPNESS] if is_on_classes(loss) else blend[d] + memo[_UNIT] * shift
        top = max(top, out[d])
    if is_on_classes(loss):
        for d in range(len(blend)):
            out[d] = max(math.exp(out[d] - top), 1e-12)
            mass += out[d]
        for d in range(len(blend)):
            out[d] /= mass


@borrowing
def learn(state: State, m: int, loss: Loss, corrected: Any, memo: Any, y: float) -> None:
    """`corrected` is what memory `m` forecast."""
    if not memo[_UNIT]:
        return
    beta, sums = span(memo, _COEFFICIENTS + m * _N, _N), state.totals
    centre, z = span(memo, _WORK, _N), span(memo, _WORK + _N, _N)
    for j in range(_N):
        centre[j] = 0.0
        for d in range(len(corrected) if is_on_classes(loss) else 0):
            centre[j] += corrected[d] * _features(memo, d)[j]
    for d in range(len(corrected)):
        shift, size = 0.0, 0.0
        for j in range(_N):
            z[j] = _features(memo, d)[j] - centre[j]
            shift, size = shift + beta[j] * z[j], max(size, abs(z[j]))
        if is_on_classes(loss):
            pull, curvature = (y == d) - corrected[d], corrected[d]
        else:
            pull, curvature = _newton_terms(loss, d, (y - corrected[d]) / memo[_UNIT], size)
        for j in range(_N):
            sums[_N * _N + j] += z[j] * (curvature * shift + pull)
            for k in range(_N):
                sums[_N * j + k] += curvature * z[j] * z[k]


@borrowing
def age(state: State, discount: float) -> None:
    for j in range(_EQUATIONS):
        state.totals[j] *= discount


@borrowing
def _newton_terms(loss: Loss, d: int, error: float, size: float) -> tuple[float, float]:
    """Least squares, reweighted to suit a loss with a kink, and to resist outliers."""
    error = min(max(error, -1e100), 1e100)
    if loss.kind in (SQUARE, OWN):
        weight = 1 / max(1.0, abs(error) / _FAR, size / _FAR) ** 2
        return weight * error, weight
    level = loss.levels[d] if loss.kind == PINBALL else 0.5
    weight = 1 / (max(0.5, abs(error), size / _FAR) * len(loss.levels))
    return 2 * (level if error > 0 else 1 - level) * weight * error, 4 * level * (
        1 - level
    ) * weight


@borrowing
def _solve(sums: Any, penalty: float, work: Any, beta: Any) -> None:
    """By the decomposition L D Lᵀ, which takes the right-hand side along as a last row."""
    for j in range(_EQUATIONS):
        work[j] = sums[j]
    for j in range(_N):
        per_pivot = 1 / (work[_N * j + j] + penalty)
        for i in range(j + 1, _N + 1):
            ratio = work[_N * i + j] * per_pivot
            for k in range(_N):
                if k > j:
                    work[_N * i + k] -= ratio * work[_N * j + k]
            work[_N * i + j] = ratio
    for step in range(_N):
        j = _N - 1 - step
        beta[j] = work[_N * _N + j]
        for i in range(j + 1, _N):
            beta[j] -= work[_N * i + j] * beta[i]


@inlined
def _features(memo: Any, d: int) -> Any:
    return tail(memo, _FEATURES + d * _N)


@borrowing
def _error(past: State, speed: int, d: int) -> float:
    _, errors, weights = history.vectors(history.row(past, speed))
    return errors[d] / (weights[d] + 1)
