"""The figures of a forecast's report."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Floats, Integers, Moments
from parimutuel.evaluation.backtest import Backtest, gather_series
from parimutuel.evaluation.finishing import Final, Finished
from parimutuel.evaluation.gains import most_regretted
from parimutuel.evaluation.scoreboard import OURS
from parimutuel.evaluation.sums import Actuals, Groups, Scorer, Sums, from_losses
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


def choose_figures(test: Backtest) -> list[MakeFigure]:
    """Of many series, those that lose the most are drawn."""
    ours = test.board.by_series[OURS]
    drawn = np.argsort(-np.abs(ours.loss), kind="stable")[:_MOST_SERIES]
    figures: list[MakeFigure] = [partial(_forecast_chart, test, series) for series in drawn]
    rounds, run = test.sample
    averaged = ", averaged over the series" if len(ours.n) > 1 else ""
    if len(test.parts) > 1:
        averaged = f", averaged over {len(rounds.keys):,} of the series"
    run = replace(run, experts=rounds.experts)
    figures.append(partial(weights_chart, run, rounds.time, f"Each expert's share{averaged}."))
    if ours.n.any():
        figures.append(partial(_regret_chart, test))
    return figures


def _regret_by_time(metric: Metric, times: Moments, expert: str, part: Finished) -> Sums:
    rounds = part.combined.rounds
    scorer = Scorer(Actuals(rounds), metric, part.combined.forecasts)
    losses = scorer.losses(rounds.forecasts[:, rounds.experts.index(expert)])
    return scorer.plain_sums(losses, Groups(np.searchsorted(times, rounds.time), len(times)))


def _regret_chart(test: Backtest) -> Chart:
    metric = test.metric
    expert = most_regretted(test).name
    each = test.parts.gather(partial(_regret_by_time, metric, test.times, expert))
    _, sizes, theirs, ours = np.cumsum(reduce(Sums.plus, each), axis=1)
    sizes[sizes == 0] = np.nan

    def gaps(losses: Floats, steps: Integers) -> Floats:
        scores = from_losses(metric, np.array([losses, theirs[steps]]) / sizes[steps])
        return np.asarray(scores[0] - scores[1])

    x, x_axis = time_axis(test.times)
    # Thinned from the end, so that the last time is drawn.
    steps = np.arange(len(x))[:: -(1 + len(x) // _MOST_POINTS)][::-1]
    lines = [Line("regret", "ours", x[steps], gaps(ours[steps], steps))]
    if test.scored_bound is not None and len(test.parts) == 1:
        n_issued, _, bounds = map(np.array, zip(*test.trace(), strict=True))
        steps = np.searchsorted(test.times, test.sample.rounds.time[n_issued - 1])
        lines.append(Line("bound", "plain", x[steps], gaps(theirs[steps] + bounds, steps)))

    # A mean over the first few rounds would flatten the rest.
    settled = [line.y[len(line.y) // 10 :] for line in lines if line.y is not None]
    y_axis = axis_for(f"Excess {metric.title}", np.concatenate([[0], *settled]))
    caption = f"The {metric.title} so far, less that of {expert} on its own {test.outline.noun}s."
    return Chart("Regret", caption, x_axis, y_axis, lines)


def _forecast_chart(test: Backtest, series: int) -> Chart:
    rounds, final = gather_series(test.parts, np.array([series]))
    target = rounds.target
    is_nearest = rounds.horizons == 0
    if rounds.is_future is not None:
        is_nearest &= ~rounds.is_future
    is_by_date = _covers_each_date_once(rounds)
    rows = np.flatnonzero(is_nearest | is_by_date)[-_MOST_POINTS:]
    x, x_axis = time_axis((rounds.date if is_by_date else rounds.time)[rows])
    fan = _combination(rounds, final, test.asked.levels_for(rounds), rows)
    y = rounds.y[rows]
    if not target.has_fan:
        y = _drawn_column(target, target.certain(y))
    lines = [Line(fan.middle_name, "ours", x, fan.middle, fan.bands)]
    if not np.isnan(y).all():
        lines.insert(0, Line("truth", "truth", x, y, is_joined=False))

    order = "their dates" if is_by_date else "the time at which each was forecast"
    caption = f"The latest {rounds.noun}s, by {order}."
    if np.isnan(fan.centre).all():
        caption += f" None of these {rounds.noun}s has a forecast."
    if not is_by_date and not is_nearest.all():
        caption += " The nearest horizon."
    if target.is_bounded and not target.has_fan:
        outcome = target.columns[_column_to_draw(target)]
        caption += f" The probability of {outcome}, and whether it came."
        y_axis = share_axis("")
    else:
        y_axis = axis_for("", _to_fit(y, fan), prefers_zero=False)
    n_series = len(test.outline.keys)
    if n_series > _MOST_SERIES:
        caption += f" One of the {_MOST_SERIES} series, of {n_series:,}, with the largest loss."
    key = zip(rounds.key_names, rounds.keys[0], strict=True)
    name = ", ".join(f"{column} {value}" for column, value in key)
    title = f"Forecast and truth: {name}" if name else "Forecast and truth"
    return Chart(title, caption, x_axis, y_axis, lines, size="large")


def _covers_each_date_once(rounds: Rounds) -> bool:
    """As a backtest whose windows follow one another does, and then the future."""
    return rounds.dates is not None and bool((rounds.dates[1:] > rounds.dates[:-1]).all())


def _combination(rounds: Rounds, final: Final, levels: list[float], rows: Integers) -> Fan:
    """With its own intervals, or else those that were made for it, or else the experts' range."""
    target = rounds.target
    fan = _as_fan(target, final.forecasts[rows])
    if fan.middle is None:
        return fan._replace(middle_name="forecast")
    if fan.bands:
        return fan._replace(middle_name=f"forecast's {fan.middle_name}")
    if final.fan is not None:
        bands = Fan.of_quantiles(final.fan[rows], levels).bands
    else:
        theirs = _as_fan(target, rounds.forecasts[rows]).centre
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
