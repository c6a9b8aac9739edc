"""How quantile forecasts have done as intervals."""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.evaluation.recalibration import mirrors


class Interval(NamedTuple):
    nominal: float
    coverage: float  # A truth on an end is covered.
    width: float
    interval_score: float  # The width, plus 2/α times the distance by which the truth is outside.
    rounds: int


def score_intervals(quantiles: Floats, y: Floats, levels: list[float]) -> list[Interval]:
    """Every central interval, from the narrowest, on the rounds with a forecast and a truth."""
    scored = ~np.isnan(quantiles[:, 0] + y)
    pairs = [(d, other) for d, other in enumerate(mirrors(levels)) if d < other and scored.any()]
    found = []
    for d, other in pairs[::-1]:
        low, high, truth = quantiles[scored, d], quantiles[scored, other], y[scored]
        width, outside = (high - low).mean(), np.maximum(np.maximum(low - truth, truth - high), 0)
        nominal, score = round(1 - 2 * levels[d], 9), width + outside.mean() / levels[d]
        found.append(Interval(nominal, (outside == 0).mean(), width, score, len(truth)))
    return found


def shares_below(quantiles: Floats, y: Floats) -> tuple[Floats, Floats]:
    """For each level, the share of truths below its quantile, and the share not above it."""
    scored = ~np.isnan(quantiles[:, 0] + y)
    errors = quantiles[scored] - y[scored, None]
    return (errors > 0).mean(axis=0), (errors >= 0).mean(axis=0)
