"""A chart as HTML, which `assets/chart.css` styles and `assets/chart.js` lets a reader explore.

Text is placed by percentages and lines are stretched, so that neither shrinks on a phone.
"""

import json
import math
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.report.charts.chart import Axis, Chart, Line, Tick

ASSETS = Path(__file__).parent / "assets"
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("parimutuel.report.charts", "."),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)

_SIDE = 1000  # Of the square in which lines are drawn. `chart.html` has the same number.
_FARTHEST = 20  # A point is at most this many lengths of its axis away.
_LONE_BAND = 8  # Half the width of a band that has only one point.


class _DrawnLine(NamedTuple):
    line: Line
    path: str
    dots: str
    rings: str  # On the provisional points.
    bands: list[str]
    values: str  # JSON, from each x to what the line says there.
    is_cut: bool  # Some of it is above or below the plot.


def as_html(chart: Chart) -> str:
    drawn = [_draw(line, chart) for line in chart.lines]
    down = _downward(chart.y)
    every_x = np.unique(np.concatenate([[], *(line.x for line in chart.lines)]))
    stops = zip(_place(every_x, chart.x), map(chart.x.say, every_x.tolist()), strict=True)
    return TEMPLATES.get_template("chart.html").render(
        chart=chart,
        drawn=drawn,
        stops=_as_json(dict(stops)),
        x_ticks=_in_percent(chart.x.ticks, chart.x),
        longest_tick=max((len(tick.text) for tick in chart.y.ticks), default=0),
        y_ticks=_in_percent(chart.y.ticks, down),
        zeros=_in_percent([Tick(0, "")] if chart.y.low < 0 < chart.y.high else [], down),
        marks=_in_percent([chart.mark] if chart.mark else [], chart.x),
    )


def _downward(axis: Axis) -> Axis:
    return axis._replace(low=axis.high, high=axis.low)


def _place(values: Floats, axis: Axis) -> list[int]:
    with np.errstate(over="ignore"):
        shares = (values - axis.low) / (axis.high - axis.low)
    return (shares.clip(-_FARTHEST, _FARTHEST) * _SIDE).round().astype(int).tolist()


def _in_percent(ticks: list[Tick], axis: Axis) -> list[tuple[float, str]]:
    places = _place(np.array([tick.at for tick in ticks]), axis)
    return [(100 * place / _SIDE, tick.text) for place, tick in zip(places, ticks, strict=True)]


def _draw(line: Line, chart: Chart) -> _DrawnLine:
    down = _downward(chart.y)
    points: list[tuple[int, int]] = []
    provisional: list[tuple[int, int]] = []
    if line.y is not None and line.base is None:
        is_known = ~np.isnan(line.y)
        across = _place(line.x[is_known], chart.x)
        points = list(zip(across, _place(line.y[is_known], down), strict=True))
        if line.is_provisional is not None:
            provisional = list(compress(points, line.is_provisional[is_known]))
    bands = [_area(line.x, low, high, chart) for low, high in line.areas]
    has_dots = chart.has_dots(line)
    return _DrawnLine(
        line=line,
        path=_path(points) if line.is_joined else "",
        dots=_dots(points) if has_dots else "",
        rings=_dots(provisional) if has_dots else "",
        bands=bands,
        values=_as_json(_values(line, chart)),
        is_cut=any(not 0 <= y <= _SIDE for _, y in points),
    )


def _area(x: Floats, low: Floats, high: Floats, chart: Chart) -> str:
    """It breaks where an edge is not known, since a bridge could lie inside a narrower band."""
    down = _downward(chart.y)
    known = np.flatnonzero(~(np.isnan(low) | np.isnan(high)))
    stretches = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    return "z".join(
        _outline(_place(x[rows], chart.x), _place(low[rows], down), _place(high[rows], down))
        for rows in stretches
    )


def _outline(across: list[int], lows: list[int], highs: list[int]) -> str:
    if len(across) == 1:
        across = [across[0] - _LONE_BAND, across[0] + _LONE_BAND]
        lows = lows * 2
        highs = highs * 2
    there = list(zip(across, lows, strict=True))
    back = list(zip(across, highs, strict=True))[::-1]
    return _path(there + back)


def _dots(points: list[tuple[int, int]]) -> str:
    return "".join(f"M{x} {y}h0" for x, y in points)


def _path(points: list[tuple[int, int]]) -> str:
    return "M" + " ".join(f"{x} {y}" for x, y in points) if points else ""


def _values(line: Line, chart: Chart) -> dict[int, list[str]]:
    """At each x: the line's own value, and then the ends of each band."""
    say = chart.y.say
    said: dict[int, list[str]] = {}
    for row, x in enumerate(_place(line.x, chart.x)):
        y = math.nan if line.y is None else line.y[row]
        texts = ["" if math.isnan(y) else say(y)]
        if line.is_provisional is not None and line.is_provisional[row]:
            texts[0] += " (provisional)"
        for band in line.bands:
            if not (math.isnan(band.low[row]) or math.isnan(band.high[row])):
                texts.append(f"{band.name}: {say(band.low[row])} to {say(band.high[row])}")
        if any(texts):
            said[x] = texts
    return said


def _as_json(value: object) -> str:
    """For an attribute in single quotes, where the many double ones need no escaping."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.replace("&", "&amp;").replace("'", "&#39;").replace("<", "&lt;")
