"""A contest's front page: the market's latest prediction, and how it has done."""

from typing import NamedTuple

import numpy as np
from django.http import HttpRequest, HttpResponse

from parimutuel.report.charts.chart import Chart
from parimutuel.server.dashboard.published import latest_answered, read_market
from parimutuel.server.dashboard.question_rows import question_rows
from parimutuel.server.models import Contest
from parimutuel.server.pages.comparison import Comparison
from parimutuel.server.pages.page import page, show
from parimutuel.server.pages.visiting import charts
from parimutuel.server.pages.visiting.forecasts import SeriesView, find_forecasts
from parimutuel.server.pages.visiting.rounds import open_rounds
from parimutuel.server.people import membership
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.scoring import standings
from parimutuel.server.scoring.standings import Baseline, Curves, Row, StandingsData

_ON_FRONT_PAGE = 6  # Of the questions, and of the entrants.
_MOST_WHOLE = 60  # A round of up to this many questions is shown whole.


class Rival(NamedTuple):
    """Something that the market is compared with."""

    name: str
    comparison: Comparison  # Of the market with it.
    entrant: Row | None


@page(Need.ANYONE)
def front_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    contest = scope.contest
    data = standings.read(contest)
    forecasts = find_forecasts(contest)
    latest = forecasts.round if forecasts else latest_answered(contest)
    view = None
    rows = []
    if forecasts:
        view = SeriesView(scope, forecasts, [], request.GET.getlist("with"))
    elif latest:
        answered = np.flatnonzero(read_market(latest).is_answered)
        n_shown = _MOST_WHOLE if latest.n_questions <= _MOST_WHOLE else _ON_FRONT_PAGE
        rows = question_rows(scope, latest, answered[:n_shown])
    rivals = find_rivals(contest, data)
    return show(
        request,
        scope,
        "visiting/market",
        data=data,
        latest=latest,
        last_closed=contest.rounds.exclude(published=None).last(),
        view=view,
        rows=rows,
        rivals=rivals,
        charts=_charts(contest, data, rivals),
        leaders=[row for row in data["entrants"] if row["rank"]][:_ON_FRONT_PAGE],
        next_round=open_rounds(contest).first(),
        may_enter=membership.may_enter(scope),
    )


def find_rivals(contest: Contest, data: StandingsData) -> list[Rival]:
    """The mean and the median, and then the best entrant and the best benchmark."""
    found: list[tuple[str, Baseline | Row, Row | None]] = [
        ("the mean", data["mean"], None),
        ("the median", data["median"], None),
    ]
    ranked = [row for row in data["entrants"] if row["rank"]]
    for name, is_benchmark in {"the best entrant": False, "the best benchmark": True}.items():
        if row := next((row for row in ranked if row["benchmark"] == is_benchmark), None):
            found.append((name, row, row))
    rivals = []
    for name, scores, entrant in found:
        pair = scores.get("market_score"), scores.get("shared_score")
        if comparison := Comparison.of(*pair, contest.metric):
            rivals.append(Rival(name, comparison, entrant))
    return rivals


def _charts(contest: Contest, data: StandingsData, rivals: list[Rival]) -> list[Chart]:
    if not rivals:
        return []
    curves: dict[str, Curves] = {"The mean": data["mean"], "The median": data["median"]}
    for rival in rivals:
        if rival.entrant:
            record = contest.entrants.get(pk=rival.entrant["id"]).record
            curves[rival.entrant["name"]] = record
    possible = [
        charts.market_gains(data, contest.metric, curves),
        charts.calibration(contest.target, data, "The mean", data["mean"]),
    ]
    return [chart for chart in possible if chart]
