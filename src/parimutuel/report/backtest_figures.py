"""The figures of a forecast's report."""

from dataclasses import replace
from functools import partial

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.evaluation.backtest import Backtest, horizons
from parimutuel.evaluation.gains import most_regretted
from parimutuel.report.charts.axes import axis_for, share_axis
from parimutuel.report.charts.chart import Chart, Line
from parimutuel.report.summary import MakeFigure
from parimutuel.report.time_axis import time_axis
from parimutuel.report.weights import weights_chart
from parimutuel.targets.fan import Band, Fan
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target

_MOST_SERIES = 4
_MOST_POINTS = 400


def choose_figures(test: Backtest, metric: Metric) -> list[MakeFigure]:
    """Of many series, those that lose the most are drawn."""
    rounds = test.rounds
    losses = np.bincount(rounds.series, np.nan_to_num(test.combined))
    drawn = np.argsort(-losses, kind="stable")[:_MOST_SERIES]
    figures: list[MakeFigure] = [partial(_forecast_chart, test, series) for series in drawn]
    run = replace(test.run, experts=rounds.experts)
    averaged = ", averaged over the series" if len(losses) > 1 else ""
    figures.append(partial(weights_chart, run, rounds.time, f"Each expert's share{averaged}."))
    if not np.isnan(test.combined).all():
        figures.append(partial(_regret_chart, test, metric))
    return figures


def _regret_chart(test: Backtest, metric: Metric) -> Chart:
    rounds = test.rounds
    i = most_regretted(test)
    own = ~np.isnan(test.experts[:, i] + test.uncalibrated)
    counts = np.where(own.cumsum(), own.cumsum(), np.nan)
    ours = np.where(own, test.uncalibrated, 0).cumsum() / counts
    theirs = np.where(own, test.experts[:, i], 0).cumsum() / counts

    def gaps(losses: Floats, rows: Integers) -> Floats:
        score = np.vectorize(metric.from_loss, otypes=[float])
        with np.errstate(invalid="ignore"):
            return score(losses) - score(theirs[rows])

    times, time_of_row = np.unique(rounds.time, return_inverse=True)
    x, x_axis = time_axis(times)
    ends = np.searchsorted(rounds.time, times, "right") - 1
    step = 1 + len(ends) // _MOST_POINTS
    ends = ends[::-step][::-1]  # Thinned from the end, so that the last time is drawn.
    lines = [Line("regret", "ours", x[time_of_row[ends]], gaps(ours[ends], ends))]
    if test.scored_bound is not None:
        n_issued, _, bounds = map(np.array, zip(*test.trace(), strict=True))
        rows = n_issued - 1
        allowed = gaps(theirs[rows] + bounds / counts[rows], rows)
        lines.append(Line("bound", "plain", x[time_of_row[rows]], allowed))

    # A mean over the first few rounds would flatten the rest.
    settled = [line.y[len(line.y) // 10 :] for line in lines if line.y is not None]
    y_axis = axis_for(f"Excess {metric.title}", np.concatenate([[0], *settled]))
    caption = (
        f"The {metric.title} so far, less that of {rounds.experts[i]} on its own {rounds.noun}s."
    )
    return Chart("Regret", caption, x_axis, y_axis, lines)


def _forecast_chart(test: Backtest, series: int) -> Chart:
    rounds = test.rounds
    target = rounds.target
    is_own = rounds.series == series
    is_nearest = horizons(rounds) == 0
    rows = np.flatnonzero(is_own & is_nearest)[-_MOST_POINTS:]
    x, x_axis = time_axis(rounds.time[rows])
    fan = _combination(test, rows)
    y = rounds.y[rows]
    if not target.has_fan:
        y = _drawn_column(target, target.certain(y))
    lines = [Line(fan.middle_name, "ours", x, fan.middle, fan.bands)]
    if not np.isnan(y).all():
        lines.insert(0, Line("truth", "truth", x, y, is_joined=False))

    caption = f"The latest {rounds.noun}s, by the time at which each was forecast."
    if np.isnan(fan.centre).all():
        caption += f" None of these {rounds.noun}s has a forecast."
    if not is_nearest[is_own].all():
        caption += " The nearest horizon."
    if target.is_bounded and not target.has_fan:
        outcome = target.columns[_column_to_draw(target)]
        caption += f" The probability of {outcome}, and whether it came."
        y_axis = share_axis("")
    else:
        y_axis = axis_for("", _to_fit(y, fan), prefers_zero=False)
    n_series = len(rounds.keys)
    if n_series > _MOST_SERIES:
        caption += f" One of the {_MOST_SERIES} series, of {n_series:,}, with the largest loss."
    key = zip(rounds.key_names, rounds.keys[series], strict=True)
    name = ", ".join(f"{column} {value}" for column, value in key)
    title = f"Forecast and truth: {name}" if name else "Forecast and truth"
    return Chart(title, caption, x_axis, y_axis, lines, size="large")


def _combination(test: Backtest, rows: Integers) -> Fan:
    """With its own intervals, or else those that were made for it, or else the experts' range."""
    target = test.rounds.target
    fan = _as_fan(target, test.forecasts[rows])
    if fan.middle is None:
        return fan._replace(middle_name="forecast")
    if fan.bands:
        return fan._replace(middle_name=f"forecast's {fan.middle_name}")
    if test.fan:
        bands = Fan.of_quantiles(test.fan.quantiles[rows], test.fan.levels).bands
    else:
        theirs = _as_fan(target, test.rounds.forecasts[rows]).centre
        bands = [Band("experts' range", 1, np.fmin.reduce(theirs, 1), np.fmax.reduce(theirs, 1))]
    return Fan("forecast", fan.middle, bands)


def _as_fan(target: Target, predictions: Floats) -> Fan:
    return target.fan(predictions) or Fan("", _drawn_column(target, predictions), [])


def _drawn_column(target: Target, predictions: Floats) -> Floats:
    return predictions[..., _column_to_draw(target)] if target.shape else predictions


def _column_to_draw(target: Target) -> int:
    """Of two classes, the second is the event."""
    return 1 if len(target.columns) == 2 else 0


def _to_fit(y: Floats, fan: Fan) -> Floats:
    """The values that the axis must have room for. One wild band must not flatten the rest."""
    needed = np.append(y, fan.centre)
    needed = needed[np.isfinite(needed)]
    ends = np.ravel([(band.low, band.high) for band in fan.bands])
    if needed.size and (room := np.ptp(needed)):
        ends = ends.clip(needed.min() - room, needed.max() + room)
    return np.append(needed, ends)
