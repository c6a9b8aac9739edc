"""The list of contests, and a contest's standings and rules."""

from django.db.models import Count
from django.http import HttpRequest, HttpResponse

from parimutuel.server import limits
from parimutuel.server.api import health
from parimutuel.server.contests import attachments
from parimutuel.server.pages.errors import wait_for_demo
from parimutuel.server.pages.page import page, show
from parimutuel.server.pages.visiting import charts
from parimutuel.server.pages.visiting.rounds import open_rounds
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.scoring import standings


@page(Need.ANYONE)
def home(request: HttpRequest, scope: Scope) -> HttpResponse:
    visible = scope.caller.contests().select_related("hub").annotate(n_entrants=Count("entrants"))
    # Any one of a hub's contests stands for it.
    contests = list({contest.whole: contest for contest in visible}.values())
    if not contests and health.filling_demo.is_set():
        return wait_for_demo(request)
    for contest in contests:
        contest.next_round = open_rounds(*contest.group).first()
    return show(request, scope, "visiting/home", contests=contests)


@page(Need.ANYONE)
def standings_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    data = standings.read(scope.contest)
    return show(request, scope, "visiting/standings", data=data, chart=charts.wealth(data))


@page(Need.ANYONE)
def about(request: HttpRequest, scope: Scope) -> HttpResponse:
    return show(
        request,
        scope,
        "visiting/about",
        attachments=attachments.current(scope.contest),
        most_mb=limits.UPLOAD_BYTES // 10**6,
    )
