"""Truths that are far from every prediction, and parted by a gulf from all other misses.

A long tail, as of wages or rain, has no such gulf, and is kept.
"""

import numpy as np

from parimutuel.blending.predictions import Predictions
from parimutuel.core.arrays import Floats, Mask, Truths
from parimutuel.core.averages import median_of_given
from parimutuel.core.parallel import map_chunks, row_chunks
from parimutuel.tables.sentinels import count_slips_allowed, is_sentinel
from parimutuel.targets.screen.consensus import LARGEST, Consensus
from parimutuel.targets.target import Target

_GULF = 5.0  # The ratio of the smallest wild miss to the largest sound one.
_LEAST_WILD_MISS = 10.0  # In units of the row's spread plus the median miss.
_LEAST_SOUND_SHARE = 0.8
_LEAST_ROWS = 5
# To drop so few real events that no model foresaw adds under 0.5% to the RMSE.
_MOST_UNFORESEEN = 0.01


def find_wild_rows(target: Target, predictions: Predictions, y: Truths) -> tuple[Mask, Mask]:
    """The rows whose truth is wild; and those whose truth is ordinary, and all predictions wild."""
    if target.is_bounded:  # No class is an impossible truth.
        return np.zeros(len(y), bool), np.zeros(len(y), bool)
    is_huge = _is_huge(y)
    truths = target.certain(y).copy()
    truths[is_huge] = np.nan
    usual = median_of_given(truths, axis=0)

    def measure(rows: slice) -> Floats:
        consensus = Consensus.of(target, predictions[rows])
        own_misses = target.distance(consensus.predictions, truths[rows, None])
        return np.array(
            [
                target.distance(consensus.centre, truths[rows]),
                np.fmin.reduce(own_misses, axis=1),
                consensus.spread,
                target.distance(consensus.centre, usual),
            ]
        )

    chunks = row_chunks(len(y), int(np.prod(predictions.shape[1:])))
    misses, nearest, spreads, centres_from_usual = np.hstack(map_chunks(measure, chunks, None))
    n_allowed = max(count_slips_allowed(len(y)), int(_MOST_UNFORESEEN * len(y)))
    is_far = _beyond_a_gulf(misses, spreads, y, n_allowed) & (nearest > misses / 2)
    if not is_far.any():
        return is_huge, is_far
    reach = np.nanmax(target.distance(truths, usual)[~is_far])
    are_predictions_far = is_far & (centres_from_usual > np.fmax(_GULF * reach, misses / 2))
    return is_huge | (is_far & ~are_predictions_far), are_predictions_far


def find_far_values(target: Target, y: Truths) -> Mask:
    """Before there is any prediction: the truths that are far from the median of them all."""
    if target.is_bounded:
        return np.zeros(len(y), bool)
    is_huge = _is_huge(y)
    truths = target.certain(y).copy()
    truths[is_huge] = np.nan
    misses = target.distance(truths, median_of_given(truths, axis=0))
    return is_huge | _beyond_a_gulf(misses, np.zeros(len(y)), y, count_slips_allowed(len(y)))


def are_codes(y: Truths) -> Mask:
    """Such as -999, or too large a number. One that is also far can be no real event."""
    return _is_huge(y) | is_sentinel(np.asarray(y, float)).reshape(len(y), -1).any(axis=1)


def are_foreseen(target: Target, predictions: Floats, y: Truths, all_y: Truths) -> Mask:
    """Whether some model went most of the way from the usual truth to each of these."""
    truths = target.certain(y)
    from_usual = target.distance(truths, median_of_given(target.certain(all_y), axis=0))
    nearest = np.fmin.reduce(target.distance(predictions, truths[:, None]), axis=1)
    return np.asarray(nearest < from_usual / 2)


def _is_huge(y: Truths) -> Mask:
    return np.asarray((np.abs(y) > LARGEST).reshape(len(y), -1).any(axis=1))


def _beyond_a_gulf(misses: Floats, spreads: Floats, y: Truths, n_allowed: int) -> Mask:
    """More than `n_allowed` are a kind of event and no slips, unless they are codes like -999."""
    is_far = np.zeros(len(y), bool)
    rows = np.flatnonzero(misses > 0)
    if len(rows) < _LEAST_ROWS:
        return is_far
    sizes = misses[rows] / (spreads[rows] + np.median(misses[rows]))
    order = np.argsort(-sizes, kind="stable")
    rows = rows[order]
    sizes = sizes[order]

    is_code = are_codes(y[rows])
    are_few = np.cumsum(~is_code) <= n_allowed
    are_few &= np.arange(1, len(rows) + 1) <= (1 - _LEAST_SOUND_SHARE) * len(rows)
    ends_at_gulf = sizes[:-1] > np.maximum(_GULF * sizes[1:], _LEAST_WILD_MISS)
    gulfs = np.flatnonzero(are_few[:-1] & ends_at_gulf)
    if gulfs.size:
        is_far[rows[: gulfs[-1] + 1]] = True
    # Where all the other truths are the same, these are the only events that there are.
    return is_far if np.ptp(y[~is_far], axis=0).any() else np.zeros(len(y), bool)
