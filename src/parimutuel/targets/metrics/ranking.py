"""Metrics of an order: of the rows for a class, or of the classes for a row."""

from dataclasses import replace
from functools import partial

import numpy as np

from parimutuel.blending.weights import Weights, weights_at
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.errors import InputError
from parimutuel.core.losses import of_truth
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.metric import Metric, enrol
from parimutuel.targets.tally import Tally
from parimutuel.targets.target import Target


def average_precision(
    probabilities: Floats, y: Truths, event: int | None = 1, weight: Weights = None
) -> float:
    """For one class; or with None, the mean over those that occur."""
    found = []
    for k in np.unique(y if event is None else y[y == event]).astype(np.intp):
        everyone = Tally.of(-probabilities[:, k], weight)
        events = Tally.of(-probabilities[y == k, k], weights_at(weight, y == k))
        precisions = events.up_to(events.values) / everyone.up_to(events.values)
        found.append(np.average(precisions, weights=events.weight))
    return float(np.mean(found)) if found else np.nan


def _precision_for(target: Target) -> Metric:
    assert isinstance(target, Classes)
    if target.event is None and len(target.classes) == 2:
        text = "average precision is for one of the two classes"
        raise InputError(text, advice="name it with {positive}")
    formula = partial(average_precision, event=target.event)
    return replace(_PRECISION, title=target.of_event(_PRECISION.title), formula=formula)


def map_at(k: float) -> Metric:
    """The mean of 1 / the truth's rank, if that is at most k. Ties go to the earlier class."""
    if k < 1 or k % 1:
        raise InputError(advice="give {metric} a whole number of labels, as in map@3")

    def shortfall(probabilities: Floats, y: Truths) -> Floats:
        own = of_truth(probabilities, y)[:, None]
        is_earlier = np.arange(probabilities.shape[1]) < y[:, None]
        is_ahead = (probabilities > own) | ((probabilities == own) & is_earlier)
        rank = 1 + is_ahead.sum(axis=1)
        return 1 - (rank <= k) / rank

    return Metric(
        f"map@{k:g}",
        f"MAP@{k:g}",
        "classes",
        shortfall,
        from_loss=lambda loss: 1 - loss,
        higher_is_better=True,
        top=int(k),
        at=map_at,
    )


_PRECISION = Metric(
    "average_precision",
    "average precision",
    "classes",
    formula=average_precision,
    higher_is_better=True,
    aliases=("ap",),
)
enrol(replace(_PRECISION, for_target=_precision_for), map_at(3))
