"""Scores over held-out rows, each with its standard error across the folds."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Truths, answered
from parimutuel.core.parallel import Result, count_threads, stream_chunks
from parimutuel.targets.metric import Metric

_CELLS_FOR_THREADS = 500_000

Fold = TypeVar("Fold")


class Score(NamedTuple):
    value: float
    standard_error: float


def score(metric: Metric, predictions: Floats, y: Truths, fold: Integers) -> Score:
    """On the rows that have a prediction."""
    rows = answered(predictions)
    if not rows.any():
        return Score(np.nan, np.nan)
    if not rows.all():
        return score(metric, predictions[rows], y[rows], fold[rows])

    def measure(rows: slice | Integers) -> float:
        return metric.measure(predictions[rows], y[rows])

    groups: list[slice | Integers] = [
        slice(None),
        *(np.flatnonzero(fold == f) for f in np.unique(fold)),
    ]
    overall, *by_fold = map_in_pairs(measure, groups, predictions.size, metric)
    parts = np.array(by_fold)
    parts = parts[~np.isnan(parts)]
    error = parts.std(ddof=1) / np.sqrt(len(parts)) if len(parts) > 1 else np.nan
    return Score(float(overall), float(error))


def difference(metric: Metric, first: Floats, second: Floats, y: Truths, fold: Integers) -> Score:
    """The first's score less the second's, on the rows that both predict."""

    def gap(pair: Floats, y: Truths) -> float:
        return metric.measure(pair[:, 0], y) - metric.measure(pair[:, 1], y)

    both = answered(first) & answered(second)
    pair = np.stack([first, second], axis=1)[both]
    return score(replace(metric, formula=gap), pair, y[both], fold[both])


def map_in_pairs(
    function: Callable[[Fold], Result], folds: list[Fold], n_cells: int, metric: Metric | None
) -> Iterator[Result]:
    """Large folds go two at a time, which fills idle cores and holds little more memory."""
    is_thread_safe = metric is None or metric.is_thread_safe
    if not is_thread_safe or n_cells <= _CELLS_FOR_THREADS:
        return map(function, folds)
    return stream_chunks(function, folds, min(2, count_threads(None)))
