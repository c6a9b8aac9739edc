"""The pages for anyone who may see a contest."""

from itertools import zip_longest
from typing import Any

import numpy as np
from django.db.models import Count
from django.utils import timezone

from parimutuel.server import limits
from parimutuel.server.contests import contest_setup
from parimutuel.server.models import Contest, Round, Truth
from parimutuel.server.pages import charts
from parimutuel.server.pages.charts import Line
from parimutuel.server.pages.page import page, show
from parimutuel.server.people import membership
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.scoring import standings

_ON_FRONT_PAGE = 6  # Of the questions, and of the entrants.


@page(Need.ANYONE)
def home(request: Any, scope: Scope) -> Any:
    found = list(scope.caller.contests().annotate(n_entrants=Count("entrants")))
    for contest in found:
        contest.next_round = open_rounds(contest).first()
    return show(request, scope, "home", contests=found)


@page(Need.ANYONE)
def market(request: Any, scope: Scope) -> Any:
    contest, data = scope.contest, standings.read(scope.contest)
    latest = contest.rounds.exclude(published=None).last()
    ranked, rivals, curves = [row for row in data["entrants"] if row["rank"]], [], []
    best = next((row for row in ranked if not row["benchmark"]), None)
    if data["market"]["score"] is not None and best:
        ours, benchmarks = data["market"]["score"], [row for row in ranked if row["benchmark"]]
        rivals = [_against(f"the {it}", data[it]["score"], ours) for it in ("mean", "median")]
        named = [("the best entrant", best), *(("the benchmark", it) for it in benchmarks[:1])]
        rivals += [
            _against(name, it["score"], it["market_score"]) | {"entrant": it} for name, it in named
        ]
        record = contest.entrants.get(pk=best["id"]).record
        others = {"Median": data["median"], best["name"] + " (best entrant)": record}
        lines = [Line("Market", "ours", data["market"]["calibration"])]
        lines += [Line("Mean", "plain", data["mean"]["calibration"])]
        curves = [
            charts.running_scores(data, contest.score_title, others),
            charts.calibration(contest.kind, lines),
        ]
    return show(
        request,
        scope,
        "market",
        data=data,
        latest=latest,
        rows=_rows(scope, latest)[:_ON_FRONT_PAGE] if latest else [],
        rivals=rivals,
        charts=list(filter(None, curves)),
        leaders=ranked[:_ON_FRONT_PAGE],
        next_round=open_rounds(contest).first(),
        may_enter=membership.may_enter(scope),
    )


def _against(name: str, theirs: float, ours: float) -> dict[str, Any]:
    change = ours / theirs - 1 if theirs else float(ours > 0) * 100
    verdict = "level" if abs(change) < 5e-4 else "lower" if change < 0 else "higher"
    return {"name": name, "score": theirs, "ours": ours, "change": abs(change), "verdict": verdict}


@page(Need.ANYONE)
def standings_page(request: Any, scope: Scope) -> Any:
    data = standings.read(scope.contest)
    return show(request, scope, "standings", data=data, chart=charts.wealth(data))


@page(Need.ANYONE)
def entrant_page(request: Any, scope: Scope) -> Any:
    contest, entrant, data = scope.contest, scope.entrant, standings.read(scope.contest)
    row = standings.row_of(data, entrant)
    record, curves = entrant.record, []
    if "by_round" in record and "market" in data and row and row["rank"]:
        lines = [Line(entrant.name, "s1", record["calibration"])]
        lines += [Line("Market", "ours", data["market"]["calibration"])]
        curves = [
            charts.running_scores(data, contest.score_title, {entrant.name: record}),
            charts.wealth(data, entrant.pk),
            charts.calibration(contest.kind, lines),
        ]
    by_round = zip(data.get("rounds", []), record.get("by_round", []), strict=False)
    return show(
        request,
        scope,
        "entrant",
        entrant=entrant,
        data=data,
        row=row,
        charts=list(filter(None, curves)),
        by_round=[(name, int(it[0]), *it[1:]) for name, it in by_round if it[0]][::-1],
        is_own=scope.caller.owns(entrant),
    )


@page(Need.ANYONE)
def rounds(request: Any, scope: Scope) -> Any:
    return show(request, scope, "rounds", rounds=with_truths(scope))


@page(Need.ANYONE)
def round_page(request: Any, scope: Scope) -> Any:
    round = scope.round
    return show(
        request,
        scope,
        "round",
        rows=_rows(scope, round) if scope.may_read_questions(round) else [],
        truth=_truth(scope, round),
        counted=scope.counted(round),
        may_enter=membership.may_enter(scope),
    )


@page(Need.ANYONE)
def about(request: Any, scope: Scope) -> Any:
    attachments = contest_setup.attachments(scope.contest)
    return show(
        request, scope, "about", attachments=attachments, most_mb=limits.UPLOAD_BYTES // 10**6
    )


def open_rounds(contest: Contest) -> Any:
    now = timezone.now()
    return contest.rounds.brief().filter(is_frozen=False, opens__lte=now, closes__gt=now)


def with_truths(scope: Scope) -> list[Round]:
    """The rounds, newest first, each with the `counts` of its truth where the caller may know."""
    counts = dict(Truth.objects.filter(round__contest=scope.contest).values_list("round", "counts"))
    found = list(scope.contest.rounds.brief().reverse())
    for round in found:
        round.counts = counts.get(round.pk) if scope.may_read_truth(round) else None
    return found


def _truth(scope: Scope, round: Round) -> Any:
    return round.truths.last() if scope.may_read_truth(round) else None


def _rows(scope: Scope, round: Round) -> list[dict[str, Any]]:
    """The first questions, with the market's prediction and the truth where they can be shown."""
    kind, truth = scope.contest.kind, _truth(scope, round)
    parts = zip_longest(
        round.first_ids, round.first_predictions, truth.first_values if truth else []
    )
    return [
        {"ids": ids, "shown": prediction and kind.show(np.array(prediction, float)), "truth": value}
        for ids, prediction, value in parts
    ]
