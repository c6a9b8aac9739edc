"""Metrics of class probabilities. `y` holds the classes' positions."""

from dataclasses import replace

import numpy as np

from parimutuel.blending.decisions import likeliest
from parimutuel.blending.weights import Weights, weights_at
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.losses import brier_score, log_loss
from parimutuel.targets.metric import Metric, enrol
from parimutuel.targets.tally import Tally


def auc(probabilities: Floats, y: Truths, weight: Weights = None) -> float:
    """The mean over the classes that occur of the area under each one's ROC curve."""
    classes = np.flatnonzero(np.bincount(y.astype(np.intp, copy=False)))
    if len(classes) < 2:
        return np.nan
    if probabilities.shape[1] == 2:  # The two areas are the same.
        classes = classes[1:]
    areas = []
    for k in classes:
        is_own = y == k
        own = Tally.of(probabilities[is_own, k], weights_at(weight, is_own))
        others = Tally.of(probabilities[~is_own, k], weights_at(weight, ~is_own))
        # A tie is outranked from one side only, and so counts for half.
        below = others.below(own.values) + others.up_to(own.values)
        areas.append(np.average(below, weights=own.weight) / 2 / others.total)
    return float(np.mean(areas))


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
