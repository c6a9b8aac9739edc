"""Plots of an aggregator's run. Each draws on `ax`, or on new axes, and returns them."""

from typing import Any

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats
from parimutuel.experts.replay import Run
from parimutuel.report.canvas import OTHERS, OURS, add_legend, axes

_MOST_EXPERTS, _MOST_POINTS = 9, 400
_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def plot_weights(run: Run, *, time: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """The heaviest experts' weights over the rounds of `Aggregator.run`.

    Weights are averaged over quantile levels and over rounds of the same `time`, and in a long
    run over stretches of rounds.
    """
    ax = axes(ax)
    weights = run.weights.reshape(*run.weights.shape[:2], -1).mean(axis=2)
    played = ~np.isnan(weights[:, 0])
    when = np.arange(len(weights)) if time is None else np.asarray(time)
    moments, position = np.unique(when[played], return_inverse=True)
    step = 1 + len(moments) // _MOST_POINTS
    counts = np.bincount(position // step)
    shares = np.array([np.bincount(position // step, it) / counts for it in weights[played].T])

    order = np.argsort(-np.abs(shares).sum(axis=1), kind="stable")
    top, rest = order[:_MOST_EXPERTS], order[_MOST_EXPERTS:]
    names = [run.experts[i] if run.experts else f"expert {i}" for i in top]
    curves, colours = list(shares[top]), [colormaps["tab10"](n + (n > 6)) for n in range(len(top))]
    if rest.size:
        names, curves = [*names, f"{len(rest):,} others"], [*curves, shares[rest].sum(axis=0)]
        colours.append((0.8, 0.8, 0.8, 1))
    handles: Any
    if (shares < 0).any():  # Negative weights cannot be stacked.
        pairs = zip(curves, colours, strict=True)
        handles = [ax.plot(moments[::step], it, color=colour)[0] for it, colour in pairs]
    else:
        handles = ax.stackplot(moments[::step], curves, colors=colours, linewidth=0)
    add_legend(ax, handles, names, **_BESIDE)
    ax.set(ylabel="Weight", ymargin=0)
    return _over_time(ax, moments)


def plot_regret(curves: dict[str, tuple[Any, Floats]], label: str, ax: Axes) -> Axes:
    """`curves` holds the times and values of the regret, and of its bound if there is one."""
    ax, handles = axes(ax), []
    for (time, values), style in zip(curves.values(), [("-", OURS), ("--", OTHERS)], strict=False):
        handles += ax.plot(time, values, style[0], color=style[1])
    ax.axhline(0, color="black", linewidth=0.5)
    # A mean over the first few rounds would flatten the rest.
    later = np.concatenate([[0], *(values[len(values) // 10 :] for _, values in curves.values())])
    low, high = later[np.isfinite(later)].min(), later[np.isfinite(later)].max()
    if high > low:
        ax.set_ylim(low - (high - low) / 10, high + (high - low) / 10)
    add_legend(ax, handles, list(curves), **_BESIDE)
    ax.set(ylabel=label)
    return _over_time(ax, curves["regret"][0])


def plot_forecast(
    time: Any, y: Floats, forecast: Floats, bands: dict[str, tuple[Floats, Floats]], ax: Axes
) -> Axes:
    """The latest rounds. `bands` holds the lower and upper edges of each, widest first."""
    ax, last = axes(ax), slice(-_MOST_POINTS, None)
    handles: list[Any] = [
        ax.fill_between(time[last], low[last], high[last], color=OURS, alpha=0.12 * n, linewidth=0)
        for n, (low, high) in enumerate(bands.values(), 1)
    ]
    handles += ax.plot(time[last], forecast[last], color=OURS, linewidth=1.2)
    handles += ax.plot(time[last], y[last], ".", color="black", markersize=3)
    # One wild band must not flatten the rest.
    shown = np.append(y[last], forecast[last])
    low, high = np.fmin.reduce(shown), np.fmax.reduce(shown)
    if high > low:
        ax.set_ylim(*np.clip(ax.get_ylim(), 2 * low - high, 2 * high - low))
    add_legend(ax, handles, [*bands, "forecast", "truth"], **_BESIDE)
    return _over_time(ax, time)


def plot_calibration(
    levels: list[float], curves: dict[str, tuple[Floats, Floats]], ax: Axes
) -> Axes:
    """`curves` holds the shares of truths below each level's quantile, and not above it."""
    ax, handles = axes(ax), []
    ax.plot([0, 1], [0, 1], color="black", linewidth=0.5)
    for (below, not_above), colour in zip(curves.values(), (OURS, OTHERS), strict=False):
        ax.vlines(levels, below, not_above, color=colour, alpha=0.4)
        handles += ax.plot(levels, np.clip(levels, below, not_above), ".-", color=colour)
    add_legend(ax, handles, list(curves), loc="upper left")
    ax.set(xlabel="Quantile level", ylabel="Share of truths below", xlim=(0, 1), ylim=(0, 1))
    return ax


def _over_time(ax: Axes, time: Any) -> Axes:
    ax.set_xmargin(0.01)
    if time.dtype.kind == "M":
        locator = ax.xaxis.get_major_locator()
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return ax
