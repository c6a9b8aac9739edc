"""Scores over held-out rows, each with its standard error across the folds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from parimutuel.core.arrays import Floats, Integers, answered
from parimutuel.core.losses import brier_score, log_loss

Metric = Callable[[Floats, Any], float]


class Score(NamedTuple):
    value: float
    standard_error: float


def auc(probabilities: Floats, y: Integers) -> float:
    """The mean over the classes that occur of the area under each one's ROC curve."""
    areas = []
    for k in np.unique(y)[1 if probabilities.shape[1] == 2 else 0 :]:
        n_in, n_out = (y == k).sum(), (y != k).sum()
        if n_out:
            ranks = rankdata(probabilities[:, k])[y == k]
            areas.append((ranks.mean() - (n_in + 1) / 2) / n_out)
    return float(np.mean(areas)) if areas else np.nan


def brier(probabilities: Floats, y: Integers) -> float:
    """Summed over the classes; but for two of them (p - y)², as is usual."""
    return float(brier_score(probabilities, y).mean() / (2 if probabilities.shape[1] == 2 else 1))


CLASS_METRICS: dict[str, Metric] = {
    "log_loss": lambda probabilities, y: log_loss(probabilities, y).mean(),
    "brier": brier,
    "accuracy": lambda probabilities, y: (probabilities.argmax(axis=1) == y).mean(),
    "auc": auc,
}


def rmse(predictions: Floats, y: Floats) -> float:
    return float(np.sqrt(np.mean((predictions - y) ** 2)))


NUMBER_METRICS: dict[str, Metric] = {
    "rmse": rmse,
    "mae": lambda predictions, y: np.abs(predictions - y).mean(),
}


def score(metric: Metric, predictions: Floats, y: Any, fold: Integers) -> Score:
    """On the rows that have a prediction."""
    rows = answered(predictions)
    if not rows.any():
        return Score(np.nan, np.nan)
    predictions, y, fold = predictions[rows], y[rows], fold[rows]
    parts = np.array([metric(predictions[fold == f], y[fold == f]) for f in np.unique(fold)])
    parts = parts[~np.isnan(parts)]
    error = parts.std(ddof=1) / np.sqrt(len(parts)) if len(parts) > 1 else np.nan
    return Score(float(metric(predictions, y)), float(error))


def difference(metric: Metric, first: Floats, second: Floats, y: Any, fold: Integers) -> Score:
    """The first's score less the second's, on the rows that both predict."""
    both = answered(first) & answered(second)
    pair = np.stack([first, second], axis=1)[both]
    return score(lambda it, y: metric(it[:, 0], y) - metric(it[:, 1], y), pair, y[both], fold[both])
