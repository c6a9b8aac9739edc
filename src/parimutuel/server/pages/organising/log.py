"""The log of a contest, or of all a hub's contests together."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from parimutuel.server.models import Contest, LogEntry
from parimutuel.server.pages.page import page, show
from parimutuel.server.people.access import Need, Scope

_ENTRIES_A_PAGE = 100  # For each contest.

Line = tuple[LogEntry, list[str]]  # With its contests' titles, unless it is in them all.


@page(Need.ORGANISER)
def log_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    contests = scope.contests
    stored = LogEntry.objects.filter(contest__in=contests).select_related("actor")
    entries = Paginator(stored, _ENTRIES_A_PAGE * len(contests)).get_page(request.GET.get("page"))
    return show(request, scope, "organising/log", entries=entries, lines=_lines(entries, contests))


def _lines(entries: Iterable[LogEntry], contests: list[Contest]) -> list[Line]:
    """What is done to a whole hub is logged in each of its contests, and is shown once."""
    titles = {contest.pk: contest.title_in_hub for contest in contests}
    lines = []
    for _, alike in groupby(entries, lambda entry: (entry.actor_id, entry.text)):
        by_contest = defaultdict(list)
        for entry in alike:
            by_contest[entry.contest_id].append(entry)
        where = [titles[key] for key in sorted(by_contest)] if len(by_contest) < len(titles) else []
        # A contest has several if the same thing was done more than once.
        lines += [(entry, where) for entry in max(by_contest.values(), key=len)]
    return lines
