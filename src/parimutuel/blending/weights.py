"""Rows' weights, which say how much each matters. Only their proportions count."""

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import as_effective

Weights = Floats | None  # None if all rows count alike.


def weights_at(weight: Weights, rows: slice | Integers | Mask) -> Weights:
    return None if weight is None else weight[rows]


def effective_counts(weight: Weights, n_rows: int) -> Floats:
    return np.ones(n_rows) if weight is None else as_effective(weight)


def shares_of_rows(weight: Weights, n_rows: int) -> Floats:
    """Scaled to sum to 1."""
    return np.full(n_rows, 1 / max(n_rows, 1)) if weight is None else weight / weight.sum()
