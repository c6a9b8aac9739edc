"""Plots of a market and its agents. Each draws on `ax`, or on new axes, and returns them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats
from parimutuel.market.model import Market
from parimutuel.market.rows.beliefs import NamedBeliefs, as_beliefs, named_classes
from parimutuel.report.canvas import OTHERS, OURS, axes, draw_chart, name_ticks
from parimutuel.report.reliability import reliability_chart
from parimutuel.report.short_names import shortened

_MOST_BARS = 30
_MOST_CHARACTERS_ACROSS = 24
_MOST_NUMBERS_ACROSS = 9
_AGREEMENT_ROWS = 5000
_SHADES = LinearSegmentedColormap.from_list("agreement", ["#e6f2ee", OURS])


def plot_comparison(
    scores: Mapping[str, ArrayLike], *, highlight: str | None = "market", ax: Axes | None = None
) -> Axes:
    """Losses by name, lowest first. Each is a number, or a number and its standard error."""
    ax = axes(ax)
    # A bare number gets an error of 0.
    pairs = {name: np.append(score, 0.0)[:2] for name, score in scores.items()}
    losses = {name: loss for name, (loss, _) in pairs.items() if np.isfinite(loss)}
    names = sorted(losses, key=lambda name: losses[name])
    names = [name for n, name in enumerate(names) if n < _MOST_BARS or name == highlight]
    for place, name in enumerate(names):
        value, error = np.nan_to_num(pairs[name])
        ax.errorbar(value, place, xerr=error, fmt="o", color=OURS if name == highlight else OTHERS)
    name_ticks(ax.yaxis, names)
    ax.set(ylim=(len(names) - 0.5, -0.5), xlabel="Loss (lower is better)")
    ax.grid(axis="y", alpha=0.3)
    return ax


def plot_wealth(market: Market, *, ax: Axes | None = None) -> Axes:
    """The wealth of a fitted market's agents, richest first, each marked with its η."""
    ax = axes(ax)
    order = np.argsort(-market.wealth_, kind="stable")[:_MOST_BARS]
    names = market.agent_names_ or [f"agent {i}" for i in range(len(market.wealth_))]
    bars = ax.barh(range(len(order)), market.wealth_[order], color=OURS)
    ax.bar_label(bars, [f"η {eta:.3g}" for eta in market.eta_[order]], padding=3, color=OTHERS)
    name_ticks(ax.yaxis, [names[i] for i in order])
    ax.set(ylim=(len(order) - 0.5, -0.5), xlim=(0, 1.35 * market.wealth_.max()), xlabel="Wealth")
    return ax


def plot_reliability(
    probabilities: ArrayLike | Mapping[str, ArrayLike],
    y: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """How often the likeliest class is right, against its probability, in bins of equal count.

    `probabilities` has shape (rows, classes); a mapping by name draws several curves.
    """
    curves = probabilities if isinstance(probabilities, Mapping) else {"market": probabilities}
    return draw_chart(reliability_chart(curves, y, classes), ax)


def plot_agreement(
    beliefs: ArrayLike | Mapping[Any, ArrayLike],
    *,
    names: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of rows on which each pair of agents finds the same class likeliest."""
    ax = axes(ax)
    source: Any = beliefs
    if isinstance(beliefs, Mapping):
        names = list(beliefs)
        source = NamedBeliefs(beliefs, names, named_classes(beliefs))
    source = as_beliefs(source)
    step = 1 + source.shape[0] // _AGREEMENT_ROWS
    agreement = _agreement(np.asarray(source[::step], dtype=float))
    image = ax.imshow(agreement, cmap=_SHADES, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Agreement")
    if len(agreement) <= _MOST_BARS:
        _name_matrix(ax, shortened(names or range(len(agreement))))
    return ax


def _name_matrix(ax: Axes, names: list[str]) -> None:
    """Where names would collide beneath it, the columns have the numbers of the rows."""
    places = range(len(names))
    if max(map(len, names)) * len(names) <= _MOST_CHARACTERS_ACROSS:
        name_ticks(ax.yaxis, names)
        name_ticks(ax.xaxis, names)
        return
    numbered = [f"{number}. {name}" for number, name in enumerate(names, 1)]
    ax.set_yticks(places, numbered, parse_math=False)
    shown = places[:: math.ceil(len(names) / _MOST_NUMBERS_ACROSS)]
    ax.set_xticks(shown, [str(place + 1) for place in shown])


def _agreement(beliefs: Floats) -> Floats:
    """Shape (agents, agents). NaN for two that never answer the same row."""
    present = ~np.isnan(beliefs[:, :, 0])
    choice = beliefs.argmax(axis=2)
    n_same = [
        (present[:, [i]] & present & (choice[:, [i]] == choice)).sum(axis=0)
        for i in range(beliefs.shape[1])
    ]
    n_together = present.T.astype(float) @ present
    return np.array(n_same) / np.where(n_together > 0, n_together, np.nan)
