"""What the truths allow: sales are never negative, and a rating stays on its scale."""

from typing import NamedTuple, Self

import numpy as np

from parimutuel.core.arrays import Floats

# An extreme is a limit if so many truths sit exactly on it.
_LEAST_ON_LIMIT = 5
_LEAST_SHARE_ON_LIMIT = 0.01
# Zero is a limit if the truths come within this share of their range of it, and never cross it.
_NEAR_ZERO = 0.5
_NEAR_ONE = 0.99  # Truths from 0 to between this and 1 are shares.


class Limits(NamedTuple):
    """For each target. They are infinite where the truths show none."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, y: Floats) -> Self:
        low = _floor(y)
        high = -_floor(-y)
        top = y.max(axis=0)
        are_shares = (low >= 0) & (top > _NEAR_ONE) & (top <= 1)
        return cls(low, np.where(are_shares, np.minimum(high, 1), high))

    def apply(self, predictions: Floats) -> Floats:
        return np.clip(predictions, self.low, self.high) + 0.0  # Never -0.


def _floor(y: Floats) -> Floats:
    least = y.min(axis=0)
    spread = np.ptp(y, axis=0)
    n_on_least = (y == least).sum(axis=0)
    is_piled = (n_on_least >= max(_LEAST_ON_LIMIT, _LEAST_SHARE_ON_LIMIT * len(y))) & (spread > 0)
    stops_at_zero = (least >= 0) & (least <= _NEAR_ZERO * spread)
    return np.where(is_piled, least, np.where(stops_at_zero, 0, -np.inf))
