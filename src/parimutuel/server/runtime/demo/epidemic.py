"""Simulated weekly admissions to hospital in invented regions, and their late reporting."""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers

WEEKS_A_YEAR = 52


class _Region(NamedTuple):
    name: str
    size: float  # Its weekly admissions at the peak of a usual wave.
    lag: float  # The weeks by which its waves come late.


class _Wave(NamedTuple):
    peak: float  # Its week.
    width: float  # In weeks.
    height: float  # A usual one has 1.


_REGIONS = {
    "01": _Region("Capital", 900, -1),
    "02": _Region("Eastern Plains", 340, 0.5),
    "03": _Region("Highlands", 70, 2.5),
    "04": _Region("Islands", 35, 3.5),
    "05": _Region("Lakes", 210, 1.5),
    "06": _Region("North Coast", 420, 1),
    "07": _Region("River Valley", 560, 0),
    "08": _Region("South Coast", 300, -2),
}
# By id, in the order of the counts' columns. The last is the sum of the others.
PLACES = {key: region.name for key, region in _REGIONS.items()} | {"all": "All regions"}

# Each year has two. The years are alike enough that the first helps to forecast weeks ahead, and
# differ enough that a trend is the better guide to next week.
_WAVES = (_Wave(13, 4.5, 0.9), _Wave(25, 5, 0.6), _Wave(68, 4.2, 0.7), _Wave(82, 4.5, 1.15))
_BETWEEN_WAVES = 0.07
# A region strays from the waves by a step a week, on the log scale, and keeps most of the last.
_STEP = 0.06
_KEPT = 0.8
# The share of a week's admissions that are in its first report, and in its second.
_REPORTED = (0.86, 0.96)
N_PROVISIONAL = len(_REPORTED)


class Epidemic:
    """Counts have a row for each week, and a column for each of `PLACES`."""

    def __init__(self, n_weeks: int) -> None:
        random = np.random.default_rng(0)
        final = random.poisson(_expected(n_weeks) * np.exp(_strays(n_weeks, random)))
        first_share, second_share = _REPORTED
        second = random.binomial(final, second_share)
        first = random.binomial(second, first_share / second_share)
        self._reports = [_with_total(counts) for counts in (first, second, final)]

    def as_reported(self, week: int) -> Floats:
        """The weeks up to this one, as they stood just after it."""
        counts = self._reports[-1][: week + 1].copy()
        for age, report in enumerate(self._reports[: week + 1]):
            counts[week - age] = report[week - age]
        return counts


def _expected(n_weeks: int) -> Floats:
    sizes = np.array([region.size for region in _REGIONS.values()])
    lags = np.array([region.lag for region in _REGIONS.values()])
    weeks = np.arange(n_weeks)[:, None] - lags
    waves = [
        wave.height * np.exp(-(((weeks - wave.peak) / wave.width) ** 2) / 2) for wave in _WAVES
    ]
    return sizes * (_BETWEEN_WAVES + np.sum(waves, axis=0))


def _strays(n_weeks: int, random: np.random.Generator) -> Floats:
    strays = random.normal(0, _STEP, (n_weeks, len(_REGIONS)))
    for week in range(1, n_weeks):
        strays[week] += _KEPT * strays[week - 1]
    return strays


def _with_total(counts: Integers) -> Floats:
    return np.column_stack([counts, counts.sum(axis=1)]).astype(float)
