"""What the models agree on in each row, and how far each is from that."""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.averages import quantile_of_given
from parimutuel.tables.sentinels import is_sentinel
from parimutuel.targets.target import Target

LARGEST = 1e150  # The square of a larger number could overflow, so it is always wild.
_CODE_REACHES = 2.0  # Nearer to the truths than this, 999 may be meant.


class TruthRange(NamedTuple):
    """No known truth is further than `reach` from the base rate."""

    base_rate: Floats
    reach: float


def find_huge(predictions: Floats) -> Mask:
    """Of shape (rows, models)."""
    is_huge = np.abs(predictions) > LARGEST
    return np.asarray(is_huge.any(axis=tuple(range(2, predictions.ndim))))


class Consensus(NamedTuple):
    predictions: Floats  # Without those that are void.
    is_void: Mask  # (rows, models): too large a number, or a code such as -999.
    centre: Floats  # Each row's median prediction.
    distances: Floats  # (rows, models): from the centre, and NaN for an abstention.
    spread: Floats  # Each row's median distance.

    @classmethod
    def of(
        cls, target: Target, predictions: Floats, truths: TruthRange | None = None
    ) -> "Consensus":
        is_void = find_huge(predictions)
        predictions = _without(predictions, is_void)
        if truths is not None:
            is_void |= _find_codes(target, predictions, truths)
            predictions = _without(predictions, is_void)
        centre = target.median(predictions)
        distances = target.distance(predictions, centre[:, None])
        spread = quantile_of_given(distances, 0.5, axis=1)
        consensus = cls(predictions, is_void, centre, distances, spread)
        if truths is not None:
            consensus._settle_pairs(target, truths)
        return consensus

    @property
    def n_answers(self) -> Integers:
        return (~np.isnan(self.distances)).sum(axis=1)

    def _settle_pairs(self, target: Target, truths: TruthRange) -> None:
        """Two have no majority. If one is beyond the truths' range, the other is the centre."""
        rows = np.flatnonzero(self.n_answers == 2)
        from_base = target.distance(self.predictions[rows], truths.base_rate)
        is_disputed = (from_base > truths.reach).any(axis=1)
        if not is_disputed.any():
            return
        rows = rows[is_disputed]
        from_base = from_base[is_disputed]
        centre = self.predictions[rows, np.nanargmin(from_base, axis=1)]
        self.centre[rows] = centre
        self.distances[rows] = target.distance(self.predictions[rows], centre[:, None])
        # Two that are both far out bear each other out, and may differ more.
        self.spread[rows] = np.maximum(np.nanmin(from_base, axis=1) - truths.reach, 0)


def _find_codes(target: Target, predictions: Floats, truths: TruthRange) -> Mask:
    """Codes are void however many models send them, as when all lack the same feature."""
    is_code = np.zeros(predictions.shape[:2], bool)
    is_far = target.distance(predictions, truths.base_rate) > _CODE_REACHES * truths.reach
    far = predictions[is_far]
    is_code[is_far] = is_sentinel(far).any(axis=tuple(range(1, far.ndim)))
    return is_code


def _without(predictions: Floats, cells: Mask) -> Floats:
    if not cells.any():
        return predictions
    predictions = predictions.copy()
    predictions[cells] = np.nan
    return predictions
