"""Metrics of several labels a row. Predictions and truths have a column for each label."""

from typing import Any

import numpy as np

from parimutuel.blending.aim import Aim
from parimutuel.core.arrays import Floats
from parimutuel.core.losses import label_log_loss
from parimutuel.evaluation.metric import Metric, enrol
from parimutuel.evaluation.metrics.classes import auc


def mean_auc(probabilities: Floats, y: Floats) -> float:
    """Over the labels that are sometimes there and sometimes not."""
    areas = [
        auc(np.c_[1 - p, p], truth.astype(int))
        for p, truth in zip(probabilities.T, y.T, strict=True)
        if 0 < truth.sum() < len(truth)
    ]
    return float(np.mean(areas)) if areas else np.nan


def f1_over(axis: Any, name: str, title: str) -> Metric:
    """As in scikit-learn, it is 0 where nothing is there and nothing is chosen."""

    def measure(predictions: Floats, y: Floats) -> float:
        chosen = predictions > 0.5
        return float(np.mean(2 * (chosen * y).sum(axis) / np.maximum((chosen + y).sum(axis), 1)))

    decision = name.removeprefix("label_")
    return Metric(name, title, "labels", measure, True, aim=Aim(decision=decision))


def exact_match(predictions: Floats, y: Floats) -> float:
    return float(((predictions > 0.5) == y).all(axis=1).mean())


enrol(
    Metric("label_log", "mean log loss", "labels", lambda p, y: label_log_loss(p, y).mean()),
    Metric("label_auc", "mean AUC", "labels", mean_auc, True),
    f1_over(None, "micro_f1", "micro F1"),
    f1_over(0, "label_macro_f1", "macro F1"),
    f1_over(1, "row_f1", "per-row F1"),
    Metric(
        "exact_match", "exact match", "labels", exact_match, True, aim=Aim(decision="exact_match")
    ),
)
