"""What the plots share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.figure
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from parimutuel.report.summary import Figure, printable

OURS = "#c2410c"
OTHERS = "#64748b"
_LONGEST_NAME = 28
_TITLE_HEIGHT = 0.3  # inches


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_all(figures: Sequence[Figure]) -> matplotlib.figure.Figure:
    """One Matplotlib figure, with wide plots on rows of their own and others in pairs."""
    from matplotlib import pyplot

    rows = [[n, n] for n, figure in enumerate(figures) if figure.is_wide]
    narrow = [n for n, figure in enumerate(figures) if not figure.is_wide]
    for start in range(0, len(narrow), 2):
        pair = narrow[start : start + 2]
        rows.append([pair[0], pair[-1]])  # One that is left over fills its row.
    heights = [max(figures[n].size[1] for n in row) + _TITLE_HEIGHT for row in rows]
    mosaic: Any = [[str(n) for n in row] for row in rows]
    canvas, places = pyplot.subplot_mosaic(
        mosaic, figsize=(11, sum(heights)), height_ratios=heights, layout="constrained"
    )
    for n, figure in enumerate(figures):
        figure.draw(places[str(n)])
        places[str(n)].set_title(printable(figure.title), loc="left", parse_math=False)
    return canvas


def shortened(names: Sequence[object]) -> list[str]:
    texts = [printable(" ".join(str(name).split())) for name in names]
    return [_without_middle(text) if len(text) > _LONGEST_NAME else text for text in texts]


def _without_middle(text: str) -> str:
    half = _LONGEST_NAME // 2
    return f"{text[: half - 1]}…{text[-half:]}"


def name_ticks(axis: Axis, names: Sequence[object], **style: Any) -> None:
    """Names are text, even with a $ in them."""
    axis.set_ticks(range(len(names)), shortened(names), parse_math=False, **style)


def add_legend(ax: Axes, handles: Sequence[Artist], names: Sequence[object], **style: Any) -> None:
    # Matplotlib would leave out a name that starts with an underscore.
    legend = ax.legend(handles, ["name"] * len(names), frameon=False, **style)
    for text, name in zip(legend.get_texts(), shortened(names), strict=True):
        text.set(text=name, parse_math=False)
