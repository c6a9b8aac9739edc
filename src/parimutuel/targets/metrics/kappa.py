"""Cohen's kappa with quadratic weights, for classes that are grades."""

from dataclasses import replace
from functools import partial

import numpy as np

from parimutuel.blending.decisions import for_kappa
from parimutuel.blending.weights import Weights
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.metric import Metric, enrol
from parimutuel.targets.target import Target


def qwk(
    probabilities: Floats, y: Truths, grades: Floats | None = None, weight: Weights = None
) -> float:
    if grades is None:
        grades = np.arange(float(probabilities.shape[1]))
    said = grades[probabilities.argmax(axis=1)]
    true = grades[y.astype(np.intp)]
    if not np.ptp(np.r_[said, true]):
        return np.nan
    mean = partial(np.average, weights=weight)
    by_chance = mean((said - mean(true)) ** 2) + mean((true - mean(true)) ** 2)
    return float(1 - mean((said - true) ** 2) / by_chance)


def _qwk_for(target: Target) -> Metric:
    assert isinstance(target, Classes)
    if target.ranks is None:
        text = f"kappa needs the order of the classes {listed(target.classes)}"
        raise InputError(text, advice="list them in order with {grades}")
    grades = np.array(target.ranks, float)
    return replace(_QWK, formula=partial(qwk, grades=grades), decider=partial(for_kappa, grades))


_QWK = Metric(
    "qwk", "quadratic kappa", "classes", formula=qwk, higher_is_better=True, is_ordered=True
)
enrol(replace(_QWK, for_target=_qwk_for))
