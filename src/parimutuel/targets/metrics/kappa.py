"""Cohen's kappa with quadratic weights, for classes that are grades."""

from dataclasses import replace
from functools import partial

import numpy as np

from parimutuel.blending.decisions import for_kappa
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.metric import Metric, enrol
from parimutuel.targets.target import Target


def qwk(probabilities: Floats, y: Truths, grades: Floats | None = None) -> float:
    if grades is None:
        grades = np.arange(float(probabilities.shape[1]))
    said = grades[probabilities.argmax(axis=1)]
    true = grades[y.astype(np.intp)]
    by_chance = said.var() + true.var() + (said.mean() - true.mean()) ** 2
    return float(1 - np.mean((said - true) ** 2) / by_chance) if by_chance else np.nan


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
