"""The form by which an organiser uploads a time series, for a contest or a whole hub."""

from collections.abc import Callable

from django import forms
from django.http import HttpRequest, HttpResponse

from parimutuel.server.contests.truth.observation_uploads import Recorded
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.pages.page import Action, done, file_field
from parimutuel.server.people.access import Scope


class NewObservations(Action):
    do = "observations"
    button = "Upload the series"

    file = file_field("Time series", "A row for each series and date, as its source publishes it.")
    status = forms.ChoiceField(
        label="These values are",
        choices={
            "final": "Final",
            "provisional": "Provisional: scored, but likely to be revised",
            "confirmed": "Confirmed: right, however far they are from the entrants",
        },
        initial="final",
        widget=forms.RadioSelect,
    )

    def act(
        self, request: HttpRequest, scope: Scope, record: Callable[[Scope, Upload, str], Recorded]
    ) -> HttpResponse | None:
        """None unless the form was sent, and taken."""
        if self.is_valid():
            with self.showing_refusals():
                given = self.cleaned_data
                recorded = record(scope, Upload.of(given["file"]), given["status"])
                return done(request, recorded.changed, recorded.notes)
        return None
