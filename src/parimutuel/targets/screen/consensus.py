"""What the models agree on in each row, and how far each is from that."""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.averages import quantile_of_given
from parimutuel.targets.target import Target

LARGEST = 1e150  # The square of a larger number could overflow, so it is always wild.


def find_huge(predictions: Floats) -> Mask:
    """Of shape (rows, models)."""
    is_huge = np.abs(predictions) > LARGEST
    return np.asarray(is_huge.any(axis=tuple(range(2, predictions.ndim))))


class Consensus(NamedTuple):
    predictions: Floats  # Without any number that is too large.
    is_huge: Mask  # (rows, models): the predictions that had one.
    centre: Floats  # Each row's median prediction.
    distances: Floats  # (rows, models): from the centre, and NaN for an abstention.
    spread: Floats  # Each row's median distance.

    @classmethod
    def of(cls, target: Target, predictions: Floats) -> "Consensus":
        is_huge = find_huge(predictions)
        if is_huge.any():
            predictions = predictions.copy()
            predictions[is_huge] = np.nan
        centre = target.median(predictions)
        distances = target.distance(predictions, centre[:, None])
        spread = quantile_of_given(distances, 0.5, axis=1)
        return cls(predictions, is_huge, centre, distances, spread)

    @property
    def n_answers(self) -> Integers:
        return (~np.isnan(self.distances)).sum(axis=1)
