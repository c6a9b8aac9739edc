"""How much the rows of a fit say: less than their number if they are weighted, or in groups."""

from typing import NamedTuple

import numpy as np

from parimutuel.blending.weights import Weights, effective_counts, shares_of_rows, weights_at
from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.averages import mean_of_given, sum_by

_LEAST_OF_OTHERS = 1e-6  # Their share of the weight, where one group has it all.


class Worth(NamedTuple):
    weight: Weights = None
    groups: Integers | None = None  # Numbered from 0.
    design_effect: float = 1.0  # So many rows say as much as one independent row.

    def take(self, rows: Integers) -> "Worth":
        groups = None if self.groups is None else self.groups[rows]
        return Worth(weights_at(self.weight, rows), groups, self.design_effect)

    def counts(self, n_rows: int) -> Floats:
        """They sum to the number of equal, independent rows that would say as much."""
        return effective_counts(self.weight, n_rows) / self.design_effect


INDEPENDENT = Worth()


def design_effect(predictions: Floats, truths: Floats, weight: Weights, groups: Integers) -> float:
    """By how much the groups raise the variance of a model's case for more weight (Kish 1965).

    It is the median over the models. `truths` are shaped as one model's predictions.
    """
    n_rows, n_models = predictions.shape[:2]
    mean = mean_of_given(predictions)
    errors = np.nan_to_num(truths - mean).reshape(n_rows, -1)
    departures = np.nan_to_num(predictions - mean[:, None], copy=False)
    pulls = np.einsum("tik,tk->ti", departures.reshape(n_rows, n_models, -1), errors)
    shares = shares_of_rows(weight, n_rows)
    pulls = shares[:, None] * (pulls - shares @ pulls)
    pulls_of_groups = np.column_stack([sum_by(groups, own) for own in pulls.T])
    in_groups = _variance(pulls_of_groups, sum_by(groups, shares))
    if_independent = _variance(pulls, shares)
    varies = if_independent > 0
    effects = in_groups[varies] / if_independent[varies]
    return max(float(np.median(effects)), 1.0) if varies.any() else 1.0


def _variance(parts: Floats, shares: Floats) -> Floats:
    """Of the sum of centred parts. Centring hides most of a large one (Bell & McCaffrey 2002)."""
    return np.asarray(1 / np.maximum(1 - shares, _LEAST_OF_OTHERS) @ parts**2)
