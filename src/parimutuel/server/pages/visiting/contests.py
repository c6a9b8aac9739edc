"""The pages for anyone who may see a contest."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from parimutuel.server import limits
from parimutuel.server.contests import attachments
from parimutuel.server.models import Contest, Entrant, Round, Truth
from parimutuel.server.pages.page import page, show
from parimutuel.server.pages.visiting import charts
from parimutuel.server.pages.visiting.charts import Chart
from parimutuel.server.people import membership
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.scoring import standings
from parimutuel.server.scoring.standings import Row, StandingsData
from parimutuel.targets.display import Shown

_ON_FRONT_PAGE = 6  # Of the questions, and of the entrants.
_LEAST_CHANGE = 5e-4  # A smaller one would be written as 0.0%.
_ENDLESS_CHANGE = 100.0  # From a score of 0. It is written as "over 9,999%".


class QuestionRow(NamedTuple):
    ids: list[str]
    shown: Shown | None  # The market's prediction.
    truth: str | None


class RoundScore(NamedTuple):
    """An entrant's score in one round, and the market's on the same questions."""

    name: str
    n_answered: int
    score: float | None
    market_score: float | None


@dataclass(frozen=True)
class Rival:
    """Something that the market is compared with. `ours` is its score on the same questions."""

    name: str
    score: float | None
    ours: float
    entrant: Row | None = None

    @property
    def change(self) -> float:
        """How far the market's score is from the rival's, as a share of the rival's."""
        if self.score:
            return abs(self.ours / self.score - 1)
        return _ENDLESS_CHANGE if self.ours > 0 else 0.0

    @property
    def verdict(self) -> str:
        if self.change < _LEAST_CHANGE:
            return "level"
        is_lower = self.score is not None and self.ours < self.score
        return "lower" if is_lower else "higher"


@page(Need.ANYONE)
def home(request: HttpRequest, scope: Scope) -> HttpResponse:
    visible = scope.caller.contests().select_related("hub").annotate(n_entrants=Count("entrants"))
    # Any one of a hub's contests stands for it.
    contests = list({contest.whole: contest for contest in visible}.values())
    for contest in contests:
        contest.next_round = open_rounds(*contest.group).first()
    return show(request, scope, "visiting/home", contests=contests)


@page(Need.ANYONE)
def market(request: HttpRequest, scope: Scope) -> HttpResponse:
    contest = scope.contest
    data = standings.read(contest)
    latest = contest.rounds.exclude(published=None).last()
    ranked = [row for row in data["entrants"] if row["rank"]]
    scored = [row for row in data["entrants"] if row.get("market_score") is not None]
    best = next((row for row in scored if not row["benchmark"]), None)
    benchmark = next((row for row in scored if row["benchmark"]), None)

    rivals = []
    market_charts = []
    ours = data["market"]["score"]
    if ours is not None and best:
        rivals = [
            Rival("the mean", data["mean"]["score"], ours),
            Rival("the median", data["median"]["score"], ours),
            _entrant_as_rival("the best entrant", best),
        ]
        if benchmark:
            rivals.append(_entrant_as_rival("the benchmark", benchmark))
        market_charts = _market_charts(contest, data, best)
    return show(
        request,
        scope,
        "visiting/market",
        data=data,
        latest=latest,
        rows=_first_questions(scope, latest)[:_ON_FRONT_PAGE] if latest else [],
        rivals=rivals,
        better="higher" if contest.metric.higher_is_better else "lower",
        charts=market_charts,
        leaders=ranked[:_ON_FRONT_PAGE],
        next_round=open_rounds(contest).first(),
        may_enter=membership.may_enter(scope),
    )


def _entrant_as_rival(name: str, row: Row) -> Rival:
    return Rival(name, row["score"], row["market_score"], entrant=row)


def _market_charts(contest: Contest, data: StandingsData, best: Row) -> list[Chart]:
    rivals = {
        "Median": data["median"],
        f"{best['name']} (best entrant)": contest.entrants.get(pk=best["id"]).record,
    }
    calibrations = [
        charts.calibration_line("Market", "ours", data["market"]),
        charts.calibration_line("Mean", "plain", data["mean"]),
    ]
    possible = [
        charts.running_scores(data, contest.metric, rivals),
        charts.calibration(contest.target, calibrations),
    ]
    return [chart for chart in possible if chart]


@page(Need.ANYONE)
def standings_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    data = standings.read(scope.contest)
    return show(request, scope, "visiting/standings", data=data, chart=charts.wealth(data))


@page(Need.ANYONE)
def entrant_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    entrant = scope.entrant
    data = standings.read(scope.contest)
    row = standings.row_of(data, entrant)
    is_scored = row is not None and row["score"] is not None
    has_charts = is_scored and "by_round" in entrant.record
    return show(
        request,
        scope,
        "visiting/entrant",
        entrant=entrant,
        data=data,
        row=row,
        charts=_entrant_charts(scope.contest, data, entrant) if has_charts else [],
        by_round=_scores_by_round(data, entrant),
        is_own=scope.caller.owns(entrant),
    )


def _entrant_charts(contest: Contest, data: StandingsData, entrant: Entrant) -> list[Chart]:
    calibrations = [
        charts.calibration_line(entrant.name, "s1", entrant.record),
        charts.calibration_line("Market", "ours", data["market"]),
    ]
    possible = [
        charts.running_scores(data, contest.metric, {entrant.name: entrant.record}),
        charts.wealth(data, only=entrant.pk),
        charts.calibration(contest.target, calibrations),
    ]
    return [chart for chart in possible if chart]


def _scores_by_round(data: StandingsData, entrant: Entrant) -> list[RoundScore]:
    """For the rounds that it answered, newest first."""
    by_round = zip(data.get("rounds", []), entrant.record.get("by_round", []), strict=False)
    scores = [
        RoundScore(name, int(n_answered), score, market_score)
        for name, (n_answered, score, market_score) in by_round
        if n_answered
    ]
    return scores[::-1]


@page(Need.ANYONE)
def rounds(request: HttpRequest, scope: Scope) -> HttpResponse:
    return show(request, scope, "visiting/rounds", rounds=with_truths(scope))


@page(Need.ANYONE)
def round_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    round = scope.round
    return show(
        request,
        scope,
        "visiting/round",
        rows=_first_questions(scope, round) if scope.may_read_questions(round) else [],
        truth=_visible_truth(scope, round),
        counted=scope.counted(round),
        may_enter=membership.may_enter(scope),
    )


@page(Need.ANYONE)
def about(request: HttpRequest, scope: Scope) -> HttpResponse:
    return show(
        request,
        scope,
        "visiting/about",
        attachments=attachments.current(scope.contest),
        most_mb=limits.UPLOAD_BYTES // 10**6,
    )


def open_rounds(*contests: Contest) -> QuerySet[Round]:
    now = timezone.now()
    still_open = Round.objects.brief().filter(is_frozen=False, opens__lte=now, closes__gt=now)
    return still_open.filter(contest__in=contests)


def with_truths(scope: Scope) -> list[Round]:
    """The rounds, newest first, each with the `counts` of its truth where the caller may know."""
    versions = Truth.objects.filter(round__contest=scope.contest)
    latest_counts = dict(versions.values_list("round", "counts"))  # They come oldest first.
    newest_first = list(scope.contest.rounds.brief().reverse())
    for round in newest_first:
        round.counts = latest_counts.get(round.pk) if scope.may_read_truth(round) else None
    return newest_first


def _visible_truth(scope: Scope, round: Round) -> Truth | None:
    return round.truths.last() if scope.may_read_truth(round) else None


def _first_questions(scope: Scope, round: Round) -> list[QuestionRow]:
    """With the market's prediction and the truth, where they can be shown."""
    target = scope.contest.target
    truth = _visible_truth(scope, round)
    true_values = truth.first_values if truth else []
    rows = []
    for ids, prediction, value in zip_longest(
        round.first_ids, round.first_predictions, true_values
    ):
        shown = None
        if prediction:
            values = np.array(prediction, float).reshape(target.shape)
            is_chosen = scope.contest.metric.decider and np.isin(values, (0, 1)).all()
            # The market's choice under a metric such as F1 is no claim of certainty.
            shown = target.show_choice(values) if is_chosen else target.show(values)
        rows.append(QuestionRow(ids, shown, value))
    return rows
