"""Plots of a market and its agents. Each draws on `ax`, or on new axes, and returns them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import as_floats
from parimutuel.core.labels import as_labels, positions
from parimutuel.market.model import Market, choose_classes
from parimutuel.market.rows.beliefs import NamedBeliefs, as_beliefs, named_classes
from parimutuel.report.canvas import OTHERS, OURS, add_legend, axes, name_ticks

_MOST_BARS = 30
_MOST_BINS = 10
_LEAST_ROWS_A_BIN = 30
_AGREEMENT_ROWS = 5000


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
    ax.set(ylim=(len(order) - 0.5, -0.5), xlim=(0, 1.2 * market.wealth_.max()), xlabel="Wealth")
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
    ax = axes(ax)
    curves = probabilities if isinstance(probabilities, Mapping) else {"market": probabilities}
    ax.axline((1, 1), slope=1, color="black", linewidth=0.7, linestyle=":")
    lines = []
    for n, given in enumerate(curves.values()):
        table = as_floats(given, "probabilities")
        truth = positions(as_labels(y), choose_classes(classes, y, table.shape[1]))
        confidence = table.max(axis=1)
        right = table.argmax(axis=1) == truth
        n_answered = (~np.isnan(confidence)).sum()
        order = np.argsort(confidence)[:n_answered]  # NaN sorts last.
        n_bins = int(np.clip(len(order) // _LEAST_ROWS_A_BIN, 1, _MOST_BINS))
        bins = np.array_split(order, n_bins)
        points = np.array([(confidence[rows].mean(), right[rows].mean()) for rows in bins])
        colour = {0: OURS, 1: OTHERS}.get(n)  # Matplotlib chooses for any further curves.
        lines += ax.plot(*points.T, "o-", color=colour, markersize=4)
    add_legend(ax, lines, list(curves), loc="lower right")
    ax.set(xlabel="Probability of the likeliest class", ylabel="Share of rows where it is right")
    return ax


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
    agents = range(len(agreement))
    image = ax.imshow(agreement, cmap="Blues", vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Agreement")
    if len(agents) <= _MOST_BARS:
        name_ticks(ax.yaxis, names or agents)
        name_ticks(ax.xaxis, names or agents, rotation=45, ha="right", rotation_mode="anchor")
    return ax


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
