"""The part of a forecast's summary that is about its intervals."""

from functools import partial

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import plural
from parimutuel.core.errors import Note
from parimutuel.core.figures import figure
from parimutuel.evaluation.backtest import Backtest
from parimutuel.evaluation.coverage import Interval
from parimutuel.evaluation.scoreboard import BY_RULE, LAST_TRUTH, OURS
from parimutuel.report.charts.axes import share_axis
from parimutuel.report.charts.chart import Chart, Line
from parimutuel.report.summary import Listing, Summary
from parimutuel.targets.fan import Band

_MANY = 0.1  # As a share of the rounds.
_USUAL = {0.5, 0.8, 0.9, 0.95}


def add_intervals(summary: Summary, test: Backtest) -> None:
    coverage = test.board.coverage.get(OURS)
    if coverage is None:
        return
    levels = test.asked.levels_for(test.outline)
    asked = test.asked.coverages
    if n_bare := test.board.counts["without interval"]:
        text = "had no interval, with no past error or disagreement to size one by."
        summary.notes.append(Note(f"{plural(n_bare, 'early round')} {text}"))
    n_blind = test.board.total(OURS).n[0] - test.board.total(LAST_TRUTH).n[0]
    if asked and n_blind > _MANY * coverage.n:
        text = (
            f"The coverage counts {n_blind:,.0f} early rounds, whose intervals came before any "
            "error of their series. Later ones, and a future's, are sized by the errors."
        )
        summary.notes.append(Note(text))
    intervals = coverage.intervals(levels)
    summary.data["intervals"] = [interval._asdict() for interval in intervals]
    if not coverage.n:
        return
    curves = {"combination": coverage.shares_below}
    summary.data["calibration"] = [
        {"level": level, "below": below, "not_above": not_above}
        for level, below, not_above in zip(levels, *curves["combination"], strict=True)
    ]
    title = "Intervals"
    header = ["", "Coverage", "Mean width", "Interval score"]
    rows = [_cells(interval) for interval in intervals]
    if not test.outline.target.levels:
        summary.data["wis"] = coverage.wis
        title += f" (WIS {figure(coverage.wis)}, over {len(levels)} levels)"
    elif test.asked.recalibrate:
        uncalibrated = test.board.coverage[BY_RULE]
        before = uncalibrated.intervals(levels)
        summary.data["uncalibrated"]["intervals"] = [interval._asdict() for interval in before]
        curves["before recalibration"] = uncalibrated.shares_below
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
    summary.figures.append(partial(_calibration_chart, levels, curves))


def _cells(interval: Interval) -> list[str]:
    return [
        f"{100 * interval.nominal:g}%",
        f"{interval.coverage:.1%}",
        figure(interval.width),
        figure(interval.interval_score),
    ]


def _calibration_chart(levels: list[float], curves: dict[str, tuple[Floats, Floats]]) -> Chart:
    """`curves` holds the shares of truths below each level's quantile, and not above it."""
    x = np.array(levels)
    lines = []
    for (name, (below, not_above)), style in zip(curves.items(), ("ours", "plain"), strict=False):
        has_ties = (below < not_above).any()
        bands = [Band("allowing for ties", np.nan, below, not_above)] if has_ties else []
        lines.append(Line(name, style, x, x.clip(below, not_above), bands))
    caption = "How often the truth was below each quantile. The diagonal is perfect."
    if any(line.bands for line in lines):
        caption += " The shade spans the truths that equal a quantile."
    return Chart(
        title="Calibration",
        caption=caption,
        x=share_axis("Quantile level"),
        y=share_axis("Share of truths below"),
        lines=lines,
        has_diagonal=True,
    )
