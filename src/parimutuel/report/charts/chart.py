"""What a chart shows, in the data's own units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.targets.fan import Band

SERIES_STYLES = [f"s{number}" for number in range(1, 10)]  # For lines that are peers.
_MOST_DOTS = 40  # A line with more points is drawn without dots.


class Tick(NamedTuple):
    at: float
    text: str


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: list[Tick]
    say: Callable[[float], str]  # A value, for a reader who points at it.


@dataclass(frozen=True)
class Line:
    """A point whose y is NaN is passed over. With no y at all, only the bands are drawn."""

    name: str
    style: str  # A class of `chart.css`.
    x: Floats
    y: Floats | None
    bands: Sequence[Band] = ()  # From the narrowest.
    # For a line that the reader may switch on and off, whether it starts on.
    is_on: bool | None = None
    is_provisional: Mask | None = None
    is_joined: bool = True  # If not, it is only dots.
    base: Floats | None = None  # For a layer of a stack, which is filled from here to y above.

    @property
    def areas(self) -> list[tuple[Floats, Floats]]:
        """The lower and upper edges of all that is filled."""
        if self.base is not None and self.y is not None:
            return [(self.base, self.base + self.y)]
        return [(band.low, band.high) for band in self.bands]


@dataclass(frozen=True)
class Chart:
    """The first line is its subject, and is drawn on top."""

    title: str
    caption: str
    x: Axis
    y: Axis
    lines: list[Line]
    has_diagonal: bool = False
    mark: Tick | None = None  # A place on the x axis, such as a deadline.
    # A strip is wide and low. A tile is one of many, with no legend.
    size: Literal["usual", "large", "strip", "tile"] = "usual"

    def has_dots(self, line: Line) -> bool:
        n_points = 0 if line.y is None else np.count_nonzero(~np.isnan(line.y))
        return not line.is_joined or bool(n_points <= (1 if self.size == "tile" else _MOST_DOTS))
