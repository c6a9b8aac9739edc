"""The nearest forecasts that add up, where the distance allows for how the errors move together.

This is MinT (Wickramasuriya, Athanasopoulos & Hyndman 2019). The covariance is a diagonal plus a
few past errors' outer products, and is never formed, so that the work stays sparse.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from parimutuel.core.arrays import Floats

# These were chosen on some of the benchmark's hierarchies, and confirmed on the others.
_PRIOR_ERRORS = 1.0  # What a variance in proportion to the level counts for.
_TRUST = 0.4  # In the correlations, beyond the usual shrinkage.

_FEWEST_FOR_CORRELATIONS = 3
_LEAST_VARIANCE = 1e-10  # Of a total, over the sum of its leaves'. It keeps the system solvable.


class Covariance(NamedTuple):
    """diag(own) + sharedᵀ shared. Totals come first, and then leaves."""

    own: Floats  # (series,)
    shared: Floats  # (errors, series)


def estimate_covariance(
    errors: Floats, weights: Floats, levels: Floats, n_leaves: Floats
) -> Covariance:
    """From past errors, of shape (errors, series) with NaN for gaps, and each row's weight.

    `levels` are the sizes of the forecasts to be adjusted, and `n_leaves` those under each series.
    """
    if not len(errors):
        return Covariance(levels, errors)
    is_known = ~np.isnan(errors)
    weights = weights / weights.mean()
    weighted = np.where(is_known, errors, 0) * np.sqrt(weights)[:, None]
    squares = np.einsum("ts,ts->s", weighted, weighted)
    counts = weights @ is_known
    has_both = (squares > 0) & (levels > 0)
    if not has_both.any():
        return Covariance(levels, errors[:0])
    prior = levels * np.median(squares[has_both] / counts[has_both] / levels[has_both])
    variances = (squares + _PRIOR_ERRORS * prior) / (counts + _PRIOR_ERRORS)

    unit_length = weighted / np.sqrt(np.where(squares > 0, squares, 1))
    share = _TRUST * (1 - shrinkage(unit_length))
    # Shrinking hides how far the errors of many leaves add up, which would favour their sum over
    # their total. So the total's own variance is divided by their number.
    return Covariance((1 - share) * variances / n_leaves, unit_length * np.sqrt(share * variances))


def shrinkage(unit_length: Floats) -> float:
    """Schäfer and Strimmer's (2005), for errors whose columns each have a length of 1 or 0."""
    n_errors = len(unit_length)
    if n_errors < _FEWEST_FOR_CORRELATIONS:
        return 1.0
    squares = unit_length**2
    # Sums over the pairs of different series, by way of the few errors and not the many pairs.
    correlations = np.sum((unit_length @ unit_length.T) ** 2) - np.sum(squares.sum(axis=0) ** 2)
    products = np.sum(squares.sum(axis=1) ** 2) - np.vdot(squares, squares)
    noise = (n_errors * products - correlations) / (n_errors - 1)
    return float(np.clip(noise / correlations, 0, 1)) if correlations > 1e-9 else 1.0


def project(
    forecasts: Floats, summing: sparse.csr_array | Floats, covariance: Covariance
) -> Floats:
    """The leaves, for each row of forecasts of the totals and then the leaves."""
    n_totals = summing.shape[0]
    totals, leaves = np.split(forecasts.T, [n_totals])
    of_totals, of_leaves = np.split(covariance.own, [n_totals])
    shared_totals, shared_leaves = np.split(covariance.shared.T, [n_totals])
    gaps = totals - summing @ leaves
    shared_gaps = shared_totals - summing @ shared_leaves

    of_sums = summing @ of_leaves
    of_totals = np.maximum(of_totals, _LEAST_VARIANCE * np.where(of_sums > 0, of_sums, 1))
    system = (summing * of_leaves) @ summing.T
    sides = np.hstack([gaps, shared_gaps])
    if sparse.issparse(system):
        system = sparse.csc_array(system + sparse.diags_array(of_totals))
        # It is symmetric and positive, so it needs no pivoting, which would fill it in.
        solved = splu(system, "NATURAL", diag_pivot_thresh=0).solve(sides)
    else:
        solved = np.linalg.solve(system + np.diag(of_totals), sides)

    # Woodbury's identity brings the shared part in.
    plain, through_shared = np.split(solved, [len(forecasts)], axis=1)
    capacitance = np.eye(len(covariance.shared)) + shared_gaps.T @ through_shared
    shared_pull = np.linalg.solve(capacitance, shared_gaps.T @ plain)
    pull = plain - through_shared @ shared_pull
    return np.asarray(
        leaves + of_leaves[:, None] * (summing.T @ pull) - shared_leaves @ shared_pull
    ).T
