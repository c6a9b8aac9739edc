"""The forms by which an organiser uploads truth: for one round, or as a time series."""

from django import forms
from django.http import HttpRequest, HttpResponse

from parimutuel.server.contests.truth import observation_uploads, truth_uploads
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.pages.page import Action, done, file_field
from parimutuel.server.people.access import Scope


def _status_field(label: str, **other_choices: str) -> forms.ChoiceField:
    choices = {"final": "Final", "provisional": "Provisional: scored, but likely to be revised"}
    return forms.ChoiceField(
        label=label, choices=choices | other_choices, initial="final", widget=forms.RadioSelect
    )


class NewTruth(Action):
    do = "truth"
    button = "Upload truth"

    file = file_field("Truth", "The ids, and a column named truth (for labels, a column for each).")
    status = _status_field("These rows are", void="Void: not scored (the ids are enough)")
    split = forms.BooleanField(
        label=f"Make {truth_uploads.PUBLIC_SHARE:.0%} of these rows public, at random",
        help_text="For a file with no usage column. Entrants are scored on them as they upload.",
        required=False,
    )


class NewObservations(Action):
    """For a contest or a whole hub."""

    do = "observations"
    button = "Upload the series"

    file = file_field("Time series", "A row for each series and date, as its source publishes it.")
    status = _status_field(
        "These values are", confirmed="Confirmed: right, however far they are from the entrants"
    )

    def act(self, request: HttpRequest, scope: Scope) -> HttpResponse | None:
        """None unless the form was sent, and taken."""
        if self.is_valid():
            with self.showing_refusals():
                upload = Upload.of(self.cleaned_data["file"])
                status = self.cleaned_data["status"]
                if scope.hub:
                    recorded = observation_uploads.record_for_hub(scope, upload, status)
                else:
                    recorded = observation_uploads.record_for_contest(scope, upload, status)
                return done(request, recorded.changed, recorded.notes)
        return None
