"""Predictions of a number as they are drawn: a middle, and intervals around it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.figures import amount
from parimutuel.targets.display import Shown

TAILS = (0.25, 0.1, 0.025)  # Of the 50%, 80% and 95% intervals.
FAN_LEVELS = [*reversed(TAILS), 0.5, *(1 - tail for tail in TAILS)]


class Band(NamedTuple):
    """An interval. Its ends have the shape of the predictions, less their last axis."""

    name: str
    chance: float
    low: Floats
    high: Floats

    def at(self, index: Any) -> "Band":
        return self._replace(low=self.low[index], high=self.high[index])


class Fan(NamedTuple):
    middle_name: str
    middle: Floats | None  # None if the predictions state only intervals.
    bands: list[Band]  # From the narrowest.

    @classmethod
    def of_quantiles(cls, quantiles: Floats, levels: Sequence[float]) -> "Fan":
        """With the intervals that are nearest to the usual ones."""

        def nearest(level: float) -> int:
            return int(np.abs(np.subtract(levels, level)).argmin())

        if len(levels) == 1:
            name = "median" if levels[0] == 0.5 else f"{levels[0]:g} quantile"
            return cls(name, quantiles[..., 0], [])
        ends = [(nearest(tail), nearest(1 - levels[nearest(tail)])) for tail in TAILS]
        ends = [(low, high) for low, high in dict.fromkeys(ends) if low < high]
        bands = []
        for low, high in ends or [(0, len(levels) - 1)]:
            chance = round(levels[high] - levels[low], 9)
            name = f"{100 * chance:g}% interval"
            if not np.isclose(levels[low] + levels[high], 1):
                name = f"quantiles {levels[low]:g} to {levels[high]:g}"
            bands.append(Band(name, chance, quantiles[..., low], quantiles[..., high]))
        middle = quantiles[..., nearest(0.5)] if 0.5 in levels else None
        return cls("median", middle, bands)

    @property
    def centre(self) -> Floats:
        """What a truth is above or below."""
        if self.middle is not None:
            return self.middle
        return (self.bands[0].low + self.bands[0].high) / 2

    def at(self, index: Any) -> "Fan":
        middle = None if self.middle is None else self.middle[index]
        return Fan(self.middle_name, middle, [band.at(index) for band in self.bands])

    def show(self) -> Shown:
        """For a single prediction."""
        if not self.bands:
            detail = self.middle_name if self.middle_name.endswith("quantile") else ""
            return Shown(amount(float(self.centre)), detail)
        widest = self.bands[-1]
        ends = f"{amount(float(widest.low))} to {amount(float(widest.high))}"
        if self.middle is None:
            return Shown(ends, widest.name)
        return Shown(amount(float(self.middle)), f"{widest.name}: {ends}")
