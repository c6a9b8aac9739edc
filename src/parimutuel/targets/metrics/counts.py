"""Metrics that depend on each class's counts. A row's label is its likeliest class."""

from dataclasses import replace
from functools import partial

import numpy as np

from parimutuel.blending.decisions import Counts, CountScore, count, for_counts
from parimutuel.blending.weights import Weights
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.errors import InputError
from parimutuel.core.losses import likeliest_class
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.metric import Metric, enrol
from parimutuel.targets.target import Target

_ROUNDING = 1e-9


def of_counts(name: str, title: str, score: CountScore, *aliases: str) -> Metric:
    """The decision comes with the score, which works along the last axis."""

    def formula(probabilities: Floats, y: Truths, weight: Weights = None) -> float:
        chosen = likeliest_class(probabilities)
        return float(score(count(chosen, y.astype(np.intp), probabilities.shape[1], weight)))

    return Metric(
        name,
        title,
        "classes",
        formula=formula,
        higher_is_better=True,
        aliases=aliases,
        decider=partial(for_counts, score),
        of_counts=score,
    )


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.inf)


def _f1_by_class(counts: Counts) -> Floats:
    return _ratio(2 * counts.hits, counts.actual + counts.chosen)


def macro_f1(counts: Counts) -> Floats:
    occurs = counts.actual + counts.chosen > 0
    return _f1_by_class(counts).sum(axis=-1) / occurs.sum(axis=-1)


def balanced_accuracy(counts: Counts) -> Floats:
    return _ratio(counts.hits, counts.actual).sum(axis=-1) / (counts.actual > 0).sum()


def _spread(shares: Floats) -> Floats:
    """Exactly 0 where one class has all, though its share is a sum that has been rounded."""
    spread = 1 - (shares**2).sum(axis=-1)
    return np.where(spread > _ROUNDING, spread, 0)


def mcc(counts: Counts) -> Floats:
    actual_spread = _spread(counts.actual)
    chosen_spread = _spread(counts.chosen)
    beyond_chance = counts.hits.sum(axis=-1) - (counts.actual * counts.chosen).sum(axis=-1)
    return _ratio(beyond_chance, np.sqrt(actual_spread * chosen_spread))


def _f1_of(event: int) -> Metric:
    return of_counts("f1", "F1", lambda counts: _f1_by_class(counts)[..., event])


def _f1_for(target: Target) -> Metric:
    assert isinstance(target, Classes)
    if target.event is None:
        advice = "name it with {positive}"
        if len(target.classes) > 2:
            advice += ", or for all of them pass {metric:macro_f1}"
        raise InputError("F1 is for one of the classes", advice=advice)
    return replace(_f1_of(target.event), title=target.of_event("F1"))


enrol(
    replace(_f1_of(1), for_target=_f1_for),
    of_counts("macro_f1", "macro F1", macro_f1, "f1_macro"),
    of_counts("balanced_accuracy", "balanced accuracy", balanced_accuracy),
    of_counts("mcc", "MCC", mcc, "matthews_corrcoef"),
)
