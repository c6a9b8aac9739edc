"""Plots of a market and its agents. Each draws on `ax`, or on new axes, and returns them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from parimutuel.core.checks import as_floats
from parimutuel.core.labels import as_labels, positions
from parimutuel.market.model import Market, choose_classes
from parimutuel.market.rows.beliefs import NamedBeliefs, as_beliefs, named_classes
from parimutuel.report.canvas import OTHERS, OURS, add_legend, axes, name_ticks

_MOST_BARS, _N_BINS, _AGREEMENT_ROWS = 30, 10, 5000


def plot_comparison(
    scores: Mapping[str, Any], *, highlight: str | None = "market", ax: Axes | None = None
) -> Axes:
    """Losses by name, lowest first. Each is a number, or a number and its standard error."""
    ax = axes(ax)
    pairs = {name: np.append(it, 0.0)[:2] for name, it in scores.items()}
    names = sorted((it for it in pairs if np.isfinite(pairs[it][0])), key=lambda it: pairs[it][0])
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
        confidence, right = table.max(axis=1), table.argmax(axis=1) == truth
        order = np.argsort(confidence)[: (~np.isnan(confidence)).sum()]
        bins = np.array_split(order, int(np.clip(len(order) // 30, 1, _N_BINS)))
        points = np.array([(confidence[rows].mean(), right[rows].mean()) for rows in bins])
        lines += ax.plot(*points.T, "o-", color=[OURS, OTHERS, None][min(n, 2)], markersize=4)
    add_legend(ax, lines, list(curves), loc="lower right")
    ax.set(xlabel="Probability of the likeliest class", ylabel="Share of rows where it is right")
    return ax


def plot_agreement(
    beliefs: ArrayLike | Mapping[Any, ArrayLike],
    *,
    names: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of rows on which each pair of agents finds the same class likeliest."""
    ax = axes(ax)
    source: Any = beliefs
    if isinstance(beliefs, Mapping):
        names = list(beliefs)
        source = NamedBeliefs(beliefs, names, named_classes(beliefs))
    source = as_beliefs(source)
    sample = np.asarray(source[:: 1 + source.shape[0] // _AGREEMENT_ROWS], dtype=float)
    present, choice = ~np.isnan(sample[:, :, 0]), sample.argmax(axis=2)
    agents = range(sample.shape[1])
    same = np.array(
        [(present[:, [i]] & present & (choice[:, [i]] == choice)).sum(axis=0) for i in agents]
    )
    together = present.T.astype(float) @ present
    agreement = same / np.where(together > 0, together, np.nan)
    image = ax.imshow(agreement, cmap="Blues", vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Agreement")
    if len(agents) <= _MOST_BARS:
        name_ticks(ax.yaxis, names or agents)
        name_ticks(ax.xaxis, names or agents, rotation=45, ha="right", rotation_mode="anchor")
    return ax
