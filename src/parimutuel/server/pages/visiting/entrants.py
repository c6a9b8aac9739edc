"""An entrant's page: how it stands, what cost it most, and which way it errs."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from parimutuel.evaluation.breakdown import Sums
from parimutuel.report.charts.chart import Chart
from parimutuel.server.dashboard.asked import Asked, read_asked
from parimutuel.server.dashboard.breakdown import Breakdown, Choice
from parimutuel.server.dashboard.forecasts import RoundForecasts
from parimutuel.server.dashboard.question_rows import QuestionRow, question_rows
from parimutuel.server.models import Contest, Entrant, Round
from parimutuel.server.pages.addresses import Addresses, address_of, series_noun
from parimutuel.server.pages.comparison import Comparison
from parimutuel.server.pages.page import page, show
from parimutuel.server.pages.visiting import charts, forecast_charts
from parimutuel.server.pages.visiting.rounds import QUESTIONS_A_PAGE
from parimutuel.server.pages.visiting.score_lines import ScoreLine, score_line
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.refusal import Refusal
from parimutuel.server.scoring import standings
from parimutuel.server.scoring.standings import StandingsData

_N_COSTLIEST = 10  # Of the questions, and of the series.
_OWN = 0  # The entrant's place among the methods of its breakdown.


class CostlyQuestion(NamedTuple):
    round: Round
    position: int
    row: QuestionRow
    comparison: Comparison  # With the market.
    address: str


class GroupLine(NamedTuple):
    name: str
    line: ScoreLine
    share: float  # Of the entrant's whole loss.
    address: str | None


class Details:
    """All is on the questions that the market answered too."""

    def __init__(self, scope: Scope, data: StandingsData) -> None:
        self._scope = scope
        self._contest = scope.contest
        self._entrant = scope.entrant
        self._asked = read_asked(scope.contest)
        self.breakdown = Breakdown(scope.contest, data, Choice(), only=scope.entrant.pk)
        self.noun = series_noun(self.breakdown.series_columns)

    @cached_property
    def overall(self) -> list[tuple[str, ScoreLine]]:
        """The entrant's, and the market's on the same questions."""
        breakdown = self.breakdown
        sums = breakdown.by([], rivals=[breakdown.market, _OWN]).sums
        if not sums.n_questions[0, _OWN]:
            return []
        methods = {_OWN: self._entrant.name, breakdown.market: "The market"}
        return [(name, score_line(breakdown, sums, 0, own)) for own, name in methods.items()]

    @cached_property
    def costliest_questions(self) -> list[CostlyQuestion]:
        breakdown = self.breakdown
        losses = breakdown.scores.loss[:, [_OWN, breakdown.market]]
        is_shared = ~np.isnan(losses.sum(axis=1))
        totals = np.where(is_shared[:, None], losses, 0).sum(axis=2)
        worst = np.argsort(-totals[:, 0], kind="stable")[:_N_COSTLIEST]
        found = []
        for row in worst[totals[worst, 0] > 0]:
            name = breakdown.table.rounds[breakdown.table.round[row]]
            round = self._contest.rounds.get(name=name)
            position = breakdown.table.question[row]
            (shown,) = question_rows(self._scope, round, np.array([position]), self._entrant)
            scores = breakdown.score_of(totals[row], is_shared[row].sum()).tolist()
            compared = Comparison(scores[0], scores[1], breakdown.metric)
            address = _predictions_address(
                self._contest, self._asked, self._entrant, round, position
            )
            found.append(CostlyQuestion(round, position, shown, compared, address))
        return found

    @cached_property
    def costliest_forecast(self) -> tuple[Chart, Round, str] | None:
        """The one that holds its costliest question."""
        asked = self._asked
        if not (asked and self._contest.target.has_fan and self.costliest_questions):
            return None
        round, position, *_, address = self.costliest_questions[0]
        forecasts = RoundForecasts(asked, round)
        forecast = forecasts.of(asked.series[asked.rows_of(round.name)][position])
        fans = forecasts.fans_of([self._entrant], forecast.questions)
        chart = forecast_charts.fan_chart(forecasts, forecast, fans, list(fans))
        return chart, round, address

    @cached_property
    def costliest_series(self) -> list[GroupLine]:
        columns = self.breakdown.series_columns
        groups = self.breakdown.by(columns)
        if len(groups.sums.loss) < 2:
            return []
        names = self.breakdown.group_names(columns, groups)
        lines = []
        for group in np.argsort(-groups.sums.loss[:, _OWN], kind="stable")[:_N_COSTLIEST]:
            ids = [cells[group] for cells in groups.cells]
            query = {"series": ids, "with": self._entrant.name}
            address = str(Addresses(self._contest, "forecast", query)) if self._asked else None
            lines += self._line(groups.sums, group, names[group], address)
        return lines

    @cached_property
    def by_round(self) -> list[GroupLine]:
        """Newest first."""
        (names,), sums = self.breakdown.by_round()
        lines = []
        for group, name in enumerate(names):
            path = reverse("round", args=[self._contest.name, name])
            address = address_of(path, {"with": self._entrant.name})
            lines += self._line(sums, group, name, address)
        return lines[::-1]

    def _line(self, sums: Sums, group: int, name: str, address: str | None) -> list[GroupLine]:
        """Empty for a group that the entrant did not answer."""
        if not sums.n_questions[group, _OWN]:
            return []
        share = sums.loss[group, _OWN] / (sums.loss[:, _OWN].sum() or 1)
        return [GroupLine(name, score_line(self.breakdown, sums, group, _OWN), share, address)]


def _predictions_address(
    contest: Contest, asked: Asked | None, entrant: Entrant, round: Round, question: int | None
) -> str:
    """Of the page that has its prediction for that question beside the market's."""
    query: dict[str, object] = {"with": entrant.name}
    if not (asked and contest.target.has_fan and round.name in asked.rounds):
        number = (question or 0) // QUESTIONS_A_PAGE + 1
        return address_of(
            round.get_absolute_url(), query | {"page": number if number > 1 else None}
        )
    if question is not None:
        query["series"] = asked.series_ids[asked.series[asked.rows_of(round.name)][question]]
    return Addresses(contest, "forecast", query).changed(round=round.name)


@page(Need.ANYONE)
def entrant_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    entrant = scope.entrant
    data = standings.read(scope.contest)
    row = standings.row_of(data, entrant)
    context: dict[str, object] = {}
    if row and row["score"] is not None and "truths" in data:
        context["charts"] = _charts(scope.contest, data, entrant)
        try:
            context["details"] = Details(scope, data)
        except Refusal as refusal:
            context["refusal"] = refusal
    counted = entrant.submissions.filter(is_counted=True, round__published__isnull=False)
    if latest := counted.exclude(n_answered=0).order_by("round__closes").last():
        given = scope.contest, read_asked(scope.contest), entrant, latest.round
        context["latest_predictions"] = _predictions_address(*given, None)
    return show(
        request,
        scope,
        "visiting/entrant",
        entrant=entrant,
        data=data,
        row=row,
        is_own=scope.caller.owns(entrant),
        **context,
    )


def _charts(contest: Contest, data: StandingsData, entrant: Entrant) -> list[Chart]:
    possible = [
        charts.calibration(contest.target, data, entrant.name, entrant.record),
        charts.entrant_gains(data, contest.metric, entrant.name, entrant.record),
        charts.wealth(data, only=entrant.pk),
    ]
    return [chart for chart in possible if chart]
