"""Cohen's kappa with quadratic weights, for classes that are grades."""

from functools import partial

import numpy as np

from parimutuel.blending.decisions import for_kappa
from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.evaluation.metric import Metric, Target, enrol


def qwk(probabilities: Floats, y: Integers, grades: Floats | None = None) -> float:
    grades = np.arange(float(probabilities.shape[1])) if grades is None else grades
    said, true = grades[probabilities.argmax(axis=1)], grades[y]
    by_chance = said.var() + true.var() + (said.mean() - true.mean()) ** 2
    return float(1 - np.mean((said - true) ** 2) / by_chance) if by_chance else np.nan


def _for(target: Target) -> Metric:
    if target.grades is None:
        text = f"kappa needs the order of the classes {listed(target.labels)}"
        raise InputError(text, advice="list them in order with {grades}")
    measure, decider = partial(qwk, grades=target.grades), partial(for_kappa, target.grades)
    return _QWK._replace(measure=measure, decider=decider)


_QWK = Metric("qwk", "quadratic kappa", "classes", qwk, True, is_ordered=True)
enrol(_QWK._replace(for_target=_for))
