"""Each method's loss on each question, what it is made of, and its sums over groups of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target


class QuestionScores(NamedTuple):
    """Each has the shape (questions, methods, ...), and is empty where it has no meaning."""

    # Its last axis has one loss, or one for each label. NaN is an abstention.
    loss: Floats
    # The part of the loss that would remain if the truth had been at the prediction's centre.
    # For WIS that is the usual dispersion, and the rest is the penalty for a miss.
    spread: Floats
    lean: NDArray[np.int8]  # 1 if that centre is above the truth, and -1 if it is below.
    is_covered: Mask  # By each of the fan's intervals, whose ends are inside.

    def at(self, index: Any) -> "QuestionScores":
        return QuestionScores._make(array[index] for array in self)


class Sums(NamedTuple):
    """Of shape (groups, methods, ...), on the questions that a method shares with its rivals."""

    n_questions: Floats
    n_losses: Floats
    loss: Floats
    rivals_loss: Floats  # For each rival.
    parts: Floats  # Of the loss: spread, too high and too low.
    n_leaning: Floats  # Too high and too low.
    n_covered: Floats

    def total(self) -> "Sums":
        """As one group."""
        return Sums._make(array.sum(axis=0, keepdims=True) for array in self)

    def at(self, index: Any) -> "Sums":
        return Sums._make(array[index] for array in self)


def has_log_scale(target: Target, metric: Metric, y: Floats) -> bool:
    """Whether predictions and truths may be scored after taking log(1 + x) of both."""
    is_amount = not target.is_bounded and target.has_fan
    return is_amount and metric.undefined is None and bool((y >= 0).all())


def score_questions(
    target: Target, metric: Metric, predictions: Floats, y: Floats, *, in_logs: bool = False
) -> QuestionScores:
    """`predictions` has the shape (questions, methods, *target.shape), and `y` has no gaps."""
    n_questions, n_methods = predictions.shape[:2]
    flat = predictions.reshape(n_questions * n_methods, *target.shape)
    truths = np.repeat(y, n_methods, axis=0)
    if in_logs:
        flat = flat.copy()
        amounts = target.amounts(flat)
        np.log1p(amounts.clip(0), out=amounts)
        truths = np.log1p(truths)

    loss = metric.losses(flat, truths)
    spread = np.empty((len(flat), 0))
    lean = np.empty((len(flat), 0), np.int8)
    is_covered = np.empty((len(flat), 0), bool)
    # A threshold stands for a quantile only roughly, so such a fan is drawn but not scored.
    fan = None if target.is_bounded else target.fan(flat)
    if fan:
        lean = (fan.centre > truths).astype(np.int8) - (fan.centre < truths)
    if fan and fan.bands:
        spread = np.minimum(metric.losses(flat, fan.centre), loss)
        is_inside = [(band.low <= truths) & (truths <= band.high) for band in fan.bands]
        is_covered = np.column_stack(is_inside)
    arrays = (loss, spread, lean, is_covered)
    return QuestionScores._make(
        array.reshape(n_questions, n_methods, array.size // len(flat)) for array in arrays
    )


def sum_by_group(
    scores: QuestionScores, groups: Integers, n_groups: int, rivals: list[int]
) -> Sums:
    """`rivals` are positions among the methods. A loss counts only where all of them have one."""
    rows = np.arange(len(groups))
    membership = sparse.csr_array((np.ones(len(groups)), (groups, rows)), (n_groups, len(groups)))

    def add_up(values: Floats | Mask) -> Floats:
        sums = membership @ values.reshape(len(groups), int(np.prod(values.shape[1:])))
        return sums.reshape(n_groups, *values.shape[1:])

    def add_up_each(arrays: list[Floats] | list[Mask]) -> Floats:
        nothing = np.empty((n_groups, scores.loss.shape[1], 0))
        return np.concatenate([nothing, *map(add_up, arrays)], axis=2)

    def where_shared(losses: Floats) -> Floats:
        return np.where(is_shared, losses, 0)

    is_scored = ~np.isnan(scores.loss)
    is_shared = is_scored & is_scored[:, rivals].all(axis=1, keepdims=True)
    is_counted = np.logical_or.reduce(is_shared, axis=2, keepdims=True)
    loss = where_shared(scores.loss)
    leans = [is_counted & (scores.lean == sign) for sign in (1, -1)]
    parts = []
    if scores.spread.shape[2]:
        spread = where_shared(scores.spread)
        parts = [spread, *(np.where(is_leaning, loss - spread, 0) for is_leaning in leans)]
    of_rivals = [add_up(where_shared(scores.loss[:, [rival]])).sum(axis=2) for rival in rivals]
    return Sums(
        n_questions=add_up(is_counted)[..., 0],
        n_losses=add_up(is_shared).sum(axis=2),
        loss=add_up(loss).sum(axis=2),
        rivals_loss=np.stack(of_rivals, axis=2),
        parts=add_up_each(parts),
        n_leaning=add_up_each(leans),
        n_covered=add_up(is_counted & scores.is_covered),
    )
