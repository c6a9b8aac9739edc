"""The part of a forecast's summary that is about its intervals."""

from typing import TYPE_CHECKING

import numpy as np

from parimutuel.combining.dated import Rounds
from parimutuel.core.arrays import Floats, answered
from parimutuel.core.checks import plural
from parimutuel.core.errors import Note
from parimutuel.core.figures import figure
from parimutuel.evaluation.backtest import Backtest
from parimutuel.evaluation.coverage import Interval, score_intervals, shares_below
from parimutuel.report.summary import Figure, Listing, Summary
from parimutuel.targets.kinds.quantiles import Quantiles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_USUAL = {0.5, 0.8, 0.9, 0.95}


def add_intervals(summary: Summary, rounds: Rounds, test: Backtest) -> None:
    if test.fan is None:
        return
    quantiles, levels, asked = test.fan
    y = rounds.y
    n_bare = (answered(test.forecasts) & ~answered(quantiles)).sum()
    if n_bare:
        text = "had no interval, with no past error or disagreement to size one by."
        summary.notes.append(Note(f"{plural(n_bare, 'early round')} {text}"))
    scored = answered(quantiles) & ~np.isnan(y)
    intervals = score_intervals(quantiles, y, levels)
    summary.data["intervals"] = [interval._asdict() for interval in intervals]
    if not scored.any():
        return
    curves = {"combination": shares_below(quantiles, y)}
    summary.data["calibration"] = [
        {"level": level, "below": below, "not_above": not_above}
        for level, below, not_above in zip(levels, *curves["combination"], strict=True)
    ]
    title = "Intervals"
    header = ["", "Coverage", "Mean width", "Interval score"]
    rows = [_cells(interval) for interval in intervals]
    if not rounds.target.levels:
        metric = Quantiles.at(levels).usual_metrics[0]
        summary.data["wis"] = metric.measure(quantiles[scored], y[scored])
        title += f" (WIS {figure(summary.data['wis'])}, over {len(levels)} levels)"
    elif test.is_recalibrated:
        before = score_intervals(test.run.forecasts, y, levels)
        summary.data["uncalibrated"]["intervals"] = [interval._asdict() for interval in before]
        curves["before recalibration"] = shares_below(test.run.forecasts, y)
        header.append("Coverage before")
        rows = [
            [*row, f"{interval.coverage:.1%}"] for row, interval in zip(rows, before, strict=True)
        ]
    if asked or len(rows) > len(_USUAL):
        wanted = _USUAL | set(asked)
        rows = [
            row for row, interval in zip(rows, intervals, strict=True) if interval.nominal in wanted
        ]
    if rows:
        summary.listings.append(Listing(title, header, rows))
    summary.figures.append(_calibration_figure(levels, curves))


def _cells(interval: Interval) -> list[str]:
    return [
        f"{100 * interval.nominal:g}%",
        f"{interval.coverage:.1%}",
        figure(interval.width),
        figure(interval.interval_score),
    ]


def _calibration_figure(levels: list[float], curves: dict[str, tuple[Floats, Floats]]) -> Figure:
    def draw(ax: "Axes") -> None:
        from parimutuel.report.forecast_plots import plot_calibration

        plot_calibration(levels, curves, ax)

    caption = (
        "How often the truth was below each quantile. A bar spans the truths that equal it, and "
        "the diagonal is perfect."
    )
    return Figure("Calibration", caption, draw)
