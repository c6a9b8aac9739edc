"""Metrics of an order: of the rows for a class, or of the classes for a row."""

from functools import partial

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.errors import InputError
from parimutuel.core.losses import of_truth
from parimutuel.evaluation.metric import Metric, Target, enrol


def average_precision(probabilities: Floats, y: Integers, positive: int | None = 1) -> float:
    """For one class; or with None, the mean over those that occur."""
    found = []
    for k in np.unique(y if positive is None else y[y == positive]):
        everyone, events = np.sort(-probabilities[:, k]), np.sort(-probabilities[y == k, k])
        n_hits, n_above = (np.searchsorted(it, events, "right") for it in (events, everyone))
        found.append(np.mean(n_hits / n_above))
    return float(np.mean(found)) if found else np.nan


def _precision_for(target: Target) -> Metric:
    if target.positive is None and len(target.labels) == 2:
        text = "average precision is for one of the two classes"
        raise InputError(text, advice="name it with {positive}")
    return _PRECISION._replace(measure=partial(average_precision, positive=target.positive))


def map_at(k: float) -> Metric:
    """The mean of 1 / the truth's rank, if that is at most k. Ties go to the earlier class."""
    if k < 1 or k % 1:
        raise InputError(advice="give {metric} a whole number of labels, as in map@3")

    def measure(probabilities: Floats, y: Integers) -> float:
        own = of_truth(probabilities, y)[:, None]
        is_earlier = np.arange(probabilities.shape[1]) < y[:, None]
        rank = 1 + ((probabilities > own) | ((probabilities == own) & is_earlier)).sum(axis=1)
        return float(np.mean((rank <= k) / rank))

    return Metric(f"map@{k:g}", f"MAP@{k:g}", "classes", measure, True, top=int(k), at=map_at)


_PRECISION = Metric("average_precision", "average precision", "classes", average_precision, True)
enrol(_PRECISION._replace(for_target=_precision_for), map_at(3))
