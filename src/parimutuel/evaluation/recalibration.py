"""Quantile forecasts, widened or narrowed by how often they have covered the truth."""

import numpy as np

from parimutuel.core.arrays import Floats


def middle(quantiles: Floats, levels: list[float]) -> Floats:
    """The median, or what lies between the levels on either side of it."""
    return quantiles @ [np.interp(0.5, levels, unit) for unit in np.eye(len(levels))]
