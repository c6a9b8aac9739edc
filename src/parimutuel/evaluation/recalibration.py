"""Quantile forecasts, widened or narrowed by how often they have covered the truth."""

import math

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.jit import frozen, kernel
from parimutuel.core.vectors import copy
from parimutuel.evaluation.conformal import Timing
from parimutuel.experts import calibration
from parimutuel.experts.by_level import sort
from parimutuel.experts.quantiles import middle

_PATIENCE = 10.0  # In times. It is less than `auto`'s, since the user has asked for coverage.


def recalibrated(quantiles: Floats, y: Floats, timing: Timing, levels: list[float]) -> Floats:
    """By `auto`'s calibration, with one stretch for all series."""
    width = len(levels)
    return _run(
        frozen(quantiles),
        frozen(y),
        frozen(levels),
        frozen(timing.starts, np.intp),
        frozen(timing.settlements, np.intp),
        frozen(timing.series, np.intp),
        np.zeros(calibration.Suggestions.size(width).values),
        np.zeros((len(quantiles), calibration.Stretched.size(width).values)),
    )


def _cost(given: Floats, **_: object) -> Cost:
    return Cost(4e-6 * given.size, 2)


@interpretable(_cost)
@kernel
def _run(
    given: Floats,
    y: Floats,
    levels: Floats,
    starts: Integers,
    settlements: Integers,
    series: Integers,
    memory: Floats,
    issued: Floats,
) -> Floats:
    """`memory` and each row of `issued` are blank, and the size of what they are to hold."""
    width = len(levels)
    past = calibration.Suggestions(issued, memory, width)
    result = np.zeros(given.shape)
    is_signed = np.zeros(series.max() + 1)  # Above 0 once a series has had a negative truth.
    n_settled, n_times = 0, 0
    for moment in range(len(starts) - 1):
        n_before = n_settled
        while n_settled < len(settlements) and settlements[n_settled, 1] <= starts[moment]:
            n_settled += 1
        if n_settled > n_before:
            n_times += 1
            calibration.age(past)
        for t in settlements[n_before:n_settled, 0]:
            is_signed[series[t]] += y[t] < 0
            if not math.isnan(given[t, 0]):
                used = calibration.Stretched(issued, issued[t], width)
                calibration.learn(past, used, result[t], middle(given[t], levels), levels, y[t])

        prior_count = _PATIENCE * max(n_settled, 1) / max(n_times, 1)
        for t in range(starts[moment], starts[moment + 1]):
            used = calibration.Stretched(issued, issued[t], width)
            floor = -math.inf if is_signed[series[t]] or given[t, 0] < 0 else 0.0
            calibration.estimate(past, levels, prior_count, used.stretches)
            calibration.stretch(given[t], middle(given[t], levels), floor, math.inf, used)
            copy(used.quantiles, result[t])
            sort(result[t])
    return result
