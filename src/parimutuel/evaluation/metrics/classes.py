"""Metrics of class probabilities. `y` holds the classes' positions."""

import numpy as np

from parimutuel.blending.decisions import likeliest
from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.losses import brier_score, log_loss
from parimutuel.evaluation.metric import Metric, enrol


def auc(probabilities: Floats, y: Integers) -> float:
    """The mean over the classes that occur of the area under each one's ROC curve."""
    areas = []
    for k in np.unique(y)[1 if probabilities.shape[1] == 2 else 0 :]:
        everyone, own = np.sort(probabilities[:, k]), np.sort(probabilities[y == k, k])
        if n_out := len(y) - len(own):
            # A tie is outranked from one side only, and so counts for half.
            below = sum(np.searchsorted(everyone, own, side).mean() for side in ("left", "right"))
            areas.append((below - len(own)) / 2 / n_out)
    return float(np.mean(areas)) if areas else np.nan


def brier(probabilities: Floats, y: Integers) -> float:
    """Summed over the classes; but for two of them (p - y)², as is usual."""
    return float(brier_score(probabilities, y).mean() / (2 if probabilities.shape[1] == 2 else 1))


def accuracy(probabilities: Floats, y: Integers) -> float:
    return float((probabilities.argmax(axis=1) == y).mean())


enrol(
    Metric("log", "log loss", "classes", lambda p, y: log_loss(p, y).mean(), loss="log"),
    Metric("brier", "Brier score", "classes", brier, loss="brier"),
    Metric("accuracy", "accuracy", "classes", accuracy, True, decider=likeliest),
    Metric("auc", "AUC", "classes", auc, True),
)
