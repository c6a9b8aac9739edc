"""What the plots share."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from parimutuel.report.summary import Figure, printable

OURS, OTHERS = "#c2410c", "#64748b"


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_all(figures: Sequence[Figure]) -> Any:
    """One Matplotlib figure, with wide plots on rows of their own and others in pairs."""
    from matplotlib import pyplot

    narrow = [n for n, it in enumerate(figures) if not it.is_wide]
    rows = [[n, n] for n, it in enumerate(figures) if it.is_wide]
    rows += [(narrow[n : n + 2] * 2)[:2] for n in range(0, len(narrow), 2)]
    heights = [max(figures[n].size[1] for n in row) + 0.3 for row in rows]
    mosaic: Any = [[str(n) for n in row] for row in rows]
    canvas, places = pyplot.subplot_mosaic(
        mosaic, figsize=(11, sum(heights)), height_ratios=heights, layout="constrained"
    )
    for n, figure in enumerate(figures):
        figure.draw(places[str(n)])
        places[str(n)].set_title(printable(figure.title), loc="left", parse_math=False)
    return canvas


def shortened(names: Sequence[Any]) -> list[str]:
    texts = [printable(" ".join(str(name).split())) for name in names]
    return [text if len(text) <= 28 else f"{text[:13]}…{text[-14:]}" for text in texts]


def name_ticks(axis: Any, names: Sequence[Any], **style: Any) -> None:
    """Names are text, even with a $ in them."""
    axis.set_ticks(range(len(names)), shortened(names), parse_math=False, **style)


def add_legend(ax: Axes, handles: Sequence[Any], names: Sequence[Any], **style: Any) -> None:
    # Matplotlib would leave out a name that starts with an underscore.
    legend = ax.legend(handles, ["name"] * len(names), frameon=False, **style)
    for text, name in zip(legend.get_texts(), shortened(names), strict=True):
        text.set(text=name, parse_math=False)
