"""Plots of an aggregator's run. Each draws on `ax`, or on new axes, and returns them."""

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats, Moments
from parimutuel.experts.replay import Run
from parimutuel.report.canvas import OTHERS, OURS, add_legend, axes

_MOST_POINTS = 400
_MOST_EXPERTS = 9
# Matplotlib's usual colours without the grey, which is for the other experts together.
_COLOURS = [colormaps["tab10"](n) for n in (0, 1, 2, 3, 4, 5, 6, 8, 9)]
_GREY = (0.8, 0.8, 0.8, 1)
_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def plot_weights(run: Run, *, time: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """The heaviest experts' weights over the rounds of `Aggregator.run`.

    Weights are averaged over quantile levels and over rounds of the same `time`, and in a long
    run over stretches of rounds.
    """
    ax = axes(ax)
    moments, shares = _mean_weights(run, time)
    order = np.argsort(-np.abs(shares).sum(axis=1), kind="stable")
    top, rest = order[:_MOST_EXPERTS], order[_MOST_EXPERTS:]
    names = [run.experts[i] if run.experts else f"expert {i}" for i in top]
    curves = list(shares[top])
    colours = _COLOURS[: len(top)]
    if rest.size:
        names.append(f"{len(rest):,} others")
        curves.append(shares[rest].sum(axis=0))
        colours.append(_GREY)
    handles: list[Artist] = []
    if (shares < 0).any():  # Negative weights cannot be stacked.
        for curve, colour in zip(curves, colours, strict=True):
            handles += ax.plot(moments, curve, color=colour)
    else:
        handles += ax.stackplot(moments, curves, colors=colours, linewidth=0)
    add_legend(ax, handles, names, **_BESIDE)
    ax.set(ylabel="Weight", ymargin=0)
    return _over_time(ax, moments)


def _mean_weights(run: Run, time: ArrayLike | None) -> tuple[Moments, Floats]:
    """The start of each stretch of time, and mean weights of shape (experts, stretches)."""
    weights = run.weights.reshape(*run.weights.shape[:2], -1).mean(axis=2)
    played = ~np.isnan(weights[:, 0])
    when = np.arange(len(weights)) if time is None else np.asarray(time)
    moments, position = np.unique(when[played], return_inverse=True)
    step = 1 + len(moments) // _MOST_POINTS
    stretch = position // step
    counts = np.bincount(stretch)
    shares = np.array([np.bincount(stretch, own) / counts for own in weights[played].T])
    return moments[::step], shares


def plot_regret(curves: dict[str, tuple[Moments, Floats]], label: str, ax: Axes) -> Axes:
    """`curves` holds the times and values of the regret, and of its bound if there is one."""
    ax = axes(ax)
    handles = []
    styles = [("-", OURS), ("--", OTHERS)]
    for (time, values), (line, colour) in zip(curves.values(), styles, strict=False):
        handles += ax.plot(time, values, line, color=colour)
    ax.axhline(0, color="black", linewidth=0.5)
    # A mean over the first few rounds would flatten the rest.
    later = np.concatenate([[0], *(values[len(values) // 10 :] for _, values in curves.values())])
    later = later[np.isfinite(later)]
    low, high = later.min(), later.max()
    if high > low:
        ax.set_ylim(low - (high - low) / 10, high + (high - low) / 10)
    add_legend(ax, handles, list(curves), **_BESIDE)
    ax.set(ylabel=label)
    return _over_time(ax, curves["regret"][0])


def plot_forecast(
    time: Moments, y: Floats, forecast: Floats, bands: dict[str, tuple[Floats, Floats]], ax: Axes
) -> Axes:
    """The latest rounds. `bands` holds the lower and upper edges of each, widest first."""
    ax = axes(ax)
    last = slice(-_MOST_POINTS, None)
    handles: list[Artist] = [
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
    ax = axes(ax)
    handles = []
    ax.plot([0, 1], [0, 1], color="black", linewidth=0.5)
    for (below, not_above), colour in zip(curves.values(), (OURS, OTHERS), strict=False):
        ax.vlines(levels, below, not_above, color=colour, alpha=0.4)
        handles += ax.plot(levels, np.clip(levels, below, not_above), ".-", color=colour)
    add_legend(ax, handles, list(curves), loc="upper left")
    ax.set(xlabel="Quantile level", ylabel="Share of truths below", xlim=(0, 1), ylim=(0, 1))
    return ax


def _over_time(ax: Axes, time: Moments) -> Axes:
    ax.set_xmargin(0.01)
    if time.dtype.kind == "M":
        locator = ax.xaxis.get_major_locator()
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    return ax
