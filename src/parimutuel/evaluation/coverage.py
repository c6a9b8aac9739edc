"""How quantile forecasts have done as intervals."""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats


class Interval(NamedTuple):
    nominal: float
    coverage: float  # A truth on an end is covered.
    width: float
    interval_score: float  # The width, plus 2/α times the distance by which the truth is outside.
    rounds: int


def middle(quantiles: Floats, levels: list[float]) -> Floats:
    """The median, or what lies between the levels on either side of it."""
    return quantiles @ [np.interp(0.5, levels, unit) for unit in np.eye(len(levels))]


def _mirrors(levels: list[float]) -> list[int]:
    """The position of the other end of each level's central interval, or else its own."""
    place = {round(level, 9): d for d, level in enumerate(levels)}
    return [place.get(round(1 - level, 9), d) for d, level in enumerate(levels)]


def score_intervals(quantiles: Floats, y: Floats, levels: list[float]) -> list[Interval]:
    """Every central interval, from the narrowest, on the rounds with a forecast and a truth."""
    scored = ~np.isnan(quantiles[:, 0] + y)
    if not scored.any():
        return []
    truth = y[scored]
    pairs = [(lower, upper) for lower, upper in enumerate(_mirrors(levels)) if lower < upper]
    # The whole range has no interval score, since a miss would cost without limit.
    pairs = [(lower, upper) for lower, upper in pairs if levels[lower] > 0]
    intervals = []
    for lower, upper in reversed(pairs):
        low = quantiles[scored, lower]
        high = quantiles[scored, upper]
        tail = levels[lower]
        width = (high - low).mean()
        outside = np.maximum(np.maximum(low - truth, truth - high), 0)
        interval = Interval(
            nominal=round(1 - 2 * tail, 9),
            coverage=(outside == 0).mean(),
            width=width,
            interval_score=width + outside.mean() / tail,
            rounds=len(truth),
        )
        intervals.append(interval)
    return intervals


def shares_below(quantiles: Floats, y: Floats) -> tuple[Floats, Floats]:
    """For each level, the share of truths below its quantile, and the share not above it."""
    scored = ~np.isnan(quantiles[:, 0] + y)
    errors = quantiles[scored] - y[scored, None]
    return (errors > 0).mean(axis=0), (errors >= 0).mean(axis=0)
