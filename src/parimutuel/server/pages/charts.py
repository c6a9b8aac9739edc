"""Line charts, laid out for `chart.html` to draw as SVG."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from parimutuel.server.kinds import Kind

_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 426, 10, 216  # Of the plot, in a picture of 440 × 262.
_MOST_MARKS, _MOST_WEALTHS = 16, 6

Ticks = list[tuple[float, str]]


class Line(NamedTuple):
    """`style` is a class of the style sheet. A point with no y is passed over."""

    name: str
    style: str
    points: Sequence[Sequence[Any]]


def running_scores(data: dict[str, Any], title: str, rivals: dict[str, Any]) -> Any:
    """The market's and the mean's, beside those of `rivals`, by name."""
    if len(data.get("rounds", [])) < 2:
        return None
    named = [("Market", "ours", data["market"]), ("Mean", "plain", data["mean"])]
    named += [(name, f"s{n}", it) for n, (name, it) in enumerate(rivals.items(), 1)]
    lines = [Line(name, style, list(enumerate(it.get("running", [])))) for name, style, it in named]
    # One absurd entrant would flatten everyone else.
    highest = max(it or 0 for line in lines for _, it in line.points)
    top = min(highest, 8 * max(it or 0 for it in data["market"]["running"]) or highest)
    caption = f"The {title} of all rounds so far. Lower is better."
    chart = _chart(lines, _round_ticks(data["rounds"]), _ticks(0, top), len(data["rounds"]))
    return chart | {"title": "Score over time", "caption": caption, "x": "Round", "y": title}


def wealth(data: dict[str, Any], only: int | None = None) -> Any:
    """The richest entrants' and the house's, or only one entrant's."""
    if len(points := data.get("wealth", [])) < 2:
        return None
    rows = [row for row in data["entrants"] if row["rank"] and only in {None, row["id"]}]
    richest = sorted(rows, key=lambda row: -row["credit"])[:_MOST_WEALTHS]
    lines = [
        Line(
            row["name"],
            f"s{n}",
            [(it["n_rounds"] - 1, it["shares"].get(str(row["id"]), 0.0)) for it in points],
        )
        for n, row in enumerate(richest, 1)
    ]
    lines.append(Line("The house", "plain", [(it["n_rounds"] - 1, it["house"]) for it in points]))
    top = max(share for line in lines for _, share in line.points)
    chart = _chart(lines, _round_ticks(data["rounds"]), _ticks(0, top, ".0%"), len(data["rounds"]))
    caption = "Credit, as it stood after each round. The house knows only the base rates."
    return chart | {
        "title": "Wealth over time",
        "caption": caption,
        "x": "Round",
        "y": "Share of wealth",
    }


def calibration(kind: Kind, lines: list[Line]) -> Any:
    if not lines[0].points:
        return None
    about, lines = kind.calibration, [line for line in lines if line.points]
    ticks = (
        _ticks(0, 1, ".0%")
        if about.is_share
        else _ticks(np.min(lines[0].points), np.max(lines[0].points))
    )
    titles = {
        "title": "Calibration",
        "caption": about.caption,
        "x": about.x_title,
        "y": about.y_title,
    }
    return _chart(lines, ticks, ticks) | titles | {"has_diagonal": True}


def _ticks(low: float, high: float, spelling: str = ",.6g") -> Ticks:
    values = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high if high > low else low + 1)
    return [(it, format(it, ".2g" if abs(it) >= 1e6 else spelling)) for it in values]


def _round_ticks(names: list[str]) -> Ticks:
    places = range(0, len(names), -(-len(names) // 4))
    return [(n, names[n] if len(names[n]) <= 11 else f"…{names[n][-10:]}") for n in places]


def _chart(lines: list[Line], across: Ticks, up: Ticks, n_rounds: int = 0) -> dict[str, Any]:
    """A point beyond an axis is drawn just outside the plot, where it is cut off."""
    x_ends = (-0.3, n_rounds - 0.7) if n_rounds else (across[0][0], across[-1][0])

    def scaled(value: float, ends: tuple[float, float], start: int, stop: int) -> float:
        share = np.clip((value - ends[0]) / (ends[1] - ends[0]), -20, 20)
        return round(float(start + share * (stop - start)), 1)

    def x(value: float) -> float:
        return scaled(value, x_ends, _LEFT, _RIGHT)

    def y(value: float) -> float:
        return scaled(value, (up[0][0], up[-1][0]), _BOTTOM, _TOP)

    drawn = []
    for line in lines:
        points = [(x(a), y(b)) for a, b in line.points if b is not None]
        is_cut = any(not _TOP - 1 <= b <= _BOTTOM + 1 for _, b in points)
        marks = points if len(points) <= _MOST_MARKS else []
        drawn.append(line._asdict() | {"points": points, "marks": marks, "is_cut": is_cut})
    return {
        "lines": drawn,
        "across": [(x(value), text) for value, text in across],
        "up": [(y(value), text) for value, text in up],
    }
