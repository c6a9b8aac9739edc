"""Line charts, laid out for `chart.html` to draw as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from parimutuel.server.scoring.standings import Curves, StandingsData
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target

# The edges of the plot, in a picture of 440 × 262. `chart.html` has the same numbers.
_LEFT = 58
_RIGHT = 426
_TOP = 10
_BOTTOM = 216

_MOST_MARKS = 16  # A line with more points is drawn without dots.
_MOST_WEALTH_LINES = 6
_MOST_ROUND_TICKS = 4
_LONGEST_ROUND_NAME = 11  # characters
_ROUND_MARGIN = 0.3  # Before the first round and after the last, in rounds.
_FARTHEST_POINT = 20  # From the start of an axis, in lengths of that axis.
# Scores are shown up to this multiple of the market's, or one absurd entrant would flatten all.
_MOST_TIMES_MARKET = 8


class Line(NamedTuple):
    """`style` is a class of the style sheet. A point with no y is passed over."""

    name: str
    style: str
    points: Sequence[tuple[float, float | None]]


class Tick(NamedTuple):
    at: float
    text: str


class DrawnLine(NamedTuple):
    """A line in the picture's coordinates."""

    name: str
    style: str
    points: list[tuple[float, float]]
    marks: list[tuple[float, float]]
    is_cut: bool  # Some of it is above or below the plot.


@dataclass(frozen=True)
class Chart:
    """Lines and ticks are in the picture's coordinates."""

    title: str
    caption: str
    x_title: str
    y_title: str
    lines: list[DrawnLine]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    has_diagonal: bool


class _Axis(NamedTuple):
    """In the data's units."""

    title: str
    low: float
    high: float
    ticks: list[Tick]

    def place(self, value: float, start: int, stop: int) -> float:
        """The value's coordinate, if this axis is drawn from `start` to `stop`."""
        share = (value - self.low) / (self.high - self.low)
        share = np.clip(share, -_FARTHEST_POINT, _FARTHEST_POINT)
        return round(float(start + share * (stop - start)), 1)


def running_scores(
    data: StandingsData, metric: Metric, rivals: Mapping[str, Curves]
) -> Chart | None:
    """The market's and the mean's, beside those of `rivals`, by name."""
    if len(data.get("rounds", [])) < 2:
        return None
    market = _running_line("Market", "ours", data["market"])
    lines = [market, _running_line("Mean", "plain", data["mean"])]
    for number, (name, curves) in enumerate(rivals.items(), 1):
        lines.append(_running_line(name, f"s{number}", curves))

    top = _highest(lines)
    worst_of_market = _highest([market])
    if worst_of_market and not metric.higher_is_better:
        top = min(top, _MOST_TIMES_MARKET * worst_of_market)
    better = "Higher" if metric.higher_is_better else "Lower"
    return _lay_out(
        title="Score over time",
        caption=f"The {metric.title} of all rounds so far. {better} is better.",
        lines=lines,
        x_axis=_round_axis(data["rounds"]),
        y_axis=_number_axis(metric.title, 0, top),
    )


def wealth(data: StandingsData, only: int | None = None) -> Chart | None:
    """The house's, beside the richest entrants' or that of the entrant whose id is `only`."""
    history = data.get("wealth", [])
    if len(history) < 2:
        return None
    rows = [row for row in data["entrants"] if row["score"] is not None]
    if only is not None:
        rows = [row for row in rows if row["id"] == only]
    rows.sort(key=lambda row: row["credit"] or 0.0, reverse=True)

    lines = []
    for number, row in enumerate(rows[:_MOST_WEALTH_LINES], 1):
        key = str(row["id"])
        shares = [(point["n_rounds"] - 1, point["shares"].get(key, 0.0)) for point in history]
        lines.append(Line(row["name"], f"s{number}", shares))
    house = [(point["n_rounds"] - 1, point["house"]) for point in history]
    lines.append(Line("The house", "plain", house))
    return _lay_out(
        title="Wealth over time",
        caption="Credit, as it stood after each round. The house knows only the base rates.",
        lines=lines,
        x_axis=_round_axis(data["rounds"]),
        y_axis=_number_axis("Share of wealth", 0, _highest(lines), ".0%"),
    )


def calibration_line(name: str, style: str, curves: Curves) -> Line:
    return Line(name, style, [(x, y) for x, y in curves["calibration"]])


def calibration(target: Target, lines: list[Line]) -> Chart | None:
    """The first line is the chart's subject, and sets its scale."""
    subject = lines[0]
    wording = target.calibration
    if not subject.points or wording is None:
        return None
    if wording.is_share:
        x_axis = _number_axis(wording.x_title, 0, 1, ".0%")
    else:
        coordinates = np.array(subject.points)
        x_axis = _number_axis(wording.x_title, coordinates.min(), coordinates.max())
    return _lay_out(
        title="Calibration",
        caption=wording.caption,
        lines=[line for line in lines if line.points],
        x_axis=x_axis,
        y_axis=x_axis._replace(title=wording.y_title),
        has_diagonal=True,
    )


def _running_line(name: str, style: str, curves: Curves) -> Line:
    return Line(name, style, list(enumerate(curves.get("running", []))))


def _highest(lines: list[Line]) -> float:
    return max(y or 0 for line in lines for _, y in line.points)


def _number_axis(title: str, low: float, high: float, number_format: str = ",.6g") -> _Axis:
    """Widened so that it starts and ends on round numbers."""
    if high <= low:
        high = low + 1
    ticks = []
    for value in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high):
        is_too_long = abs(value) >= 1e6
        ticks.append(Tick(value, format(value, ".2g" if is_too_long else number_format)))
    return _Axis(title, ticks[0].at, ticks[-1].at, ticks)


def _round_axis(names: list[str]) -> _Axis:
    step = math.ceil(len(names) / _MOST_ROUND_TICKS)
    ticks = [Tick(at, _shortened(names[at])) for at in range(0, len(names), step)]
    last = len(names) - 1
    return _Axis("Round", -_ROUND_MARGIN, last + _ROUND_MARGIN, ticks)


def _shortened(name: str) -> str:
    """The end is kept, since that is where rounds' names differ."""
    if len(name) <= _LONGEST_ROUND_NAME:
        return name
    n_kept = _LONGEST_ROUND_NAME - 1
    return f"…{name[-n_kept:]}"


def _lay_out(
    *,
    title: str,
    caption: str,
    lines: list[Line],
    x_axis: _Axis,
    y_axis: _Axis,
    has_diagonal: bool = False,
) -> Chart:
    """A point beyond an axis is drawn outside the plot, where it is cut off."""

    def across(x: float) -> float:
        return x_axis.place(x, _LEFT, _RIGHT)

    def down(y: float) -> float:
        return y_axis.place(y, _BOTTOM, _TOP)

    drawn = []
    for line in lines:
        points = [(across(x), down(y)) for x, y in line.points if y is not None]
        marks = points if len(points) <= _MOST_MARKS else []
        is_cut = any(y < _TOP - 1 or y > _BOTTOM + 1 for _, y in points)
        drawn.append(DrawnLine(line.name, line.style, points, marks, is_cut))
    return Chart(
        title=title,
        caption=caption,
        x_title=x_axis.title,
        y_title=y_axis.title,
        lines=drawn,
        x_ticks=[Tick(across(tick.at), tick.text) for tick in x_axis.ticks],
        y_ticks=[Tick(down(tick.at), tick.text) for tick in y_axis.ticks],
        has_diagonal=has_diagonal,
    )
