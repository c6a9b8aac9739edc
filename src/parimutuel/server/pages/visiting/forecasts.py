"""The forecasts of a contest about time: one series, or all of them at a glance."""

from functools import cached_property
from typing import NamedTuple

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from parimutuel.report.charts.axes import say_date
from parimutuel.report.charts.chart import Chart
from parimutuel.server.dashboard import forecast_files
from parimutuel.server.dashboard.asked import read_asked
from parimutuel.server.dashboard.forecasts import (
    MOST_DATES,
    MOST_ENTRANTS,
    RoundForecasts,
    SeriesForecast,
)
from parimutuel.server.dashboard.published import latest_answered
from parimutuel.server.dashboard.question_rows import QuestionRow, question_rows
from parimutuel.server.models import Contest
from parimutuel.server.pages.addresses import Addresses, Menu, series_noun
from parimutuel.server.pages.page import page, show
from parimutuel.server.pages.visiting import forecast_charts
from parimutuel.server.people.access import Need, Scope, missing
from parimutuel.server.transfer.downloads import csv_file
from parimutuel.targets.display import Shown
from parimutuel.targets.fan import Fan

_MOST_TILES = 60
_DATES_A_PAGE = 400  # Of all its tiles together.
_MOST_ROWS = 48


class Steps(NamedTuple):
    """The ways to other rounds."""

    menu: Menu
    earlier: str | None
    later: str | None


class Overlay(NamedTuple):
    name: str
    style: str  # Empty while it is off.


class Tile(NamedTuple):
    name: str
    address: str
    chart: Chart | None
    date: str  # The last that the market forecasts.
    shown: Shown | None


def find_forecasts(contest: Contest, round_name: str | None = None) -> RoundForecasts | None:
    """By default the latest. None if the contest is not about time, or has no such forecast."""
    asked = read_asked(contest)
    if not asked:
        return None
    if not round_name:
        round = latest_answered(contest)
        return RoundForecasts(asked, round) if round and round.name in asked.rounds else None
    if round_name not in asked.rounds:
        return None
    return RoundForecasts(asked, contest.rounds.get(name=round_name))


def _requested(request: HttpRequest, scope: Scope) -> RoundForecasts:
    forecasts = find_forecasts(scope.contest, request.GET.get("round"))
    if not forecasts:
        raise missing("forecast")
    return forecasts


def _steps(forecasts: RoundForecasts, addresses: Addresses) -> Steps:
    rounds = forecasts.asked.rounds
    name = forecasts.round.name
    place = rounds.index(name)
    return Steps(
        menu=addresses.menu("Round", "round", [(own, own) for own in reversed(rounds)], name),
        earlier=addresses.changed(round=rounds[place - 1]) if place else None,
        later=addresses.changed(round=rounds[place + 1]) if name != rounds[-1] else None,
    )


def _entrants_among(contest: Contest, names: list[str]) -> list[str]:
    """Hundreds of links repeat these names, so a long address must not make the page huge."""
    known = set(contest.entrants.values_list("name", flat=True))
    return [name for name in dict.fromkeys(names) if name in known][:MOST_ENTRANTS]


class SeriesView:
    """What `parts/forecast.html` shows. Unless it `keeps_round`, its links lead to the latest."""

    def __init__(
        self,
        scope: Scope,
        forecasts: RoundForecasts,
        ids: list[str],
        shown: list[str],
        *,
        keeps_round: bool = False,
    ) -> None:
        self._scope = scope
        self._forecasts = forecasts
        self._series = forecasts.find_series(ids)
        self._shown = _entrants_among(forecasts.contest, shown)
        self._questions = forecasts.asked.questions_of(forecasts.round.name, self._series)
        self.contest = forecasts.contest
        self.round = forecasts.round
        self.name = forecasts.series_names[self._series]
        self.noun = series_noun(forecasts.asked.series_columns)
        self.ids = forecasts.asked.series_ids[self._series]
        self.n_questions = len(self._questions)
        self.n_drawn = min(self.n_questions, MOST_DATES)
        self.has_overlay = bool(self._shown)
        self.is_answered = bool(forecasts.market.is_answered[self._questions].any())

        kept_round = self.round.name if keeps_round else None
        query = {"series": self.ids, "round": kept_round, "with": self._shown}
        self.address = Addresses(self.contest, "forecast", query)
        self.every_series = Addresses(self.contest, "every_series", {"round": kept_round})
        has_others = len(forecasts.asked.series_ids) > 1
        self.scores = Addresses(self.contest, "scores", {"series": has_others and self.ids})
        self.steps = _steps(forecasts, self.address)
        exactly = {"series": self.ids, "round": self.round.name}
        self.file = Addresses(self.contest, "forecast_file", exactly)
        self.chart_file = Addresses(self.contest, "chart_file", exactly | {"with": self._shown})

    @cached_property
    def series_menu(self) -> Menu | None:
        forecasts = self._forecasts
        ids = forecasts.asked.series_ids
        if len(ids) < 2:
            return None
        choices = [(forecasts.series_names[own], ids[own]) for own in forecasts.series_by_name]
        return self.address.menu(self.noun.capitalize(), "series", choices, self.ids)

    @cached_property
    def _forecast(self) -> SeriesForecast:
        return self._forecasts.of(self._series)

    @cached_property
    def _entrants(self) -> dict[str, Fan]:
        return self._forecasts.fans_of(
            self._forecasts.offered(self._shown), self._forecast.questions
        )

    @cached_property
    def chart(self) -> Chart | None:
        if not self.contest.target.has_fan:
            return None
        given = self._forecasts, self._forecast, self._entrants, self._shown
        return forecast_charts.fan_chart(*given)

    @cached_property
    def whole_series(self) -> Chart | None:
        return forecast_charts.whole_series(self._forecasts, self._forecast)

    @cached_property
    def overlays(self) -> list[Overlay]:
        style = forecast_charts.entrant_style
        return [Overlay(name, style(name, self._shown)) for name in self._entrants]

    @property
    def n_not_offered(self) -> int:
        return len(self._forecasts.entrants) - len(self._forecasts.offered(self._shown))

    @cached_property
    def rows(self) -> list[QuestionRow]:
        """Without the ids that the title already gives."""
        said = self._forecasts.asked.series_columns
        rows = question_rows(self._scope, self.round, self._questions[:_MOST_ROWS])
        return [
            row._replace(ids=[own for own in row.ids if own.column not in said]) for row in rows
        ]


@page(Need.ANYONE)
def one_series(request: HttpRequest, scope: Scope) -> HttpResponse:
    given = _requested(request, scope), request.GET.getlist("series"), request.GET.getlist("with")
    view = SeriesView(scope, *given, keeps_round="round" in request.GET)
    return show(request, scope, "visiting/forecast", view=view)


@page(Need.ANYONE)
def every_series(request: HttpRequest, scope: Scope) -> HttpResponse:
    contest = scope.contest
    forecasts = _requested(request, scope)
    query = {"round": request.GET.get("round")}
    addresses = Addresses(contest, "every_series", query)
    to_series = Addresses(contest, "forecast", query)
    n_tiles = min(_MOST_TILES, _DATES_A_PAGE // forecasts.n_dates)
    items = Paginator(forecasts.series_by_name, n_tiles).get_page(request.GET.get("page"))
    tiles = [_tile(forecasts, series, to_series) for series in items]
    return show(
        request,
        scope,
        "visiting/every_series",
        forecasts=forecasts,
        noun=series_noun(forecasts.asked.series_columns),
        steps=_steps(forecasts, addresses),
        items=items,
        tiles=tiles,
        styles={line.style for tile in tiles if tile.chart for line in tile.chart.lines},
    )


def _tile(forecasts: RoundForecasts, series: int, to_series: Addresses) -> Tile:
    asked = forecasts.asked
    target = forecasts.contest.target
    name = forecasts.series_names[series]
    address = to_series.changed(series=asked.series_ids[series])
    chart = forecast_charts.tile(forecasts, forecasts.of(series)) if target.has_fan else None
    questions = asked.questions_of(forecasts.round.name, series)
    answered = questions[forecasts.market.is_answered[questions]]
    if not answered.size:
        return Tile(name, address, chart, "", None)
    day = asked.days[asked.rows_of(forecasts.round.name)][answered[-1]]
    shown = target.show(forecasts.market.predictions[answered[-1]])
    return Tile(name, address, chart, say_date(day), shown)


@page(Need.ANYONE)
def forecast_file(request: HttpRequest, scope: Scope) -> HttpResponse:
    forecasts = _requested(request, scope)
    series = forecasts.find_series(request.GET.getlist("series"))
    data = forecast_files.forecast_csv(forecasts, series)
    return _series_file(forecasts, series, "forecast", data)


@page(Need.ANYONE)
def chart_file(request: HttpRequest, scope: Scope) -> HttpResponse:
    forecasts = _requested(request, scope)
    if not scope.contest.target.has_fan:
        raise missing("chart")
    series = forecasts.find_series(request.GET.getlist("series"))
    data = forecast_files.chart_csv(forecasts, series, request.GET.getlist("with"))
    return _series_file(forecasts, series, "chart", data)


def _series_file(forecasts: RoundForecasts, series: int, what: str, data: bytes) -> HttpResponse:
    name = forecasts.series_names[series]
    return csv_file([forecasts.contest.name, forecasts.round.name, name, what], data)
