"""What the plots share."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from parimutuel.report.summary import printable

OURS, OTHERS = "#c2410c", "#64748b"


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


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
