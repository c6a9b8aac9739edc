"""The forms that describe a contest: its terms, its settings and its files."""

from typing import Any

from django import forms
from django.http import HttpRequest

from parimutuel.server import limits
from parimutuel.server.contests import contest_setup
from parimutuel.server.models import Contest
from parimutuel.server.naming import LONGEST_NAME
from parimutuel.server.pages.organising.forms.editing import Editing, Lines, Values
from parimutuel.server.pages.page import Action, file_field, pressed
from parimutuel.targets.metric import METRICS
from parimutuel.targets.target import KINDS

ACCESS = {
    "private": "By invitation: only those invited see it",
    "public": "Public: anyone may look, and entering needs an invitation",
    "open": "Open: anyone may look, sign up and enter",
}


def _kind_choices() -> dict[str, str]:
    return {name: kind.title for name, kind in contest_setup.hosted_kinds().items()}


def _score_choices() -> dict[str, str | dict[str, str]]:
    """In a group for each kind."""
    groups = {
        kind.title: {name: metric.heading for name, metric in METRICS.items() if kind.takes(metric)}
        for kind in contest_setup.hosted_kinds().values()
    }
    return {"": "The usual one", **groups}


def _lines(label: str, help_text: str, *, required: bool = False) -> Lines:
    widget = forms.Textarea({"rows": 3})
    return Lines(label=label, help_text=help_text, widget=widget, required=required)


def _split_lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


class ExampleForm(Action):
    do = "example"
    button = "Propose the columns"

    file = file_field("Example file", "A sample submission, a hubverse file, or ids and truths.")


class _WithSettings(Action):
    title = forms.CharField(
        max_length=contest_setup.LONGEST_TITLE,
        required=False,
        help_text="Shown in place of the name.",
    )
    description = Lines(
        widget=forms.Textarea({"rows": 8}),
        max_length=limits.DESCRIPTION,
        required=False,
        help_text="What is to be predicted, and any rules of your own. Markdown works.",
    )
    access = forms.ChoiceField(
        label="Who may take part", choices=ACCESS, initial="private", widget=forms.RadioSelect
    )
    zone = forms.ChoiceField(
        label="Time zone",
        choices=lambda: [(zone, zone) for zone in contest_setup.zones()],
        initial="UTC",
        help_text="Deadlines are set in it, and quotas start again at its midnight.",
    )
    daily_quota = forms.IntegerField(
        label="Uploads a day",
        required=False,
        min_value=1,
        help_text=f"Unless you say: {contest_setup.ROLLING_QUOTA} to each round, or "
        f"{contest_setup.FIXED_QUOTA} to a fixed test set.",
    )
    models_each = forms.IntegerField(
        label="Models for each person", initial=contest_setup.MODELS_EACH, min_value=1
    )
    least_coverage = forms.FloatField(
        label="Share to answer for a rank",
        initial=contest_setup.LEAST_COVERAGE,
        required=False,
        min_value=0,
        max_value=1,
        help_text="From 0 to 1. An entrant that answers fewer of the questions is listed unranked.",
    )
    units = forms.CharField(
        max_length=contest_setup.LONGEST_UNITS,
        required=False,
        help_text="Of what is forecast, such as “patients a week”. They title its chart's axis.",
    )
    date_column = forms.CharField(
        label="Column of the date",
        required=False,
        help_text="The id column of the date that is forecast. In a contest on numbers over time, "
        "naming it gives the front page a chart of each series with the market's forecast.",
    )
    horizon_column = forms.CharField(
        label="Column of the horizon",
        required=False,
        help_text="The id column that says how far ahead that date is, if not called horizon.",
    )

    def settings(self) -> contest_setup.Settings:
        given = self.cleaned_data
        return contest_setup.Settings(
            title=given["title"],
            description=given["description"],
            zone=given["zone"],
            public=given["access"] != "private",
            open_sign_up=given["access"] == "open",
            daily_quota=given["daily_quota"],
            models_each=given["models_each"],
            least_coverage=given.get("least_coverage"),
            units=given.get("units", ""),
            date_column=given.get("date_column"),
            horizon_column=given.get("horizon_column"),
        )


class _WithTerms(Action):
    name = forms.CharField(
        max_length=LONGEST_NAME, help_text="Part of its address, such as flu-2027."
    )
    style = forms.ChoiceField(
        choices={
            "rolling": "Rolling rounds: new questions each round, and their truth later",
            "fixed": "A fixed test set: one round, with its truth loaded ahead",
        },
        initial="rolling",
        widget=forms.RadioSelect,
    )
    kind = forms.ChoiceField(
        label="What entrants predict",
        choices=_kind_choices,
        initial="classes",
        widget=forms.RadioSelect,
    )
    id = _lines("Id columns", "Those that tell questions apart, one a line.", required=True)
    classes = _lines("Classes", "One a line. If they are ordered, from lowest to highest.")
    labels = _lines("Labels", "One a line. A question may have any number of them.")
    levels = _lines("Quantile levels", "Such as 0.1 0.5 0.9")
    thresholds = _lines("Thresholds", "One a line: numbers, dates, or words from low to high.")
    samples = forms.CharField(
        label="Samples", required=False, help_text="The most that an entrant gives for a question."
    )
    score = forms.ChoiceField(
        choices=_score_choices,
        required=False,
        help_text="Usually log loss for classes, and squared error for a number. "
        "AUC, F1 and the like are for a fixed test set.",
    )

    def terms(self) -> dict[str, Any]:
        """As `contest_setup` takes them."""
        given = self.cleaned_data
        return {
            "name": given["name"],
            "kind": given["kind"],
            "id": _split_lines(given["id"]),
            "parts": self._parts(),
            "score": given["score"],
            "fixed": given["style"] == "fixed",
        }

    def _parts(self) -> contest_setup.Parts:
        """Only those of the chosen kind: the other kinds' fields may hold leftover text."""
        field = KINDS[self.cleaned_data["kind"]].parts_are
        if not field:
            return {}
        text = self.cleaned_data[field]
        if field == "levels":
            return {field: text.replace(",", " ").split()}
        return {field: _split_lines(text)}


class NewContest(_WithTerms, _WithSettings):
    do = "contest"
    button = "Make the contest"

    field_order = (
        "name",
        "title",
        "style",
        "kind",
        "id",
        "classes",
        "labels",
        "levels",
        "thresholds",
        "samples",
        "score",
    )


def as_form_text(values: Values) -> dict[str, str]:
    """Lists are written with an item on each line."""
    return {
        field: "\n".join(map(str, value)) if isinstance(value, list) else str(value)
        for field, value in values.items()
    }


class ChangedTerms(Editing, _WithTerms):
    do = "terms"
    button = "Save"

    truth = forms.ChoiceField(
        label="If the truth that is loaded no longer fits",
        choices={"keep": "Change nothing", "drop": "Drop it: I will upload it again"},
        initial="keep",
        required=False,
        widget=forms.RadioSelect,
    )

    def __init__(self, request: HttpRequest, contest: Contest) -> None:
        super().__init__(request, contest)
        if not (contest.rounds.exclude(truths=None).exists() or contest.observations.exists()):
            del self.fields["truth"]
        # A score that takes a number, such as pinball@0.9, can be set only by script.
        if not self.fields["score"].valid_value(contest.score):
            self.fields["score"].choices = _score_choices() | {contest.score: contest.score_title}

    def stored(self, contest: Contest) -> Values:
        values = {
            "name": contest.name,
            "style": "fixed" if contest.is_fixed else "rolling",
            "kind": contest.kind_name,
            "id": contest.id_columns,
            # So that the usual score of another kind is taken along with that kind.
            "score": ""
            if contest.score == contest_setup.usual_score(contest.target)
            else contest.score,
        }
        if contest.target.parts_are:
            values[contest.target.parts_are] = contest.parts
        return as_form_text(values)


class ChangedSettings(Editing, _WithSettings):
    """It shares a `<form>` with the files, so that no button there discards what was typed."""

    do = "settings"
    button = "Save"

    def __init__(self, request: HttpRequest, contest: Contest) -> None:
        super().__init__(request, contest)
        if contest.is_fixed or contest.terms_in_hub:  # A hub's come from its config.
            del self.fields["date_column"], self.fields["horizon_column"]
        if "units" in self.fields:
            self.fields["units"].widget.attrs["placeholder"] = contest.units_in_hub

    def is_sent(self, request: HttpRequest) -> bool:
        return pressed(request, self.do) or "seen" in request.POST

    def stored(self, contest: Contest) -> Values:
        if contest.has_open_sign_up:
            access = "open"
        elif contest.is_public:
            access = "public"
        else:
            access = "private"
        values = {
            "title": contest.title,
            "description": contest.description,
            "access": access,
            "zone": contest.zone_name,
            "daily_quota": contest.daily_quota,
            "models_each": contest.models_each,
            "least_coverage": contest.least_coverage,
            "units": contest.given_units,
            "date_column": contest.date_column,
            "horizon_column": contest.horizon_column,
        }
        return {name: value for name, value in values.items() if name in self.fields}


class ChangedHubSettings(ChangedSettings):
    """It is given any one of the hub's contests."""

    # Each contest has its own.
    least_coverage = None
    units = None

    def stored(self, contest: Contest) -> Values:
        values = dict(super().stored(contest))
        return values | {"title": contest.hub.title, "description": contest.hub.description}


class NewAttachment(Action):
    do = "attach"
    button = "Attach"
    use_required_attribute = False  # Or else a browser would not save the settings without a file.

    file = file_field("File", "Training data, features or rules. One of the same name is replaced.")

    def is_sent(self, request: HttpRequest) -> bool:
        return "file" in request.FILES or "attach" in request.POST
