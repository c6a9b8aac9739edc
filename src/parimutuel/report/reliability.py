"""The chart of whether probabilities of classes mean what they say."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import as_floats
from parimutuel.core.labels import as_labels, positions
from parimutuel.market.model import choose_classes
from parimutuel.report.charts.axes import share_axis
from parimutuel.report.charts.chart import SERIES_STYLES, Chart, Line

_MOST_BINS = 10
_LEAST_ROWS_A_BIN = 30
_LEAST_SPAN = 0.1  # Of the axes, where every bin is sure and right.
_STYLES = ["ours", "plain", *SERIES_STYLES]


def reliability_chart(
    curves: Mapping[str, ArrayLike], y: ArrayLike, classes: ArrayLike | None = None
) -> Chart:
    """Each of `curves` has shape (rows, classes)."""
    lines = []
    for n, (name, given) in enumerate(curves.items()):
        confidence, share_right = _bins(as_floats(given, "probabilities"), y, classes)
        lines.append(Line(name, _STYLES[n % len(_STYLES)], confidence, share_right))
    shares = np.concatenate(
        [[], *(np.append(line.x, line.y) for line in lines if line.y is not None)]
    )
    axis = share_axis("Probability of the likeliest class", shares.min(initial=1 - _LEAST_SPAN))
    return Chart(
        title="Reliability",
        caption="On the diagonal, probabilities mean what they say.",
        x=axis,
        y=axis._replace(title="Share of rows where it is right"),
        lines=lines,
        has_diagonal=True,
    )


def _bins(table: Floats, y: ArrayLike, classes: ArrayLike | None) -> tuple[Floats, Floats]:
    """In bins of equal count: the likeliest class's probability, and how often it is right."""
    truth = positions(as_labels(y), choose_classes(classes, y, table.shape[1]))
    confidence = table.max(axis=1)
    is_right = table.argmax(axis=1) == truth
    n_answered = (~np.isnan(confidence)).sum()
    order = np.argsort(confidence)[:n_answered]  # NaN sorts last.
    n_bins = int(np.clip(len(order) // _LEAST_ROWS_A_BIN, 1, _MOST_BINS))
    bins = [rows for rows in np.array_split(order, n_bins) if rows.size]
    return (
        np.array([confidence[rows].mean() for rows in bins]),
        np.array([is_right[rows].mean() for rows in bins]),
    )
