"""Charts of the standings: gains and wealth over time, and calibration."""

from collections.abc import Mapping, Sequence

import numpy as np

from parimutuel.report.charts.axes import name_axis, number_axis, share_axis
from parimutuel.report.charts.chart import Chart, Line
from parimutuel.server.pages.comparison import Comparison, say_gain
from parimutuel.server.scoring.standings import Curves, StandingsData
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target

_MOST_WEALTH_LINES = 6
_MOST_GAIN = 1  # On the axis, either way.

Pairs = Sequence[Sequence[float | None]]


def market_gains(data: StandingsData, metric: Metric, rivals: Mapping[str, Curves]) -> Chart | None:
    lines = []
    for number, (name, curves) in enumerate(rivals.items(), 1):
        pairs = [(market, own) for own, market in curves.get("beside_market", [])]
        lines.append(_gains(name, f"s{number}", pairs, data, metric))
    caption = "How much better the market is than each, over all rounds so far"
    return _gains_chart("The market's lead over time", caption, data, lines)


def entrant_gains(data: StandingsData, metric: Metric, name: str, curves: Curves) -> Chart | None:
    line = _gains(name, "s1", curves.get("beside_market", []), data, metric)
    caption = "How much better it is than the market, over all rounds so far"
    return _gains_chart("Beside the market over time", caption, data, [line])


def _gains(name: str, style: str, pairs: Pairs, data: StandingsData, metric: Metric) -> Line:
    # An entrant's record is read apart from the standings, so it can be a round ahead of them.
    pairs = pairs[: len(data.get("rounds", []))]
    compared = [Comparison.of(score, rivals, metric) for score, rivals in pairs]
    gains = np.array([own.gain if own else np.nan for own in compared])
    return Line(name, style, np.arange(len(gains), dtype=float), gains)


def _gains_chart(title: str, caption: str, data: StandingsData, lines: list[Line]) -> Chart | None:
    if len(data.get("rounds", [])) < 2:
        return None
    # The first few rounds swing widely, and would flatten the rest.
    settled = [line.y[len(line.y) // 4 :] for line in lines if line.y is not None]
    gains = np.nan_to_num(np.concatenate(settled)).clip(-_MOST_GAIN, _MOST_GAIN)
    axis = share_axis("Better above 0, and worse below", gains.min(initial=0), gains.max(initial=0))
    return Chart(
        title=title,
        caption=f"{caption}, on the questions that both answered.",
        x=name_axis("Round", data["rounds"]),
        y=axis._replace(say=say_gain),
        lines=lines,
    )


def wealth(data: StandingsData, only: int | None = None) -> Chart | None:
    """The house's, beside the richest entrants' or that of the entrant whose id is `only`."""
    history = data.get("wealth", [])
    if len(history) < 2:
        return None
    rows = [row for row in data["entrants"] if row["score"] is not None and not row["benchmark"]]
    if only is not None:
        rows = [row for row in rows if row["id"] == only]
    if not rows:
        return None
    rows.sort(key=lambda row: row["credit"] or 0.0, reverse=True)

    x = np.array([point["n_rounds"] - 1.0 for point in history])
    lines = []
    for number, row in enumerate(rows[:_MOST_WEALTH_LINES], 1):
        shares = [point["shares"].get(str(row["id"]), 0.0) for point in history]
        lines.append(Line(row["name"], f"s{number}", x, np.array(shares)))
    lines.append(Line("The house", "plain", x, np.array([point["house"] for point in history])))
    highest = max(line.y.max() for line in lines if line.y is not None)
    return Chart(
        title="Credit over time",
        caption="Credit, as it stood after each round. The house holds what no entrant has earned.",
        x=name_axis("Round", data["rounds"]),
        y=share_axis("Share of the market's wealth", 0, highest),
        lines=lines,
    )


def calibration(target: Target, data: StandingsData, name: str, curves: Curves) -> Chart | None:
    """That of an entrant or a baseline, and the market's on the same questions."""
    wording = target.calibration
    if wording is None or not curves.get("calibration"):
        return None
    own = np.array(curves["calibration"], float)
    lines = [Line(name, "s1", *own.T)]
    if of_market := curves.get("market_calibration"):
        lines.append(Line("The market", "ours", *np.array(of_market, float).T))
    if wording.is_share:
        axis = share_axis(wording.x_title)
    else:
        axis = number_axis(wording.x_title, own.min(), own.max())
    questions = "a random sample of the" if data.get("is_sampled") else "the"
    return Chart(
        title="Calibration",
        caption=f"{wording.caption} It is on {questions} questions that both answered.",
        x=axis,
        y=axis._replace(title=wording.y_title),
        lines=lines,
        has_diagonal=True,
    )
