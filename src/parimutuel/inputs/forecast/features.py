"""Columns that are plainly no forecasts, such as the features that models were fitted on."""

import numpy as np

from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Floats, Integers, Mask

_FEWEST_ROUNDS = 8
_MOST_ROUNDS = 20_000
_ONE_SIDED = 0.9  # The share of a column's errors that have the same sign.
_FAR = 0.5  # Its usual error, over the truth's usual size.
_FAR_FROM_ZERO = 5.0  # Where the truth is 0: over the truths' mean size.
_WORSE = 3.0  # Its error over the best column's, both in the median and in the root mean square.
_KEPT = 0.98  # Of the errors. The largest may be typos.


def find_features(central: Floats, rounds: Rounds) -> Mask:
    """For each expert, from its points or medians.

    A feature is on a scale of its own. So it is nearly always on one side of the truth, by much of
    the truth's size, where the best column is much nearer. It is so from the first rounds on.
    """
    rows = np.flatnonzero(~np.isnan(rounds.y))
    rows = rows[:: 1 + len(rows) // _MOST_ROUNDS]
    y, series = rounds.y[rows], rounds.series[rows]
    is_feature = np.zeros(central.shape[1], bool)
    with np.errstate(all="ignore"):
        errors = central[rows] - y[:, None]
        is_given = ~np.isnan(errors)
        judged = np.flatnonzero(is_given.sum(axis=0) >= _FEWEST_ROUNDS)
        if len(judged) < 2:
            return is_feature
        best = judged[np.argmin([_sizes(errors[is_given[:, i], i])[1] for i in judged])]
        for i in judged:
            both = np.flatnonzero(is_given[:, i] & is_given[:, best])
            early = both[: max(len(both) // 4, _FEWEST_ROUNDS)]
            is_feature[i] = len(both) >= _FEWEST_ROUNDS and all(
                _is_on_its_own_scale(errors[own, i], errors[own, best], y[own], series[own])
                for own in (both, early)
            )
    return is_feature


def _is_on_its_own_scale(errors: Floats, of_best: Floats, y: Floats, series: Integers) -> bool:
    above, below = (np.bincount(series, own) for own in (errors > 0, errors < 0))
    is_one_sided = np.maximum(above, below).sum() >= _ONE_SIDED * (above + below).sum()
    # Any forecast is above a slow seller's many zeros.
    reach = np.where(y == 0, _FAR_FROM_ZERO * np.abs(y).mean() or np.inf, _FAR * np.abs(y))
    is_far = np.mean(np.abs(errors) > reach) > 0.5
    return bool(is_one_sided and is_far and (_sizes(errors) > _WORSE * _sizes(of_best)).all())


def _sizes(errors: Floats) -> Floats:
    """The median, and the root mean square of all but the largest."""
    sizes = np.sort(np.abs(errors))
    kept = sizes[: int(_KEPT * len(sizes))]
    return np.array([np.median(sizes), np.sqrt(np.mean(kept**2))])
