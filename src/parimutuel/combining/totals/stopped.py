"""The leaves that are not being sold, and so must stay at 0 when the others are adjusted."""

import numpy as np
from scipy import sparse

from parimutuel.core.arrays import Floats, Integers, Mask

# A leaf with no round counts as 0 if its total did without it, within these shares: of the latest
# truths, or before there are any, of the forecasts.
_CLOSE_FIT, _LOOSE_FIT = 0.001, 0.1
_IDLE_DATES = 8  # So many truths of 0 show that a leaf has stopped.


def find_idle(
    summing: sparse.csr_array | Floats, forecasts: Floats, truths: Floats, dates_ago: Integers
) -> Mask:
    """The leaves that have long been 0, or that their least total has lately done without."""
    n_totals = summing.shape[0]
    values, tolerance = forecasts, _LOOSE_FIT
    has_been_zero = np.zeros(summing.shape[1], bool)
    if len(truths):
        values, tolerance = np.fmax.reduce(truths[dates_ago == 1]), _CLOSE_FIT
        has_been_zero = np.fmax.reduce(np.abs(truths[dates_ago <= _IDLE_DATES, n_totals:])) == 0
    totals, leaves = np.split(values, [n_totals])
    known = np.flatnonzero(~np.isnan(totals))
    if not known.size:
        return has_been_zero
    adds_up = np.abs(totals - summing @ np.nan_to_num(leaves)) <= tolerance * np.abs(totals)
    least = known[np.ravel(summing[known].argmax(axis=0))]  # The totals are in order of size.
    return np.asarray(has_been_zero | (np.isnan(leaves) & adds_up[least]))


def find_dropped(forecasts: Floats, earlier: Floats, truths: Floats) -> Mask:
    """The forecasts of 0 that mean it, unlike a slow seller's median. They stay 0."""
    is_zero = forecasts == 0
    if not len(earlier) or not is_zero.any():
        return np.zeros(is_zero.shape, bool)
    was_never_zero = np.fmin.reduce(np.abs(earlier)) > 0
    has_stopped = ~(np.abs(truths[-_IDLE_DATES:]) > 0).any(axis=0)
    return np.asarray(is_zero & (was_never_zero | has_stopped))
