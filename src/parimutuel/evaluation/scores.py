"""Scores over held-out rows, each with its standard error across the folds."""

from collections.abc import Callable, Iterator
from itertools import pairwise, starmap
from typing import NamedTuple, TypeVar

import numpy as np

from parimutuel.blending.weights import Weights, weights_at
from parimutuel.core.arrays import Floats, Integers, Mask, Truths, answered
from parimutuel.core.parallel import Result, count_threads, stream_chunks
from parimutuel.targets.metric import Metric

_CELLS_FOR_THREADS = 500_000

Fold = TypeVar("Fold")


class Score(NamedTuple):
    value: float
    standard_error: float


class Judge(NamedTuple):
    """The held-out rows' truths, folds and weights. Each fold's rows lie together."""

    y: Truths
    fold: Integers
    weight: Weights = None

    def score(self, metric: Metric, predictions: Floats) -> Score:
        """On the rows that have a prediction."""
        return _with_error(self._by_fold(metric, predictions, answered(predictions)))

    def difference(self, metric: Metric, first: Floats, second: Floats) -> Score:
        """The first's score less the second's, on the rows that both predict."""
        both = answered(first) & answered(second)
        return _with_error(self._by_fold(metric, first, both) - self._by_fold(metric, second, both))

    def _by_fold(self, metric: Metric, predictions: Floats, is_scored: Mask) -> Floats:
        """The score of all these rows, and then of each fold's."""
        if not is_scored.any():
            return np.array([np.nan])
        y, fold, weight = self
        if not is_scored.all():
            part = Judge(y[is_scored], fold[is_scored], weights_at(weight, is_scored))
            return part._by_fold(metric, predictions[is_scored], is_scored[is_scored])

        ends = [0, *(np.flatnonzero(np.diff(fold)) + 1), len(fold)]
        groups = [slice(None), *starmap(slice, pairwise(ends))]
        if metric.row_loss and not metric.formula:
            losses = metric.row_loss(predictions, y)
            return np.array(
                [metric.of_losses(losses[rows], weights_at(weight, rows)) for rows in groups]
            )

        def measure(rows: slice) -> float:
            return metric.measure(predictions[rows], y[rows], weights_at(weight, rows))

        return np.array(list(map_in_pairs(measure, groups, predictions.size, metric)))


def _with_error(scores: Floats) -> Score:
    by_fold = scores[1:][~np.isnan(scores[1:])]
    error = by_fold.std(ddof=1) / np.sqrt(len(by_fold)) if len(by_fold) > 1 else np.nan
    return Score(float(scores[0]), float(error))


def map_in_pairs(
    function: Callable[[Fold], Result], folds: list[Fold], n_cells: int, metric: Metric | None
) -> Iterator[Result]:
    """Large folds go two at a time, which fills idle cores and holds little more memory."""
    is_thread_safe = metric is None or metric.is_thread_safe
    if not is_thread_safe or n_cells <= _CELLS_FOR_THREADS:
        return map(function, folds)
    return stream_chunks(function, folds, min(2, count_threads(None)))
