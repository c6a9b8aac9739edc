"""The figures of a cross-validated comparison."""

from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.classes import ClassBlender
from parimutuel.evaluation.comparison import Comparison
from parimutuel.evaluation.scores import Score
from parimutuel.report.summary import Figure
from parimutuel.targets.metric import Metric

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def choose_figures(
    comparison: Comparison, blender: Blender, metric: Metric, scores: dict[str, Score]
) -> list[Figure]:
    ours = blender.called
    names = blender.names

    def draw(ax: "Axes") -> None:
        _plots().plot_comparison(scores, highlight=ours, ax=ax).set_xlabel(metric.heading)
        if metric.higher_is_better:
            ax.invert_yaxis()

    better = "Higher" if metric.higher_is_better else "Lower"
    caption = f"{better} is better; bars are one standard error."
    figures = [Figure("Comparison", caption, draw, _size(len(scores)))]
    if not isinstance(blender, ClassBlender):
        return figures
    curves = {ours: comparison.combined, "mean": comparison.mean}
    return [
        *figures,
        Figure(
            "Wealth",
            "Each agent's share, and its risk aversion η.",
            lambda ax: _plots().plot_wealth(blender.market, ax=ax),
            _size(len(names) + 2),
        ),
        Figure(
            "Reliability",
            "On the dotted line, probabilities mean what they say.",
            lambda ax: _plots().plot_reliability(curves, comparison.y, ax=ax),
        ),
        Figure(
            "Agreement",
            "How often two agents pick the same class. Good agents that disagree add the most.",
            lambda ax: _plots().plot_agreement(comparison.members, names=names, ax=ax),
            (5.6, max(3.8, _size(len(names))[1])),
        ),
    ]


def _size(n_bars: int) -> tuple[float, float]:
    return 5.6, float(np.clip(1 + 0.22 * n_bars, 2.4, 7.5))


def _plots() -> ModuleType:
    """Matplotlib is slow to import, and most runs draw nothing."""
    from parimutuel.report import market_plots

    return market_plots
