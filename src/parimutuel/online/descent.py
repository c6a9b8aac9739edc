"""Online gradient descent inside a ball, with steps that adapt to the gradients (Zinkevich)."""

import math
from copy import deepcopy
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import check_range
from parimutuel.core.jit import frozen, inlined, kernel
from parimutuel.online.guarantee import Guarantee, best_scale, check_comparator
from parimutuel.online.limits import MAX_VALUE, MAX_WEIGHTS, check_size
from parimutuel.online.margins import decide_row, margin_of
from parimutuel.online.one_row import DECLINED, MATRIX, ROW, VECTOR, Row, entry_point
from parimutuel.online.rows import (
    Rows,
    add_row,
    as_one_row,
    as_rows,
    linear_scores,
    load,
    score_row,
    square_norm,
    writable,
)

HINGE, LOGISTIC, SQUARED, ABSOLUTE = range(4)
_MEASURES = ("hinge loss", "log loss", "squared error", "absolute error")
_LEAST_SCALE = 1e-30


class Descent:
    """The weights are `scale` times `unscaled`, so that shrinking them costs one product."""

    def __init__(
        self, n_outputs: int, n_features: int, loss: int, radius: float, intercept: bool
    ) -> None:
        check_range(radius, "radius", 1 / MAX_VALUE, MAX_VALUE)
        check_size(n_outputs * n_features, MAX_WEIGHTS, "weights")
        self.loss, self.radius, self.constant = loss, float(radius), float(bool(intercept))
        self.unscaled = np.zeros((n_outputs, n_features + bool(intercept)))
        self.sums = np.array([1.0, 0.0, 0.0, 0.0])  # Scale, ‖w‖², Ω = Σ‖g‖², total loss.

    @property
    def weights(self) -> Floats:
        return self.sums[0] * self.unscaled

    @property
    def regret_bound(self) -> float:
        return 2 * self.radius * math.sqrt(2 * self.sums[2])

    def scores(self, X: Any) -> Floats:
        return self.sums[0] * linear_scores(X, self.constant, self.unscaled)

    def learn(self, X: Any, targets: Any) -> tuple[Floats, Floats]:
        """Returns each row's scores from before its step, and their loss."""
        return self._descend(as_rows(X, self.constant), targets, np.empty((0, 2)))

    def learn_one(self, row: Row, target: float) -> tuple[float, float]:
        """Returns the class or forecast from before the step, and its loss; or both `DECLINED`."""
        unscaled, sums = self.unscaled, self.sums
        if not (unscaled.flags.writeable and sums.flags.writeable):
            return DECLINED, DECLINED
        return _descend_one()(row, self.constant, target, self.loss, self.radius, unscaled, sums)

    def rehearse(self, X: Any, targets: Any) -> tuple[Floats, Floats]:
        """The scores that `learn` would give, and the sum of the weights behind them."""
        rows, moves = as_rows(X, self.constant), np.tile([0.0, 1.0], (len(targets), 1))
        scores = deepcopy(self)._descend(rows, targets, moves)[0]
        return scores, sum_of_models(self.weights, rows, targets, self.loss, scores, moves)

    def comparator(self, given: Any) -> Floats:
        """The given weights, which must lie in the ball; or else the current ones."""
        if given is None:
            return self.weights
        weights = check_comparator(given, self.unscaled.shape, bool(self.constant))
        norm = np.linalg.norm(weights)
        if norm > self.radius * (1 + 1e-9):
            raise ValueError(
                f"the comparator has norm {norm:.6g}; "
                f"the guarantee covers those up to the radius, {self.radius:g}"
            )
        return weights

    def guarantee(self, scores: Floats, targets: Any, *, rescale: bool) -> Guarantee:
        """Against the comparator with these scores; if `rescale`, its best multiple in the ball."""

        def loss_at(scale: float) -> float:
            return _total_loss(self.loss, scale * scores, frozen(targets))

        norm = math.sqrt(self.sums[1])
        best = loss_at(best_scale(loss_at, self.radius / norm) if rescale and norm else 1.0)
        loss, bound = float(self.sums[3]), best + self.regret_bound
        return Guarantee(loss, bound, best, _MEASURES[self.loss], baseline=loss_at(0.0))

    def _descend(self, rows: Rows, targets: Any, moves: Floats) -> tuple[Floats, Floats]:
        scores, losses = np.empty((len(targets), len(self.unscaled))), np.empty(len(targets))
        state = self.unscaled, self.sums = writable(self.unscaled), writable(self.sums)
        _descend(rows, frozen(targets), self.loss, self.radius, *state, scores, losses, moves)
        return scores, losses


def sum_of_models(
    first: Floats, rows: Rows, targets: Any, loss: int, scores: Floats, moves: Floats
) -> Floats:
    """The sum of the weights before each row, intercept first, at the cost of the non-zeros.

    From `first`, row t moved the weights `moves[t, 0]` downhill, then scaled them by `moves[t, 1]`.
    """
    total = np.zeros(first.shape)
    n_firsts = _add_moves(rows, frozen(targets), loss, scores, moves, total)
    return np.pad(total + n_firsts * first, ((0, 0), (1 - rows.first, 0)))


@inlined
def _log_loss(scores: Any, t: int, label: int, downhill: Any) -> float:
    if len(downhill) == 1:
        margin = margin_of(scores, t, label, downhill)
        odds = math.exp(-abs(margin))
        downhill[0] *= (odds if margin > 0 else 1) / (1 + odds)
        return math.log1p(odds) + max(-margin, 0.0)
    top, total = -math.inf, 0.0
    for k in range(len(downhill)):
        top = max(top, scores[t, k])
    for k in range(len(downhill)):
        downhill[k] = math.exp(scores[t, k] - top)
        total += downhill[k]
    for k in range(len(downhill)):
        downhill[k] = (k == label) - downhill[k] / total
    return math.log(total) + (top - scores[t, label])


@inlined
def _loss_of(loss: int, scores: Any, t: int, target: float, downhill: Any) -> float:
    """Row t's loss. Where that is positive, `downhill` is minus its gradient in the scores."""
    if loss == HINGE:
        return max(1 - margin_of(scores, t, int(target), downhill), 0.0)
    if loss == LOGISTIC:
        return _log_loss(scores, t, int(target), downhill)
    error = target - scores[t, 0]
    downhill[0] = 2 * error if loss == SQUARED else math.copysign(1.0, error)
    return error * error if loss == SQUARED else abs(error)


@kernel
def _total_loss(loss: int, scores: Any, targets: Any) -> float:
    downhill, total = np.empty(scores.shape[1]), 0.0
    for t in range(len(targets)):
        total += _loss_of(loss, scores, t, targets[t], downhill)
    return total


@kernel
def _add_moves(rows: Rows, targets: Any, loss: int, scores: Any, moves: Any, total: Any) -> float:
    """Backwards, keeping count of how much of a move all the later models hold."""
    downhill, later = np.empty(len(total)), 0.0
    for t in range(rows.n_rows - 1, -1, -1):
        later *= moves[t, 1]
        if moves[t, 0] != 0:
            _loss_of(loss, scores, t, targets[t], downhill)
            add_row(rows, load(rows, t), moves[t, 0] * later, downhill, total)
        later += 1
    return later


@inlined
def _rescale(unscaled: Any, scale: float) -> float:
    """Multiply the scale in, before it underflows. Returns ‖w‖², free of gathered rounding."""
    square = 0.0
    for k in range(len(unscaled)):
        for j in range(unscaled.shape[1]):
            unscaled[k, j] *= scale
            square += unscaled[k, j] * unscaled[k, j]
    return square


@kernel
def _descend(
    rows: Rows, targets: Any, loss: int, radius: float, unscaled: Any, sums: Any,
    scores: Any, losses: Any, moves: Any,
) -> None:  # fmt: skip
    """Unless `moves` is empty, each step and the shrinking that follows are written there."""
    scale, square, omega, total = sums[0], sums[1], sums[2], sums[3]
    downhill = np.empty(len(unscaled))
    for t in range(rows.n_rows):
        size = load(rows, t)
        score_row(rows, size, unscaled, scores, t)
        for k in range(len(downhill)):
            scores[t, k] *= scale
        losses[t] = _loss_of(loss, scores, t, targets[t], downhill)
        total += losses[t]
        if losses[t] == 0:
            continue
        gradient = square_norm(downhill, len(downhill)) * square_norm(rows.x, size)
        omega += gradient
        if omega == 0:
            continue
        step = radius * math.sqrt(2) / math.sqrt(omega)
        add_row(rows, size, step / scale, downhill, unscaled)
        for k in range(len(downhill)):
            square += 2 * step * downhill[k] * scores[t, k]
        square = max(square + step * gradient * step, 0.0)
        if len(moves):
            moves[t, 0], moves[t, 1] = step, min(radius / math.sqrt(square), 1.0)
        if square > radius * radius:
            scale, square = scale * radius / math.sqrt(square), radius * radius
            if scale < _LEAST_SCALE:
                scale, square = 1.0, _rescale(unscaled, scale)
    sums[0], sums[1], sums[2], sums[3] = scale, square, omega, total


@kernel
def _descend_row(
    row: Row, constant: float, target: float, loss: int, radius: float, unscaled: Any, sums: Any
) -> tuple[float, float]:
    rows, scores, losses = as_one_row(row, constant), np.empty((1, len(unscaled))), np.empty(1)
    if not rows.n_rows:
        return float(DECLINED), float(DECLINED)
    _descend(rows, (target,), loss, radius, unscaled, sums, scores, losses, scores[:0])
    is_class = loss in (HINGE, LOGISTIC)
    return float(decide_row(scores, 0)) if is_class else scores[0, 0], losses[0]


_descend_one = entry_point(_descend_row, ROW, 0.0, 0.0, HINGE, 0.0, MATRIX, VECTOR)
