"""The chart of the experts' weights over time."""

import numpy as np

from parimutuel.core.arrays import Floats, Moments
from parimutuel.experts.replay import Run
from parimutuel.report.charts.axes import share_axis
from parimutuel.report.charts.chart import SERIES_STYLES, Chart, Line
from parimutuel.report.time_axis import time_axis

_MOST_POINTS = 400


def weights_chart(run: Run, time: Moments, caption: str = "") -> Chart:
    """The heaviest experts, and the rest together."""
    moments, shares = _mean_weights(run, time)
    x, x_axis = time_axis(moments)
    order = np.argsort(-np.abs(shares).sum(axis=1), kind="stable")
    top, rest = np.split(order, [len(SERIES_STYLES)])
    names = [run.experts[i] if run.experts else f"expert {i}" for i in top]
    styles = SERIES_STYLES[: len(top)]
    curves = shares[top]
    if rest.size:
        names.append(f"{len(rest):,} others" if len(rest) > 1 else "1 other")
        styles.append("rest")
        curves = np.vstack([curves, shares[rest].sum(axis=0)])

    parts = list(zip(names, styles, curves, strict=True))
    if (shares < 0).any():  # Negative weights cannot be stacked.
        lines = [Line(name, style, x, curve) for name, style, curve in parts]
        y_axis = share_axis("Weight", min(curves.min(), 0), curves.max())
    else:
        tops = curves.cumsum(axis=0)
        lines = [
            Line(name, f"{style} layer", x, curve, base=own_top - curve)
            for (name, style, curve), own_top in zip(parts, tops, strict=True)
        ]
        y_axis = share_axis("Weight", 0, round(tops.max(initial=1), 3))
    return Chart("Weights over time", caption, x_axis, y_axis, lines, size="large")


def _mean_weights(run: Run, time: Moments) -> tuple[Moments, Floats]:
    """The start of each stretch of time, and mean weights of shape (experts, stretches)."""
    weights = run.weights.reshape(*run.weights.shape[:2], -1).mean(axis=2)
    played = ~np.isnan(weights[:, 0])
    moments, position = np.unique(time[played], return_inverse=True)
    step = 1 + len(moments) // _MOST_POINTS
    stretch = position // step
    counts = np.bincount(stretch)
    shares = np.array([np.bincount(stretch, own) / counts for own in weights[played].T])
    return moments[::step], shares
