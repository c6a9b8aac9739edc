"""Charts of a series, with the market's fan beyond it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.report.charts.axes import axis_for, date_axis, in_days
from parimutuel.report.charts.chart import Axis, Chart, Line, Tick
from parimutuel.server.dashboard.forecasts import RoundForecasts, SeriesForecast
from parimutuel.server.dashboard.observed import Points
from parimutuel.targets.fan import Fan

_N_COLOURS = 6
_MOST_POINTS = 300  # Of a whole series.
# The axis stretches for an interval or an entrant by at most this many times the rest's range.
_MOST_STRETCH = 2
_USUAL_ENTRANTS = (0.05, 0.95)  # The axis has room for those between these quantiles.


def fan_chart(
    forecasts: RoundForecasts,
    forecast: SeriesForecast,
    entrants: Mapping[str, Fan],
    shown: Sequence[str],
) -> Chart:
    """`entrants` can be switched on, and those that are `shown` start so."""
    contest = forecasts.contest
    market = forecast.market
    name = "The market" if market.middle is None else f"The market's {market.middle_name}"
    lines = [Line(name, "ours", forecast.days, market.middle, market.bands)]
    for name, fan in entrants.items():
        style = entrant_style(name, shown)
        lines.append(Line(name, style, forecast.days, fan.middle, fan.bands[-1:], name in shown))
    lines += _observed_lines(forecast)

    closes = forecasts.round.closes.astimezone(contest.zone).replace(tzinfo=None)
    deadline = float(in_days(np.array(closes, "M8[s]")))
    x = _dates_of(lines, deadline)
    series_name = forecasts.series_names[forecast.series]
    return Chart(
        title=f"{contest.subject}: {series_name}" if series_name else contest.subject,
        caption="",
        x=x,
        y=axis_for(contest.units, _to_fit(forecast, list(entrants.values()))),
        lines=lines,
        mark=Tick(deadline, "forecast made") if x.low < deadline < x.high else None,
        size="large",
    )


def entrant_style(name: str, shown: Sequence[str]) -> str:
    return f"s{shown.index(name) % _N_COLOURS + 1}" if name in shown else ""


def tile(forecasts: RoundForecasts, forecast: SeriesForecast) -> Chart:
    chart = fan_chart(forecasts, forecast, {}, [])
    y = axis_for("", _to_fit(forecast, []), n_steps=3)
    return replace(chart, x=chart.x._replace(ticks=[]), y=y, mark=None, size="tile")


def whole_series(forecasts: RoundForecasts, forecast: SeriesForecast) -> Chart | None:
    """None if the chart of the forecast has it all."""
    points = forecasts.observed.of(forecast.series)
    if len(points.days) <= len(forecast.now.days):
        return None
    step = 1 + len(points.days) // _MOST_POINTS
    market = forecast.market
    lines = [
        Line("The market", "ours", forecast.days, market.centre),
        Line("Observed", "observed", points.days[::-step][::-1], points.values[::-step][::-1]),
    ]
    y = axis_for("", np.append(points.values, market.centre), n_steps=3)
    return Chart("The whole series", "", _dates_of(lines, 0), y, lines, size="strip")


def _observed_lines(forecast: SeriesForecast) -> list[Line]:
    """What came later is drawn apart, where it adds to or revises what was known."""

    def line(name: str, style: str, points: Points) -> Line:
        return Line(name, style, points.days, points.values, is_provisional=points.is_provisional)

    then = forecast.then
    now = forecast.now
    if np.array_equal(then.days, now.days) and np.array_equal(then.values, now.values):
        return [line("Observed", "observed", now)] if now.days.size else []
    lines = [line("Known then", "observed", then), line("Known now", "later", now)]
    return [own for own in lines if own.x.size]


def _dates_of(lines: list[Line], if_none: float) -> Axis:
    days = np.concatenate([line.x for line in lines])
    return date_axis(days.min(), days.max()) if days.size else date_axis(if_none, if_none)


def _to_fit(forecast: SeriesForecast, entrants: list[Fan]) -> Floats:
    """The values that the axis must have room for."""
    market = forecast.market
    needed = np.concatenate([forecast.then.values, forecast.now.values, market.centre])
    needed = needed[np.isfinite(needed)]
    centres = np.concatenate([[], *(fan.centre for fan in entrants)])
    centres = centres[np.isfinite(centres)]
    wanted = [end for band in market.bands for end in (band.low, band.high)]
    if centres.size:
        wanted.append(np.quantile(centres, _USUAL_ENTRANTS))
    others = np.concatenate([[], *wanted])
    if needed.size and (room := _MOST_STRETCH * max(np.ptp(needed), np.abs(needed).max())):
        others = others.clip(needed.min() - room, needed.max() + room)
    return np.append(needed, others)
