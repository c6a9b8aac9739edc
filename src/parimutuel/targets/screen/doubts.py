"""Truths so far from every entrant that a person should look at them before they count.

This is stricter than the screen for learning. Someone must answer each doubt, and until then a real
jump goes unscored.
"""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.averages import median_of_given
from parimutuel.tables.sentinels import count_slips_allowed
from parimutuel.targets.screen.consensus import Consensus
from parimutuel.targets.screen.truths import are_codes
from parimutuel.targets.target import Target

_TIMES_THE_LEVEL = 7.0
_TIMES_THE_USUAL_MISS = 50.0
_TIMES_THE_USUAL_MISS_IF_TINY = 15.0  # For a truth that is far below the level, but not 0.
_FOR_A_CODE = 0.2  # Of those limits.
_GULF = 3.0
_LEAST_ROWS = 3  # To show what is usual.


class Misses(NamedTuple):
    """For each truth; NaN where no entrant answered."""

    of_median: Floats
    of_nearest: Floats  # Of the entrant whose middle is nearest.
    spreads: Floats  # Of the entrants, and of their median's quantiles.
    levels: Floats  # The size of their median.


def measure_misses(target: Target, predictions: Floats, y: Floats) -> Misses:
    consensus = Consensus.of(target, predictions)
    truths = target.certain(y)
    misses = _shortfall(consensus.centre, truths)
    # An entrant whose middle is near the truth bears it out. A wide interval does not.
    middles = median_of_given(consensus.predictions.reshape(*predictions.shape[:2], -1), axis=2)
    nearest = np.fmin.reduce(np.abs(middles - y[:, None]), axis=1)
    centre = consensus.centre.reshape(len(y), -1)
    spreads = consensus.spread + np.ptp(centre, axis=1) / 2
    return Misses(misses, nearest, spreads, np.abs(centre).max(axis=1))


def find_doubtful(measures: Misses, y: Floats) -> Mask:
    """Among the truths of one round."""
    is_doubtful = np.zeros(len(y), bool)
    rows = np.flatnonzero(~np.isnan(measures.of_median))
    if not rows.size:
        return is_doubtful
    misses, nearest, spreads, levels = (measure[rows] for measure in measures)
    y = y[rows]
    least_unit = 1.0 if (y == np.round(y)).all() else 1e-150  # A count of 0 may well be 1.
    # A truth within the median's quantiles is no miss of theirs, but still one of the nearest's.
    usual_miss = np.median(nearest + misses) if len(rows) >= _LEAST_ROWS else 0.0
    usual_level = np.median(levels)
    sizes = misses / (_TIMES_THE_LEVEL * (levels + min(usual_miss, usual_level) + least_unit))
    if len(rows) >= _LEAST_ROWS:
        is_tiny = (y != 0) & (_TIMES_THE_LEVEL * np.abs(y) < levels)
        times = np.where(is_tiny, _TIMES_THE_USUAL_MISS_IF_TINY, _TIMES_THE_USUAL_MISS)
        units = times * (spreads + usual_miss + least_unit)
        sizes = np.maximum(sizes, misses / units)
    sizes[nearest < misses / 2] = 0
    is_doubtful[rows] = _stand_apart(sizes, y) | (are_codes(y) & (sizes > _FOR_A_CODE))
    return is_doubtful


def _shortfall(centre: Floats, truths: Floats) -> Floats:
    """How far each truth lies outside its prediction's numbers."""
    gaps = (truths - centre).reshape(len(centre), -1)
    return np.maximum(0, np.maximum(gaps.min(axis=1), -gaps.max(axis=1)))


def _stand_apart(sizes: Floats, y: Floats) -> Mask:
    """Those past a gulf; or most of the round, as in another unit."""
    is_far = sizes > 1
    if is_far.mean() >= 0.5:
        return is_far
    falling = np.sort(sizes)[::-1]
    n_allowed = len(sizes) // 2
    is_mostly_one_value = np.unique(y, return_counts=True)[1].max() > len(y) / 2
    if is_mostly_one_value:  # As with claims that are mostly 0, the others are the events.
        n_allowed = count_slips_allowed(len(sizes))
    ends_at_gulf = falling[:-1] > np.maximum(_GULF * falling[1:], 1)
    gulfs = np.flatnonzero(ends_at_gulf[:n_allowed])
    return sizes >= falling[gulfs[-1]] if gulfs.size else np.zeros(len(sizes), bool)
