"""A blend of several labels against its members and their mean."""

from dataclasses import replace
from typing import Any

import numpy as np

from parimutuel.blending.labels import LabelsBlender
from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.progress import counted
from parimutuel.evaluation.comparison import Comparison, compared_rows, joined
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.metric import Metric

_THRESHOLDS = np.linspace(0.05, 0.7, 14)


def compare_labels(
    blender: LabelsBlender, predictions: Any, y: Floats, folds: Folds, metric: Metric | None
) -> Comparison:
    """A model is charged the base rate for a label that it leaves out.

    Under a metric of decisions, each rival gets the one threshold that serves it best.
    """
    rows = compared_rows(predictions)
    splits = [(rows[train], rows[test]) for train, test in folds.take(rows).split(y[rows])]

    def assess(train: Integers, test: Integers) -> Comparison:
        seen, new = (np.asarray(predictions[it], dtype=float) for it in (train, test))
        fitted = blender.refit(seen, y[train])
        before, after = (_with_mean(it, fitted.prior) for it in (seen, new))
        importance, fold = fitted.importance(new, y[test]), np.zeros(len(test), np.intp)
        found = Comparison(
            after[:, 1:], after[:, 0], fitted.predict(new), y[test], fold, importance, folds
        )
        if not metric or not fitted.decision:
            return found
        thresholds = [_best_threshold(metric, it, y[train]) for it in before.swapaxes(0, 1)]
        chosen = (after > np.array(thresholds)[:, None]).astype(float)
        decided = replace(
            found, members=chosen[:, 1:], mean=chosen[:, 0], combined=fitted.decide(new)
        )
        return replace(found, decided=decided)

    return joined([assess(*it) for it in counted(splits, "Cross-validating", len(splits))])


def _with_mean(members: Floats, prior: Floats) -> Floats:
    """The mean of those present, and then each."""
    counts = (~np.isnan(members)).sum(axis=1, keepdims=True)
    mean = np.nansum(members, axis=1, keepdims=True) / np.where(counts, counts, np.nan)
    both = np.concatenate([mean, members], axis=1)
    return np.where(np.isnan(both), prior, both)


def _best_threshold(metric: Metric, probabilities: Floats, y: Floats) -> float:
    return float(min(_THRESHOLDS, key=lambda it: metric.cost(1.0 * (probabilities > it), y)))
