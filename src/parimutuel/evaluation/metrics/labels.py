"""Metrics of labels that depend on each class's counts. A row's label is its likeliest class."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from parimutuel.blending.decisions import Counts, count, for_counts
from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.errors import InputError
from parimutuel.evaluation.metric import Metric, Target, enrol


def of_counts(name: str, title: str, score: Callable[[Counts], Any]) -> Metric:
    """The decision comes with the score, which works along the last axis."""

    def measure(probabilities: Floats, y: Integers) -> float:
        return float(score(count(probabilities.argmax(axis=1), y, probabilities.shape[1])))

    return Metric(name, title, "classes", measure, True, decider=partial(for_counts, score))


def _ratio(top: Any, bottom: Any) -> Any:
    return top / np.where(bottom > 0, bottom, np.inf)


def _f1s(counts: Counts) -> Any:
    return _ratio(2 * counts.hits, counts.actual + counts.chosen)


def macro_f1(counts: Counts) -> Any:
    return _f1s(counts).sum(axis=-1) / (counts.actual + counts.chosen > 0).sum(axis=-1)


def balanced_accuracy(counts: Counts) -> Any:
    return _ratio(counts.hits, counts.actual).sum(axis=-1) / (counts.actual > 0).sum()


def mcc(counts: Counts) -> Any:
    actual, chosen, hits = counts
    spreads = [np.maximum(1 - (it**2).sum(axis=-1), 0) for it in (actual, chosen)]
    beyond_chance = hits.sum(axis=-1) - (actual * chosen).sum(axis=-1)
    return _ratio(beyond_chance, np.sqrt(spreads[0] * spreads[1]))


def _f1_of(positive: int) -> Metric:
    return of_counts("f1", "F1", lambda counts: _f1s(counts)[..., positive])


def _f1_for(target: Target) -> Metric:
    if target.positive is None:
        more = ", or for all of them pass {metric:macro_f1}" * (len(target.labels) > 2)
        raise InputError("F1 is for one of the classes", advice="name it with {positive}" + more)
    return _f1_of(target.positive)


enrol(
    _f1_of(1)._replace(for_target=_f1_for),
    of_counts("macro_f1", "macro F1", macro_f1),
    of_counts("balanced_accuracy", "balanced accuracy", balanced_accuracy),
    of_counts("mcc", "MCC", mcc),
)
