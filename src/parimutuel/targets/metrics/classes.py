"""Metrics of class probabilities. `y` holds the classes' positions."""

from dataclasses import replace

import numpy as np

from parimutuel.blending.decisions import likeliest
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.losses import brier_score, log_loss
from parimutuel.targets.metric import Metric, enrol


def auc(probabilities: Floats, y: Truths) -> float:
    """The mean over the classes that occur of the area under each one's ROC curve."""
    classes = np.unique(y).astype(np.intp)
    if probabilities.shape[1] == 2:  # The two areas are the same.
        classes = classes[1:]
    areas = []
    for k in classes:
        everyone = np.sort(probabilities[:, k])
        own = np.sort(probabilities[y == k, k])
        n_others = len(y) - len(own)
        if n_others:
            # A tie is outranked from one side only, and so counts for half.
            below = sum(np.searchsorted(everyone, own, side).mean() for side in ("left", "right"))
            areas.append((below - len(own)) / 2 / n_others)
    return float(np.mean(areas)) if areas else np.nan


def brier(probabilities: Floats, y: Truths) -> Floats:
    """Summed over the classes; but for two of them (p - y)², as is usual."""
    scores = brier_score(probabilities, y)
    return scores / 2 if probabilities.shape[1] == 2 else scores


def is_mistaken(probabilities: Floats, y: Truths) -> Floats:
    return (probabilities.argmax(axis=1) != y).astype(float)


_ACCURACY = Metric(
    "accuracy",
    "accuracy",
    "classes",
    is_mistaken,
    from_loss=lambda loss: 1 - loss,
    higher_is_better=True,
    decider=likeliest,
)

enrol(
    Metric(
        "log", "log loss", "classes", log_loss, aliases=("log_loss", "logloss"), rule_loss="log"
    ),
    Metric("brier", "Brier score", "classes", brier, rule_loss="brier"),
    _ACCURACY,
    replace(_ACCURACY, name="f1_micro", title="micro F1"),  # With one class a row they are equal.
    Metric("auc", "AUC", "classes", formula=auc, higher_is_better=True, aliases=("roc_auc",)),
)
