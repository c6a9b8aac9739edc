"""The few models that stand in for a blend of many.

They are chosen to reproduce the blend's predictions, which are far less noisy than the truths.
"""

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.weights import shares_of_rows
from parimutuel.combining.undated import Sample, fit_decision
from parimutuel.core.arrays import Floats, Integers, any_answered
from parimutuel.core.parallel import at_most_rows
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target

_MOST_CHOSEN = 10
_LEAST_GAIN = 0.002  # Of the blend's square error, for one more model to be worth running.
_MOST_CELLS = 1_000_000
_LEAST_ROWS = 500
_ROWS_TO_FIT = 5000  # A few models need no more.


def choose_few(target: Target, blender: Blender, sample: Sample) -> Integers:
    """By forward selection, so the one that matters most comes first."""
    most = max(_LEAST_ROWS, _MOST_CELLS // sample.predictions[0].size)
    sample = sample.take(at_most_rows(len(sample.y), most))
    combined = sample.predicted_by(blender)
    shares = shares_of_rows(sample.weight, len(sample.y))
    root = np.repeat(np.sqrt(shares), combined[0].size)
    least_gain = _LEAST_GAIN * np.sum((root * (target.certain(sample.y) - combined).ravel()) ** 2)

    # A gap brings the blend no nearer.
    usual = np.tensordot(shares, combined, 1)
    columns = np.nan_to_num(sample.predictions - usual).swapaxes(0, 1)
    columns = columns.reshape(len(columns), -1) * root
    wanted = root * (combined - usual).ravel()
    products = columns @ columns.T
    pulls = columns @ wanted
    rounding = 1e-9 * np.diag(products) + 1e-300
    chosen: list[int] = []
    while len(chosen) < _MOST_CHOSEN:
        gains = np.maximum(pulls, 0) ** 2 / (np.abs(np.diag(products)) + rounding)
        best = int(np.argmax(np.where(blender.members, gains, -1)))
        if chosen and gains[best] <= least_gain:
            break
        chosen.append(best)
        # What is left of each model, once this one is taken out of it.
        overlaps = products[best] / (products[best, best] + rounding[best])
        pulls = pulls - overlaps * pulls[best]
        pulls[chosen] = 0
        products = products - np.outer(overlaps, products[best])
    return np.array(chosen)


def rows_for_few(train: Integers) -> Integers:
    return train[at_most_rows(len(train), _ROWS_TO_FIT)]


def predict_by_few(
    target: Target, blender: Blender, seen: Sample, new: Sample, metric: Metric | None
) -> Floats:
    """What would be submitted for the rows `new`, by a few that are chosen and fitted on `seen`."""
    few = choose_few(target, blender, seen)
    seen = seen._replace(predictions=seen.predictions[:, few])
    seen = seen.where(any_answered(seen.predictions))
    names = [blender.names[model] for model in few]
    fitted = target.fit(seen.predictions, seen.y, names, metric, None, seen.worth(target))
    combined = new._replace(predictions=new.predictions[:, few]).predicted_by(fitted)
    decision = fit_decision(fitted, seen, metric) if metric else None
    return decision.apply(combined) if decision else combined
