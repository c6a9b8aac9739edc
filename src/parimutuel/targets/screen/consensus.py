"""What the models agree on in each row, and how far each is from that."""

import math
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.averages import quantile_of_given
from parimutuel.tables.sentinels import is_sentinel
from parimutuel.targets.target import Target

LARGEST = 1e150  # The square of a larger number could overflow, so it is always wild.
_CACHED_NUMBERS = 2**17


class TruthRange(NamedTuple):
    """The known truths lie from `low` to `high`, and within `reach` of the base rate."""

    base_rate: Floats
    reach: float
    low: Floats
    high: Floats


def find_huge(predictions: Floats) -> Mask:
    """Of shape (rows, models)."""
    return _in_any_part(np.abs(predictions) > LARGEST)


def find_codes(predictions: Floats, low: Floats, high: Floats) -> Mask:
    """Such as -999, where no truth from `low` to `high` has its sign and even half its size.

    They are void however many models send them, as when all lack the same feature.
    """
    is_code = (predictions < 2 * np.minimum(low, 0)) | (predictions > 2 * np.maximum(high, 0))
    is_code[is_code] = is_sentinel(predictions[is_code])
    return _in_any_part(is_code)


def _in_any_part(cells: Mask) -> Mask:
    """Of each prediction. Usually there is none, which is much quicker to see for all at once."""
    if not cells.any():
        return np.zeros(cells.shape[:2], bool)
    return np.asarray(cells.any(axis=tuple(range(2, cells.ndim))))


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
        """A few rows at a time, so that each step finds them in the processor's cache."""
        step = max(1, _CACHED_NUMBERS // max(1, math.prod(predictions.shape[1:])))
        if len(predictions) <= step:
            return cls._of_few(target, predictions, truths)
        starts = range(0, len(predictions), step)
        parts = (cls._of_few(target, predictions[at : at + step], truths)[1:] for at in starts)
        is_void, centre, distances, spread = map(np.concatenate, zip(*parts, strict=True))
        return cls(_without(predictions, is_void), is_void, centre, distances, spread)

    @classmethod
    def _of_few(cls, target: Target, predictions: Floats, truths: TruthRange | None) -> "Consensus":
        is_void = find_huge(predictions)
        predictions = _without(predictions, is_void)
        if truths is not None:
            is_void |= find_codes(predictions, truths.low, truths.high)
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


def _without(predictions: Floats, cells: Mask) -> Floats:
    if not cells.any():
        return predictions
    predictions = predictions.copy()
    predictions[cells] = np.nan
    return predictions
