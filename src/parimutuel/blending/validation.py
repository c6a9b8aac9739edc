"""How a logistic regression would fare on new rows, and the prior under which it fares best."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.parallel import map_chunks
from parimutuel.market.regression import Regression, fit_under

_N_FOLDS = 5
_ENOUGH_LEFT_OUT = 5500  # Rows.
# Cross-validation overstates the optimism, since each of its fits lacks a fold.
_REAL_SHARE_OF_OPTIMISM = 2 / (1 + _N_FOLDS / (_N_FOLDS - 1))
_WIDENING = 2.0
_MOST_WIDENINGS = 2
_CLEAR_GAIN = 2.0  # In the total log loss, for a wider prior to be kept.

_COLUMNS_COMPARED = 40
_ROWS_COMPARED = 2000
_LEAST_DISTANCE = 1e-6  # Copies differ by rounding.
_MOST_DISTANCE_RATIO = 1.3  # From a row to its nearest, over that from this one to its own.
# Rows that are alike are a pattern, which new rows will share, if they pass both of these.
_LARGEST_CLUSTER = 12
_LARGEST_SHARE = 0.02


class Validated(NamedTuple):
    """A fit, with the total log loss to expect of it on as many new rows."""

    theta: Floats
    loss: float
    optimism: float  # By how much that exceeds its loss on its own rows.


def validate(model: Regression, spread: float, groups: Integers | None = None) -> Validated:
    """Under this prior, or a wider one: the evidence shrinks too far if few rows are misjudged."""
    if groups is None or len(np.unique(groups)) < _N_FOLDS:
        folds = folds_of_alike(model.x)
    else:
        folds = _deal(groups)
    best = cross_validate(model, spread, folds)
    for _ in range(_MOST_WIDENINGS):
        spread *= _WIDENING
        wider = cross_validate(model, spread, folds)
        if wider.loss > best.loss - _CLEAR_GAIN:
            break
        best = wider
    excess = (1 - _REAL_SHARE_OF_OPTIMISM) * best.optimism
    return Validated(best.theta, best.loss - excess, best.optimism - excess)


def cross_validate(model: Regression, spread: float, folds: Integers) -> Validated:
    """Of many rows, only the first folds are left out, and stand for the rest."""
    theta = fit_under(model, model.origin, spread)

    def rise_on(fold: int) -> float:
        # Not from the fit to all the rows, which would leave a trace of those left out.
        without = fit_under(model.take(folds != fold), model.origin, spread)
        left_out = model.take(folds == fold)
        return left_out.loss(left_out.scores(without)) - left_out.loss(left_out.scores(theta))

    n_tried = max(1, round(_N_FOLDS * _ENOUGH_LEFT_OUT / len(folds)))
    tried = np.unique(folds)[:n_tried]
    share_tried = model.weight[np.isin(folds, tried)].sum() / model.weight.sum()
    optimism = sum(map_chunks(rise_on, tried.tolist(), model.n_jobs)) / share_tried
    return Validated(theta, model.loss(model.scores(theta)) + optimism, optimism)


def folds_of_alike(x: Floats) -> Integers:
    """Rows that are alike share a fold, so that a repeated row cannot vouch for itself."""
    n_rows = len(x)
    nearest, distances = _find_nearest(x)
    # A row is not joined to rows that are much closer to each other than to it.
    rows = np.flatnonzero(distances <= _MOST_DISTANCE_RATIO * distances[nearest])
    links = coo_array((np.ones(len(rows)), (rows, nearest[rows])), (n_rows, n_rows))
    n_clusters, clusters = connected_components(links, directed=False)
    is_pattern = np.bincount(clusters)[clusters] > max(_LARGEST_CLUSTER, _LARGEST_SHARE * n_rows)
    clusters[is_pattern] = n_clusters + np.arange(is_pattern.sum())
    return _deal(clusters)


def _deal(clusters: Integers) -> Integers:
    """Each row's fold, which is that of its whole cluster."""
    _, clusters = np.unique(clusters, return_inverse=True)
    return np.random.default_rng(0).permutation(clusters.max() + 1)[clusters] % _N_FOLDS


def _find_nearest(x: Floats) -> tuple[Integers, Floats]:
    """By the columns that vary most, among the rows that are close in the first of those."""
    x = x[:, np.argsort(-x.var(axis=0))[:_COLUMNS_COMPARED]]
    nearest = np.empty(len(x), np.intp)
    for rows in np.array_split(np.argsort(x[:, 0]), math.ceil(len(x) / _ROWS_COMPARED)):
        block = x[rows]
        closeness = block @ block.T
        closeness -= closeness.diagonal() / 2
        np.fill_diagonal(closeness, -np.inf)
        nearest[rows] = rows[closeness.argmax(axis=1)]
    return nearest, np.maximum(np.linalg.norm(x - x[nearest], axis=1), _LEAST_DISTANCE)
