"""What a contest's and a hub's pages for managing a round have in common."""

from django.http import HttpRequest, HttpResponse

from parimutuel.core.checks import plural
from parimutuel.server.contests import round_changes, rounds
from parimutuel.server.models import Round
from parimutuel.server.pages.organising.forms.rounds import Cancellation, NewTimes
from parimutuel.server.pages.page import done, path_of, pressed
from parimutuel.server.people.access import Scope


class TimesCard:
    """The forms of `parts/round_times.html`, which move, close and cancel the scope's round."""

    def __init__(self, request: HttpRequest, scope: Scope) -> None:
        self._request = request
        self._scope = scope
        self.later = round_changes.later_in_season(scope.round)
        self._times = NewTimes(request, scope.round, self.later)
        self._cancellation = Cancellation(request, later=self.later)

    def act(self) -> HttpResponse | None:
        """None unless one of them was sent and taken."""
        if self._times.is_valid():
            with self._times.showing_refusals():
                return self._move()
        if self._cancellation.is_valid():
            with self._cancellation.showing_refusals():
                return self._cancel()
        if pressed(self._request, "close"):
            rounds.close(self._scope)
            return done(self._request, f"{self._scope.round.name} is closed.")
        return None

    def context(self) -> dict[str, object]:
        return {
            "times": self._times,
            "cancellation": self._cancellation,
            "may_cancel": not round_changes.obstacle_to_cancelling(self._scope.round),
            "later": self.later,
        }

    def _move(self) -> HttpResponse:
        form = self._times
        closes = form.cleaned_data["closes"]
        moved = round_changes.reschedule(self._scope, closes, form.opening, rest=form.is_for_rest)
        if not moved:
            return done(self._request, "Nothing was moved: those are the present times.")
        return done(self._request, f"Moved {named(moved)}.")

    def _cancel(self) -> HttpResponse:
        cancelled = round_changes.cancel(self._scope, rest=self._cancellation.is_for_rest)
        then = path_of(self._scope.place, "manage")
        return done(self._request, f"Cancelled {named(cancelled)}.", then=then)


def who_submitted(scope: Scope, parts: list[Round]) -> dict[str, object]:
    """The context of `parts/submitted.html`: each model's last upload to any of these rounds."""
    uploads = [upload for round in parts for upload in scope.receipts(round)]
    uploads.sort(key=lambda upload: upload.arrived)
    latest = {upload.entrant.identity: upload for upload in uploads}
    eligible = scope.contest.entrants.filter(is_disqualified=False).defer("record")
    absent = [entrant for entrant in eligible if entrant.identity not in latest]
    absent.sort(key=lambda entrant: entrant.name.casefold())
    return {"latest": latest.values(), "absent": absent}


def named(changed: list[Round]) -> str:
    if len(changed) == 1:
        return changed[0].name
    return f"{plural(len(changed), 'round')}, from {changed[0].name} to {changed[-1].name}"
