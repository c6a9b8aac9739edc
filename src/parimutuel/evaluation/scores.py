"""Scores over held-out rows, each with its standard error across the folds."""

from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, answered
from parimutuel.evaluation.metric import Metric


class Score(NamedTuple):
    value: float
    standard_error: float


def score(metric: Metric, predictions: Floats, y: Any, fold: Integers) -> Score:
    """On the rows that have a prediction."""
    rows = answered(predictions)
    if not rows.any():
        return Score(np.nan, np.nan)
    predictions, y, fold, measure = predictions[rows], y[rows], fold[rows], metric.measure
    parts = np.array([measure(predictions[fold == f], y[fold == f]) for f in np.unique(fold)])
    parts = parts[~np.isnan(parts)]
    error = parts.std(ddof=1) / np.sqrt(len(parts)) if len(parts) > 1 else np.nan
    return Score(float(measure(predictions, y)), float(error))


def difference(metric: Metric, first: Floats, second: Floats, y: Any, fold: Integers) -> Score:
    """The first's score less the second's, on the rows that both predict."""

    def gap(pair: Floats, y: Any) -> float:
        return metric.measure(pair[:, 0], y) - metric.measure(pair[:, 1], y)

    both = answered(first) & answered(second)
    pair = np.stack([first, second], axis=1)[both]
    return score(metric._replace(measure=gap), pair, y[both], fold[both])
