"""Drawing with Matplotlib, in the colours of the site."""

import re
from collections.abc import Sequence
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Patch

from parimutuel.report.charts.chart import Chart, Line
from parimutuel.report.charts.html import ASSETS
from parimutuel.report.short_names import shortened
from parimutuel.report.summary import Picture, printable

_STYLE_SHEET = (ASSETS / "chart.css").read_text(encoding="utf-8")
COLOURS = dict(re.findall(r"\.(\w+) \{ --colour: (#\w+);", _STYLE_SHEET))
OURS = COLOURS["ours"]
OTHERS = COLOURS["plain"]

_BAND_OPACITY = 0.17
_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
_CHART_HEIGHT = 3  # inches
_TITLE_HEIGHT = 0.3
_LONGEST_TITLE = 90  # characters


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def name_ticks(axis: Axis, names: Sequence[object], **style: Any) -> None:
    """Names are text, even with a $ in them."""
    axis.set_ticks(range(len(names)), shortened(names), parse_math=False, **style)


def draw_all(figures: Sequence[Chart | Picture]) -> matplotlib.figure.Figure:
    """One Matplotlib figure, with large charts on rows of their own and the others in pairs."""
    from matplotlib import pyplot

    is_wide = [isinstance(figure, Chart) and figure.size == "large" for figure in figures]
    rows = [[n, n] for n in range(len(figures)) if is_wide[n]]
    narrow = [n for n in range(len(figures)) if not is_wide[n]]
    for start in range(0, len(narrow), 2):
        pair = narrow[start : start + 2]
        rows.append([pair[0], pair[-1]])  # One that is left over fills its row.
    needed = [figure.height if isinstance(figure, Picture) else _CHART_HEIGHT for figure in figures]
    heights = [max(needed[n] for n in row) + _TITLE_HEIGHT for row in rows]
    mosaic: Any = [[str(n) for n in row] for row in rows]
    canvas, places = pyplot.subplot_mosaic(
        mosaic, figsize=(11, sum(heights)), height_ratios=heights, layout="constrained"
    )
    for n, figure in enumerate(figures):
        ax = places[str(n)]
        if isinstance(figure, Chart):
            draw_chart(figure, ax)
        else:
            figure.draw(ax)
        (title,) = shortened([figure.title], _LONGEST_TITLE)
        ax.set_title(title, loc="left", parse_math=False)
    return canvas


def draw_chart(chart: Chart, ax: Axes | None) -> Axes:
    """All but its title and caption."""
    ax = axes(ax)
    ax.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    for drawn, axis in ((ax.xaxis, chart.x), (ax.yaxis, chart.y)):
        texts = [printable(tick.text) for tick in axis.ticks]
        drawn.set_ticks([tick.at for tick in axis.ticks], texts, parse_math=False)
        drawn.set_label_text(axis.title, parse_math=False)
    if chart.has_diagonal:
        ax.axline((1, 1), slope=1, color=OTHERS, linewidth=0.7, linestyle=":")
    entries = [entry for line in chart.lines for entry in _draw_line(line, chart, ax)]
    if chart.y.low < 0 < chart.y.high:
        ax.axhline(0, color=OTHERS, linewidth=0.7)
    _add_legend(ax, entries, _BESIDE if chart.size == "large" else {})
    return ax


def _add_legend(ax: Axes, entries: list[tuple[str, Artist]], place: dict[str, Any]) -> None:
    handles = [handle for _, handle in entries]
    names = shortened([name for name, _ in entries])
    # Matplotlib would leave out a name that starts with an underscore.
    legend = ax.legend(handles, ["name"] * len(names), frameon=False, **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)


def _draw_line(line: Line, chart: Chart, ax: Axes) -> list[tuple[str, Artist]]:
    """Returns its entries in the legend."""
    style = line.style.split()[0]
    colour = COLOURS[style]
    if line.base is not None:
        return [(line.name, ax.fill_between(line.x, *line.areas[0], color=colour, linewidth=0))]
    entries: list[tuple[str, Artist]] = []
    if line.y is not None:
        is_known = ~np.isnan(line.y)
        dashes = "--" if style == "plain" else "-"
        (curve,) = ax.plot(
            line.x[is_known],
            line.y[is_known],
            color=colour,
            linestyle=dashes if line.is_joined else "none",
            marker="." if chart.has_dots(line) else "",
            zorder=3 if line is chart.lines[0] else 2,
        )
        entries.append((line.name, curve))
    for n, band in enumerate(line.bands):
        ax.fill_between(line.x, band.low, band.high, color=colour, alpha=_BAND_OPACITY, linewidth=0)
        # The wider bands lie under it, and darken it.
        opacity = 1 - (1 - _BAND_OPACITY) ** (len(line.bands) - n)
        entries.append((band.name, Patch(color=colour, alpha=opacity, linewidth=0)))
    return entries
