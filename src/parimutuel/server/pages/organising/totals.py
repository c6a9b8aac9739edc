"""An organiser's page for the totals, in a contest or in a whole hub."""

from django.http import HttpRequest, HttpResponse

from parimutuel.server.contests import total_changes, totals
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import Contest, DamagedError
from parimutuel.server.pages.page import Action, done, file_field, page, pressed, show
from parimutuel.server.people.access import Need, Scope


class NewTotals(Action):
    do = "set"
    button = "Set the totals"

    file = file_field("Table", "The columns total and part, with a row for each part, as in US,06.")


@page(Need.ORGANISER, has_forms=True)
def totals_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    form = NewTotals(request)
    if form.is_valid():
        with form.showing_refusals():
            upload = Upload.of(form.cleaned_data["file"])
            _, notes = total_changes.set_from(scope.contests, scope.person, upload)
            return done(request, "The totals are set.", notes)
    if pressed(request, "remove"):
        total_changes.remove(scope.contests, scope.person)
        return done(request, "The totals are removed.")
    return show(
        request,
        scope,
        "organising/totals",
        form=form,
        can_have=any(map(total_changes.can_have, scope.contests)),
        in_force=[(contest, _describe(contest)) for contest in scope.contests if contest.totals_id],
    )


def _describe(contest: Contest) -> str:
    """A damaged table must not keep the organiser from the page that replaces it."""
    try:
        return totals.describe(totals.stored_in(contest.totals_id))
    except DamagedError:
        return "A damaged table, which must be uploaded again"
