"""The forms by which an organiser makes rounds and puts them right."""

from datetime import datetime
from typing import Any

import pyarrow as pa
from django import forms
from django.http import HttpRequest
from django.utils import timezone

from parimutuel.core.checks import plural
from parimutuel.server.contests import rounds
from parimutuel.server.contests.schedule import Repeats
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import Contest, Round, read_ids
from parimutuel.server.naming import LONGEST_NAME
from parimutuel.server.pages.organising.forms.previews import Previewed
from parimutuel.server.pages.page import Action, file_field
from parimutuel.tables.write import parquet_bytes


def _time_field(**options: object) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")
    return forms.DateTimeField(widget=widget, **options)


class _WithDeadline(Action):
    closes = _time_field(label="Deadline")

    def __init__(self, request: HttpRequest, **options: Any) -> None:
        super().__init__(request, **options)
        zone = timezone.get_current_timezone_name()
        self.fields["closes"].help_text = f"In the contest's zone, {zone}."


class _WithQuestions(Previewed):
    """Only the file's ids are held."""

    file = file_field("Questions", "A table with the id columns, and a row for each question.")
    date_order = forms.ChoiceField(
        label="The dates have",
        choices={
            "dmy": "The day first, as in 31/01/2030",
            "mdy": "The month first, as in 01/31/2030",
        },
        required=False,
        widget=forms.RadioSelect,
    )

    def __init__(self, request: HttpRequest, *, contest: Contest, **options: Any) -> None:
        super().__init__(request, purpose=f"questions {contest.pk} {contest.id_columns}", **options)
        self.notes: list[str] = []
        self._contest = contest

    def visible_fields(self) -> list[forms.BoundField]:
        """The order of day and month is asked for only if the dates leave it open."""
        is_asked = self.data.get("date_order") or "date_order" in self.errors
        fields = super().visible_fields()
        return [field for field in fields if field.name != "date_order" or is_asked]

    def read_questions(self) -> pa.Table:
        held = self.held_sha256("file")
        if held and not self.cleaned_data["file"]:
            return read_ids(held)
        upload = Upload.of(self.cleaned_data["file"])
        questions, self.notes = rounds.read_question_upload(self._contest, upload)
        self.hold("file", parquet_bytes(questions), upload.name)
        return questions


class _ForSeason(Action):
    rest = forms.ChoiceField(label="Apply it to", required=False, widget=forms.RadioSelect)

    def __init__(self, request: HttpRequest, *, later: list[Round], **options: Any) -> None:
        super().__init__(request, **options)
        if not later:
            del self.fields["rest"]
            return
        others = f"{plural(len(later), 'more round')}, up to {later[-1].name}"
        self.fields["rest"].choices = {
            "no": "This round alone",
            "yes": f"The rest of the season: this and {others}",
        }
        self.fields["rest"].initial = "no"

    @property
    def is_for_rest(self) -> bool:
        return self.cleaned_data.get("rest") == "yes"


class NewRound(_WithDeadline, _WithQuestions):
    do = "open"
    button = "Open the round"

    name = forms.CharField(max_length=LONGEST_NAME, help_text="Such as week-1, or a date.")
    opens = _time_field(required=False, help_text="Leave it empty to open at once.")
    repeat = forms.IntegerField(
        label="Number of rounds",
        initial=1,
        required=False,
        help_text="Dates in the name and the ids move on. You see a season before it is made.",
    )
    every_days = forms.IntegerField(label="Days between rounds", initial=7, required=False)
    field_order = ("name", "closes", "file", "date_order")

    def __init__(self, request: HttpRequest, contest: Contest) -> None:
        super().__init__(request, contest=contest)
        if contest.is_fixed:  # It has only one round.
            del self.fields["repeat"]
            del self.fields["every_days"]

    @property
    def repeats(self) -> Repeats:
        """A field that was left empty takes its default."""
        given = {
            "opens": self.cleaned_data["opens"],
            "n_rounds": self.cleaned_data.get("repeat"),
            "every_days": self.cleaned_data.get("every_days"),
            "date_order": self.cleaned_data["date_order"],
        }
        return Repeats(**{name: value for name, value in given.items() if value is not None})


class NewTimes(_WithDeadline, _ForSeason):
    do = "extend"
    button = "Move the deadline"

    opens = _time_field(required=False, help_text="Leave it empty to keep the opening as it is.")
    field_order = ("closes", "opens")

    def __init__(self, request: HttpRequest, round: Round, later: list[Round]) -> None:
        super().__init__(request, later=later, initial={"closes": round.closes})
        if round.state != "scheduled":
            del self.fields["opens"]
        if later:
            help_text = "Later rounds take the same time of day, as many days apart as planned."
            self.fields["rest"].help_text = help_text

    @property
    def opening(self) -> datetime | None:
        return self.cleaned_data.get("opens")


class NewQuestions(_WithQuestions, _ForSeason):
    do = "questions"
    button = "Preview the change"

    file = file_field("New questions", "All the round's questions, and not only those to mend.")
    field_order = ("file", "date_order")

    def __init__(self, request: HttpRequest, contest: Contest, later: list[Round]) -> None:
        super().__init__(request, contest=contest, later=later)
        if later:
            self.fields["rest"].help_text = "In later rounds, the dates in the ids move on."


class Cancellation(_ForSeason):
    do = "cancel"
    button = "Cancel the round"
