"""Metrics of several labels a row. Predictions and truths have a column for each label."""

from functools import partial

import numpy as np

from parimutuel.blending.aim import Aim
from parimutuel.blending.weights import Weights
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.losses import label_log_loss
from parimutuel.targets.metric import Metric, enrol
from parimutuel.targets.metrics.classes import auc


def mean_auc(probabilities: Floats, y: Truths, weight: Weights = None) -> float:
    """Over the labels that are sometimes there and sometimes not."""
    areas = [
        auc(np.c_[1 - chances, chances], truth, weight)
        for chances, truth in zip(probabilities.T, y.T, strict=True)
        if 0 < truth.sum() < len(truth)
    ]
    return float(np.mean(areas)) if areas else np.nan


def _f1(predictions: Floats, y: Truths, axis: int | None, weight: Weights = None) -> Floats:
    """As in scikit-learn, it is 0 where nothing is there and nothing is chosen."""
    chosen = predictions > 0.5
    counts = 1 if weight is None else weight[:, None]
    sizes = (counts * (chosen + y)).sum(axis)
    return 2 * (counts * chosen * y).sum(axis) / np.where(sizes > 0, sizes, 1)


def micro_f1(predictions: Floats, y: Truths, weight: Weights = None) -> float:
    return float(_f1(predictions, y, None, weight))


def macro_f1(predictions: Floats, y: Truths, weight: Weights = None) -> float:
    return float(_f1(predictions, y, 0, weight).mean())


def is_inexact(predictions: Floats, y: Truths) -> Floats:
    return ((predictions > 0.5) != y).any(axis=1).astype(float)


_of_labels = partial(Metric, kind="labels")
_of_choices = partial(_of_labels, higher_is_better=True, from_loss=lambda loss: 1 - loss)

enrol(
    _of_labels(
        "label_log",
        "mean log loss",
        row_loss=label_log_loss,
        aliases=("log", "log_loss", "logloss"),
    ),
    _of_labels(
        "label_brier",
        "mean Brier score",
        row_loss=lambda probabilities, y: (probabilities - y) ** 2,
        aliases=("brier",),
    ),
    _of_labels(
        "label_auc",
        "mean AUC",
        formula=mean_auc,
        higher_is_better=True,
        aliases=("auc", "roc_auc"),
    ),
    _of_choices(
        "micro_f1",
        "micro F1",
        formula=micro_f1,
        aliases=("f1_micro",),
        aim=Aim(decision="micro_f1"),
    ),
    _of_choices(
        "label_macro_f1",
        "macro F1",
        formula=macro_f1,
        aliases=("macro_f1", "f1_macro"),
        aim=Aim(decision="macro_f1"),
    ),
    _of_choices(
        "row_f1",
        "per-row F1",
        row_loss=lambda predictions, y: 1 - _f1(predictions, y, 1),
        aliases=("f1_samples",),
        aim=Aim(decision="row_f1"),
    ),
    _of_choices(
        "exact_match",
        "exact match",
        row_loss=is_inexact,
        aliases=("accuracy",),
        aim=Aim(decision="exact_match"),
    ),
)
