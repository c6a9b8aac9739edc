"""Who is good at what: a table of scores, and a heat map of them by group."""

from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from parimutuel.evaluation.breakdown import Sums
from parimutuel.server.contests.id_names import name_of, read_names
from parimutuel.server.dashboard.asked import read_asked
from parimutuel.server.dashboard.breakdown import Breakdown, Choice
from parimutuel.server.models import Contest
from parimutuel.server.pages.addresses import Addresses, Menu, in_words, series_noun
from parimutuel.server.pages.page import page, show
from parimutuel.server.pages.visiting.heat_map import heat_map
from parimutuel.server.pages.visiting.score_lines import ScoreLine, method_name, score_line
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.refusal import Refusal
from parimutuel.server.scoring import standings
from parimutuel.server.scoring.standings import StandingsData
from parimutuel.server.transfer import downloads

_ROWS_A_PAGE = 70
_RECENT = (12, 4)  # Periods, in rounds.
_MOST_BENCHMARKS = 3  # In the menu. Any entrant can be named in the address.
_ROUNDS_FOR_MONTHS = 8


class Ranked(NamedTuple):
    place: int  # Among the breakdown's methods.
    name: str
    key: int | None  # None for a baseline.
    line: ScoreLine
    has_few: bool  # It answered too few of the questions to be compared fairly.


@page(Need.ANYONE)
def scores_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    contest = scope.contest
    data = standings.read(contest)
    if "truths" not in data:
        return show(request, scope, "visiting/scores", data=data)
    choice = Choice.of(request.GET)
    query = choice.as_query() | {"by": request.GET.get("by")}
    addresses = Addresses(contest, "scores", query)
    periods = _periods(data, choice, Addresses(contest, "scores", query | {"to": None}))
    try:
        breakdown = Breakdown(contest, data, choice)
    except Refusal as refusal:
        if refusal.status != 413:
            raise
        return show(request, scope, "visiting/scores", data=data, menus=[periods], refusal=refusal)

    groupings = _groupings(breakdown, choice)
    by = request.GET.get("by") or next(iter(groupings), None)
    columns = [by] if by else []
    groups = breakdown.by(columns)
    ranked = _ranked(breakdown, groups.sums.total())
    items = Paginator(ranked, _ROWS_A_PAGE).get_page(request.GET.get("page"))
    menus = [
        _series_menu(contest, choice, Addresses(contest, "scores", choice.as_query())),
        periods,
        _scales(breakdown, choice, addresses),
        _references(data, choice, addresses),
    ]
    context: dict[str, object] = {}
    if by and ranked:
        rows = {own.place: own.name for own in items if own.place != breakdown.reference}
        context["heat"] = heat_map(breakdown, by, groups, rows, request.GET.get("columns"))
        choices = [(in_words(own), own if own != groupings[0] else None) for own in groupings]
        context["groupings"] = addresses.menu("By", "by", choices, request.GET.get("by"))
    return show(
        request,
        scope,
        "visiting/scores",
        data=data,
        choice=choice,
        breakdown=breakdown,
        by=by and in_words(by),
        menus=[menu for menu in menus if menu and len(menu.links) > 1],
        items=items,
        n_entrants=sum(own.key is not None for own in ranked),
        kept=parse_qsl(urlsplit(addresses.changed(**{"from": None, "to": None})).query),
        reference=method_name(breakdown, breakdown.reference),
        heaviest=breakdown.heaviest_series(),
        file=Addresses(contest, "scores_file", choice.as_query() | {"by": by}),
        **context,
    )


@page(Need.ANYONE)
def scores_file(request: HttpRequest, scope: Scope) -> HttpResponse:
    return downloads.table_of_scores(scope, request.GET.getlist("by"), Choice.of(request.GET))


def _ranked(breakdown: Breakdown, total: Sums) -> list[Ranked]:
    """The best first, beside the reference; and last, those with few answers."""
    n_questions = total.n_questions[0]
    least = breakdown.contest.least_coverage * n_questions[breakdown.reference]
    keys = dict(enumerate(breakdown.entrants))
    ranked = [
        Ranked(
            place=place,
            name=method_name(breakdown, place, "The"),
            key=keys.get(place),
            line=score_line(breakdown, total, 0, place),
            has_few=n_questions[place] < least,
        )
        for place in np.flatnonzero(n_questions).tolist()
    ]
    return sorted(ranked, key=lambda own: (own.has_few, -own.line.comparison.gain))


def _groupings(breakdown: Breakdown, choice: Choice) -> list[str]:
    """The first is the default. Within one series there are fewer, since each has its own page."""
    contest = breakdown.contest
    n_rounds = len(breakdown.table.rounds)
    horizon = [own for own in breakdown.repeating_columns if own == contest.time_columns.horizon]
    periods = ["round"] if n_rounds > 1 else []
    if choice.series:
        return horizon or periods
    if n_rounds > _ROUNDS_FOR_MONTHS:
        periods.append("month")
    return list(dict.fromkeys([*horizon, *breakdown.repeating_columns, *periods]))


def _series_menu(contest: Contest, choice: Choice, addresses: Addresses) -> Menu | None:
    asked = read_asked(contest)
    if not asked or len(asked.series_ids) < 2:
        return None
    names = read_names(contest)
    named = [(name_of(names, asked.series_columns, ids), ids) for ids in asked.series_ids]
    choices = [("All", []), *sorted(named, key=lambda pair: pair[0].casefold())]
    title = series_noun(asked.series_columns).capitalize()
    return addresses.menu(title, "series", choices, list(choice.series))


def _periods(data: StandingsData, choice: Choice, addresses: Addresses) -> Menu:
    rounds = data["rounds"]
    choices: list[tuple[str, str | None]] = [("All rounds", None)]
    choices += [(f"The latest {n} rounds", rounds[-n]) for n in _RECENT if n < len(rounds)]
    if 1 < len(rounds) <= _RECENT[-1]:
        choices.append(("The latest round", rounds[-1]))
    now = choice.first_round
    if choice.last_round or now not in dict(choices).values():
        now = f"{choice.first_round or rounds[0]} to {choice.last_round or rounds[-1]}"
    return addresses.menu("Period", "from", choices, now)


def _scales(breakdown: Breakdown, choice: Choice, addresses: Addresses) -> Menu | None:
    if not breakdown.table.has_log_scale:
        return None
    choices = [("Natural", None), ("Log", "log")]
    return addresses.menu("Scale", "scale", choices, "log" if choice.in_logs else None)


def _references(data: StandingsData, choice: Choice, addresses: Addresses) -> Menu:
    ranked = [row for row in data["entrants"] if row["rank"]]
    names = [row["name"] for row in ranked if "baseline" in row["name"].lower()]
    names += [row["name"] for row in ranked if row["benchmark"]]
    choices: list[tuple[str, str | None]] = [("The market", None), ("The median", "median")]
    choices += [(name, name) for name in list(dict.fromkeys(names))[:_MOST_BENCHMARKS]]
    return addresses.menu("Beside", "against", choices, choice.as_query()["against"])
