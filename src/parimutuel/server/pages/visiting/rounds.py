"""A contest's rounds, and each round's questions."""

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from parimutuel.server.dashboard.asked import read_asked
from parimutuel.server.dashboard.published import entrants_of
from parimutuel.server.dashboard.question_rows import question_rows, search, visible_truth
from parimutuel.server.models import Contest, Round, Truth
from parimutuel.server.pages.addresses import Addresses
from parimutuel.server.pages.page import page, show
from parimutuel.server.people import membership
from parimutuel.server.people.access import Need, Scope

QUESTIONS_A_PAGE = 100


@page(Need.ANYONE)
def rounds(request: HttpRequest, scope: Scope) -> HttpResponse:
    return show(request, scope, "visiting/rounds", rounds=with_truths(scope))


@page(Need.ANYONE)
def round_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    round = scope.round
    context: dict[str, object] = {}
    if scope.may_read_questions(round):
        wanted = request.GET.get("with")
        entrant = next((own for own in entrants_of(round) if own.name == wanted), None)
        found = search(round, request.GET.get("search", ""))
        items = Paginator(found, QUESTIONS_A_PAGE).get_page(request.GET.get("page"))
        rows = question_rows(scope, round, items.object_list, entrant)
        context = {"items": items, "rows": rows, "entrant": entrant}
    if round.published and read_asked(scope.contest):
        context["every_series"] = Addresses(scope.contest, "every_series", {"round": round.name})
    return show(
        request,
        scope,
        "visiting/round",
        has_truth=visible_truth(scope, round) is not None,
        counted=scope.counted(round),
        may_enter=membership.may_enter(scope),
        **context,
    )


def open_rounds(*contests: Contest) -> QuerySet[Round]:
    now = timezone.now()
    still_open = Round.objects.filter(is_frozen=False, opens__lte=now, closes__gt=now)
    return still_open.filter(contest__in=contests)


def with_truths(scope: Scope) -> list[Round]:
    """The rounds, newest first, each with the `counts` of its truth where the caller may know."""
    versions = Truth.objects.filter(round__contest=scope.contest)
    latest_counts = dict(versions.values_list("round", "counts"))  # They come oldest first.
    newest_first = list(scope.contest.rounds.reverse())
    for round in newest_first:
        round.counts = latest_counts.get(round.pk) if scope.may_read_truth(round) else None
    return newest_first
