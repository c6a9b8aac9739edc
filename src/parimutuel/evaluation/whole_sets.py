"""Scoring a fixed test set by any metric, even one such as AUC that has no loss for each row.

Such a metric gets a loss for each of a few groups of rows instead: the jackknife's pseudo-values,
whose spread gives its standard error.
"""

from collections.abc import Iterable

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.evaluation.ladder import climb_ladder
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target

_N_GROUPS = 20


def with_base_rate(target: Target, answers: Floats, y: Floats) -> Floats:
    """Predictions with the base rate in their gaps, from a row of numbers for each truth."""
    predictions = answers.reshape(len(y), *target.shape)
    return np.where(np.isnan(predictions), target.base_rate(y), predictions)


def group_losses(target: Target, metric: Metric, predictions: Floats, y: Floats) -> Floats:
    """Their mean is how far the score falls short of a perfect one."""
    n_groups = min(_N_GROUPS, len(y))
    shortfall = metric.cost(predictions, y) - metric.cost(target.certain(y), y)
    if n_groups < 2 or np.isnan(shortfall):
        return np.full(n_groups, shortfall)
    group = np.arange(len(y)) % n_groups
    without = np.array(
        [metric.cost(predictions[group != g], y[group != g]) for g in range(n_groups)]
    )
    # The score may be undefined without a group, as when that holds the only event.
    is_defined = ~np.isnan(without)
    deviations = np.zeros(n_groups)
    if is_defined.any():
        deviations[is_defined] = without[is_defined].mean() - without[is_defined]
    return shortfall + (n_groups - 1) * deviations


def public_scores(target: Target, metric: Metric, uploads: Iterable[Floats], y: Floats) -> Floats:
    """The Ladder's score after each of an entrant's uploads, which hold a row for each truth.

    A row that is left out counts as the base rate. A score of the rows that an entrant chose would
    give their truths away.
    """
    complete = (with_base_rate(target, answers, y) for answers in uploads)
    if metric.row_loss:
        losses = [metric.losses(predictions, y).ravel() for predictions in complete]
        return climb_ladder(np.array(losses), metric.from_loss)
    losses = [group_losses(target, metric, predictions, y) for predictions in complete]
    perfect = metric.measure(target.certain(y), y)
    sign = -1 if metric.higher_is_better else 1
    return climb_ladder(np.array(losses), lambda shortfall: perfect + sign * shortfall)
