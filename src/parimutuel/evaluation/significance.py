"""Whether one forecaster's gain over another is beyond noise."""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from parimutuel.core.arrays import Floats, Integers

_FEWEST_WAVES = 2


class Difference(NamedTuple):
    """A mean difference in loss, its 95% interval and two-sided p-value; NaN where too few."""

    mean: float
    low: float
    high: float
    p_value: float


def mean_difference(differences: Floats, moments: Integers, overlap: float) -> Difference:
    """Diebold and Mariano's test, on the total of each time, with a cosine estimate of variance.

    Rounds of one time may depend on each other in any way, since they count as one. The totals'
    variance comes from their ν slowest cosine waves, which leaves Student's t with ν degrees of
    freedom. `overlap` counts the times that a forecast stays open: errors are shared for that long,
    so only waves several times as long are used.
    """
    _, place, counts = np.unique(moments, return_inverse=True, return_counts=True)
    n_times, mean = len(counts), float(differences.mean())
    n_waves = int(min(0.4 * n_times ** (2 / 3), n_times / (2.5 * overlap)))
    if n_waves < _FEWEST_WAVES or not np.isfinite(mean):
        return Difference(mean, np.nan, np.nan, np.nan)
    unit = np.abs(differences).max() or 1  # Squares of losses could overflow.
    totals = np.bincount(place, (differences - mean) / unit)
    waves = fft.dct(totals, norm="ortho")[1 : n_waves + 1]
    error = unit * np.sqrt(n_times * np.mean(waves**2)) / len(differences)
    reach = error * special.stdtrit(n_waves, 0.975)
    p_value = 2 * special.stdtr(n_waves, -abs(mean) / error) if error else float(mean == 0)
    return Difference(mean, mean - reach, mean + reach, float(p_value))
