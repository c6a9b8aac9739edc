"""Whether one forecaster's gain over another is beyond noise."""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from parimutuel.core.arrays import Floats, Integers

_FEWEST_WAVES = 2
_WAVES_FACTOR = 0.4  # Of T times, 0.4 T^(2/3) waves are used at most.
_OVERLAPS_A_WAVE = 2.5  # Each wave takes this many overlaps' worth of times.


class Difference(NamedTuple):
    """A mean difference in loss, its 95% interval and two-sided p-value; NaN where too few."""

    mean: float
    low: float
    high: float
    p_value: float


def mean_difference(totals: Floats, counts: Floats | Integers, overlap: float) -> Difference:
    """Diebold and Mariano's test, on the total of each time, with a cosine estimate of variance.

    Rounds of one time may depend on each other in any way, since they count as one. The totals'
    variance comes from their ν slowest cosine waves, which leaves Student's t with ν degrees of
    freedom. `overlap` counts the times that a forecast stays open: errors are shared for that long,
    so only waves several times as long are used.
    """
    n_times = len(counts)
    mean = float(totals.sum() / counts.sum())
    most_by_length = _WAVES_FACTOR * n_times ** (2 / 3)
    most_by_overlap = n_times / (_OVERLAPS_A_WAVE * overlap)
    n_waves = int(min(most_by_length, most_by_overlap))
    if n_waves < _FEWEST_WAVES or not np.isfinite(mean):
        return Difference(mean, np.nan, np.nan, np.nan)
    unit = np.abs(totals).max() or 1  # Squares of losses could overflow.
    waves = fft.dct((totals - mean * counts) / unit, norm="ortho")[1 : n_waves + 1]
    error = unit * np.sqrt(n_times * np.mean(waves**2)) / counts.sum()
    half_width = error * special.stdtrit(n_waves, 0.975)
    low, high = mean - half_width, mean + half_width
    if not error:  # With no noise, any difference is certain.
        return Difference(mean, low, high, 1.0 if mean == 0 else 0.0)
    p_value = 2 * special.stdtr(n_waves, -abs(mean) / error)
    return Difference(mean, low, high, float(p_value))
