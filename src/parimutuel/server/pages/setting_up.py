"""An organiser's pages for making a contest and changing its settings."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from parimutuel.server import limits
from parimutuel.server.contests import attachments, contest_setup
from parimutuel.server.contests.proposal import Proposal, propose
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.models import Contest, Person
from parimutuel.server.naming import LONGEST_NAME
from parimutuel.server.pages.page import Action, done, file_field, page, pressed, show
from parimutuel.server.people.access import Need, Scope, by_number
from parimutuel.targets.metric import METRICS
from parimutuel.targets.target import KINDS

_ACCESS = {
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


def _lines(label: str, help_text: str, *, required: bool = False) -> forms.CharField:
    widget = forms.Textarea({"rows": 3})
    return forms.CharField(label=label, help_text=help_text, widget=widget, required=required)


def _split_lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


class ExampleForm(Action):
    do = "example"
    button = "Propose the columns"

    file = file_field("Example file", "A sample submission, or a table of ids and truths.")


class SettingsForm(Action):
    do = "settings"
    button = "Save"

    title = forms.CharField(
        max_length=contest_setup.LONGEST_TITLE,
        required=False,
        help_text="Shown in place of the name.",
    )
    description = forms.CharField(
        widget=forms.Textarea({"rows": 8}),
        max_length=limits.DESCRIPTION,
        required=False,
        help_text="What is to be predicted, and any rules of your own. Markdown works.",
    )
    access = forms.ChoiceField(
        label="Who may take part", choices=_ACCESS, initial="private", widget=forms.RadioSelect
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
        )


class NewContest(SettingsForm):
    do = "contest"
    button = "Make the contest"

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
    classes = _lines("Classes", "One a line.")
    labels = _lines("Labels", "One a line. A question may have any number of them.")
    levels = _lines("Quantile levels", "Such as 0.1 0.5 0.9")
    score = forms.ChoiceField(
        choices=_score_choices,
        required=False,
        help_text="Usually log loss for classes, and squared error for a number. "
        "AUC, F1 and the like are for a fixed test set.",
    )
    field_order = ("name", "title", "style", "kind", "id", "classes", "labels", "levels", "score")

    def create(self, person: Person) -> Contest:
        given = self.cleaned_data
        return contest_setup.create(
            person,
            name=given["name"],
            kind=given["kind"],
            id=_split_lines(given["id"]),
            parts=self._parts(),
            settings=self.settings(),
            score=given["score"],
            fixed=given["style"] == "fixed",
        )

    def _parts(self) -> contest_setup.Parts:
        """Only those of the chosen kind: the other kinds' fields may hold leftover text."""
        field = KINDS[self.cleaned_data["kind"]].parts_are
        if not field:
            return {}
        text = self.cleaned_data[field]
        if field == "levels":
            return {field: text.replace(",", " ").split()}
        return {field: _split_lines(text)}


@page(Need.HOST, has_forms=True)
def new_contest(request: HttpRequest, scope: Scope) -> HttpResponse:
    example = ExampleForm(request)
    proposed = {}
    if example.is_valid():
        with example.showing_refusals():
            proposal, _ = read_upload(Upload.of(example.cleaned_data["file"]), [], propose)
            proposed = _as_form_text(proposal)
    form = NewContest(request, initial=proposed)
    if form.is_valid():
        with form.showing_refusals():
            contest = form.create(scope.person)
            then = reverse("manage", args=[contest.name])
            return done(request, "The contest is made.", then=then)
    return show(
        request, scope, "new_contest", example=example, form=form, is_proposed=bool(proposed)
    )


def _as_form_text(proposal: Proposal) -> dict[str, str]:
    """Lists are written with an item on each line."""
    return {
        field: "\n".join(map(str, value)) if isinstance(value, list) else str(value)
        for field, value in proposal.items()
    }


class NewAttachment(Action):
    do = "attach"
    button = "Attach"

    file = file_field("File", "Training data, features or rules. One of the same name is replaced.")


@page(Need.ORGANISER, has_forms=True)
def settings_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    contest = scope.contest
    form = SettingsForm(request, initial=_present_settings(contest))
    attach = NewAttachment(request)
    if form.is_valid():
        with form.showing_refusals():
            contest_setup.change(scope, form.settings())
            return done(request, "Saved.")
    if attach.is_valid():
        with attach.showing_refusals():
            upload = Upload.of(attach.cleaned_data["file"])
            attachments.attach(scope, upload)
            return done(request, f"Attached {upload.name}.")
    attached = attachments.current(contest)
    if pressed(request, "withdraw"):
        attachment = by_number(attached, request.POST.get("file"), "file")
        attachments.withdraw(scope, attachment)
        return done(request, f"Withdrew {attachment.name}.")
    return show(request, scope, "settings", form=form, attach=attach, attachments=attached)


def _present_settings(contest: Contest) -> dict[str, str | int]:
    if contest.has_open_sign_up:
        access = "open"
    elif contest.is_public:
        access = "public"
    else:
        access = "private"
    return {
        "title": contest.title,
        "description": contest.description,
        "access": access,
        "zone": contest.zone_name,
        "daily_quota": contest.daily_quota,
        "models_each": contest.models_each,
    }
