"""The forms by which an organiser sets a round's truth."""

from django import forms
from django.http import HttpRequest, HttpResponse

from parimutuel.server.contests import truth_uploads, truths
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.pages.page import Action, done, file_field, pressed
from parimutuel.server.people.access import Scope


class NewTruth(Action):
    do = "truth"
    button = "Upload truth"

    file = file_field(
        "Truth", "The ids, and a column named truth or one a label. Only the rows listed change."
    )
    status = forms.ChoiceField(
        label="These rows are",
        choices={
            "final": "Final",
            "provisional": "Provisional: scored, but likely to be revised",
            "void": "Void: not scored (the ids are enough)",
        },
        initial="final",
        widget=forms.RadioSelect,
    )


def act(request: HttpRequest, scope: Scope, form: NewTruth) -> HttpResponse | None:
    """None unless one of the truth's forms was sent, and taken."""
    if form.is_valid():
        with form.showing_refusals():
            upload = Upload.of(form.cleaned_data["file"])
            _, notes = truth_uploads.record(scope, upload, form.cleaned_data["status"])
            return done(request, "The truth is recorded.", notes)
    if pressed(request, "void"):
        truths.void_all(scope)
        return done(request, "Every question is void. Uploading its truth again restores it.")
    return None


def card(scope: Scope, form: NewTruth) -> dict[str, object]:
    """What `parts/truth.html` shows."""
    return {"truth_form": form, "versions": scope.round.truths.defer("first_values").reverse()}
