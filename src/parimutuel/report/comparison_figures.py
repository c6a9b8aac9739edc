"""The figures of a cross-validated comparison."""

from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.classes import ClassBlender
from parimutuel.evaluation.comparison import Comparison
from parimutuel.evaluation.scores import Score
from parimutuel.report.reliability import reliability_chart
from parimutuel.report.summary import MakeFigure, Picture
from parimutuel.targets.metric import Metric

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_MATRIX_HEIGHT = 3.2  # inches


def choose_figures(
    comparison: Comparison, blender: Blender, metric: Metric, scores: dict[str, Score]
) -> list[MakeFigure]:
    figures: list[MakeFigure] = [partial(_scores, scores, blender.called, metric)]
    if isinstance(blender, ClassBlender):
        curves = {blender.called: comparison.combined, "mean": comparison.mean}
        figures += [
            partial(_wealth, blender),
            partial(reliability_chart, curves, comparison.judge.y),
            partial(_agreement, comparison, blender.names),
        ]
    return figures


def _scores(scores: dict[str, Score], ours: str, metric: Metric) -> Picture:
    def draw(ax: "Axes") -> None:
        _plots().plot_comparison(scores, highlight=ours, ax=ax).set_xlabel(metric.heading)
        if metric.higher_is_better:
            ax.invert_yaxis()

    better = "Higher" if metric.higher_is_better else "Lower"
    caption = f"{better} is better; bars are one standard error."
    return Picture("Comparison", caption, draw, _height(len(scores)))


def _wealth(blender: ClassBlender) -> Picture:
    return Picture(
        "Wealth",
        "Each agent's share, and its risk aversion η.",
        lambda ax: _plots().plot_wealth(blender.market, ax=ax),
        _height(len(blender.names) + 2),
    )


def _agreement(comparison: Comparison, names: list[str]) -> Picture:
    return Picture(
        "Agreement",
        "How often two agents pick the same class. Good agents that disagree add the most.",
        lambda ax: _plots().plot_agreement(comparison.members, names=names, ax=ax),
        max(_LEAST_MATRIX_HEIGHT, _height(len(names))),
    )


def _height(n_bars: int) -> float:
    return float(np.clip(1 + 0.22 * n_bars, 2.4, 7.5))


def _plots() -> ModuleType:
    """Matplotlib is slow to import, and most runs draw nothing."""
    from parimutuel.report import market_plots

    return market_plots
