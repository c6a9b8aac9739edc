"""An organiser's pages for making a contest and changing its settings."""

from typing import Any

from django import forms
from django.urls import reverse

from parimutuel.server import limits
from parimutuel.server.contests import contest_setup
from parimutuel.server.contests.proposal import propose
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.kinds import KINDS
from parimutuel.server.pages.page import Action, done, file_field, page, pressed, show
from parimutuel.server.people.access import Need, Scope, by_number

_ACCESS = {
    "private": "By invitation: only those invited see it",
    "public": "Public: anyone may look, and entering needs an invitation",
    "open": "Open: anyone may look, sign up and enter",
}


def _lines(label: str, help_text: str, *, required: bool = False) -> Any:
    widget = forms.Textarea({"rows": 3})
    return forms.CharField(label=label, help_text=help_text, widget=widget, required=required)


class Example(Action):
    do, button = "example", "Propose the columns"
    file = file_field("Example file", "A sample submission, or a table of ids and truths.")


class Settings(Action):
    do, button = "settings", "Save"
    title = forms.CharField(max_length=120, required=False, help_text="Shown in place of the name.")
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
        choices=lambda: [(it, it) for it in contest_setup.zones()],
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

    def settings(self) -> dict[str, Any]:
        given = {name: self.cleaned_data[name] for name in Settings.base_fields}
        access = given.pop("access")
        return given | {"public": access != "private", "open_sign_up": access == "open"}


class NewContest(Settings):
    do, button = "contest", "Make the contest"
    name = forms.CharField(max_length=64, help_text="Part of its address, such as flu-2027.")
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
        choices={name: kind.title for name, kind in KINDS.items()},
        initial="classes",
        widget=forms.RadioSelect,
    )
    id = _lines("Id columns", "Those that tell questions apart, one a line.", required=True)
    classes = _lines("Classes", "One a line.")
    labels = _lines("Labels", "One a line. A question may have any number of them.")
    levels = _lines("Quantile levels", "Such as 0.1 0.5 0.9")
    score = forms.ChoiceField(
        choices={"": "The usual one"}
        | {name: title for kind in KINDS.values() for name, title in kind.scores.items()},
        required=False,
        help_text="Usually log loss for classes, and squared error for a number.",
    )
    field_order = ("name", "title", "style", "kind", "id", "classes", "labels", "levels", "score")

    def target(self) -> dict[str, Any]:
        given = self.cleaned_data
        lists = {
            name: list(filter(str.strip, given[name].splitlines()))
            for name in ("id", "classes", "labels")
        }
        lists["levels"] = given["levels"].replace(",", " ").split()
        parts = {name: lists[name] for name in [KINDS[given["kind"]].parts_are] if name}
        chosen = {name: given[name] for name in ("name", "kind", "score")}
        return chosen | {"id": lists["id"], "parts": parts, "fixed": given["style"] == "fixed"}


@page(Need.HOST, has_forms=True)
def new_contest(request: Any, scope: Scope) -> Any:
    example, proposed = Example(request), {}
    if example.is_valid():
        with example.showing_refusals():
            found, _ = read_upload(Upload.of(example.cleaned_data["file"]), [], propose)
            proposed = {
                k: it if k == "kind" else "\n".join(map(str, it)) for k, it in found.items()
            }
    form = NewContest(request, initial=proposed)
    if form.is_valid():
        with form.showing_refusals():
            contest = contest_setup.create(scope.person, **form.target(), **form.settings())
            return done(
                request, "The contest is made.", then=reverse("manage", args=[contest.name])
            )
    return show(
        request, scope, "new_contest", example=example, form=form, is_proposed=bool(proposed)
    )


class NewAttachment(Action):
    do, button = "attach", "Attach"
    file = file_field("File", "Training data, features or rules. One of the same name is replaced.")


@page(Need.ORGANISER, has_forms=True)
def settings_page(request: Any, scope: Scope) -> Any:
    contest, attach = scope.contest, NewAttachment(request)
    now = {
        it: getattr(contest, it) for it in ("title", "description", "daily_quota", "models_each")
    }
    access = "open" if contest.has_open_sign_up else "public" if contest.is_public else "private"
    form = Settings(request, initial=now | {"zone": contest.zone_name, "access": access})
    if form.is_valid():
        with form.showing_refusals():
            contest_setup.change(scope, **form.settings())
            return done(request, "Saved.")
    if attach.is_valid():
        with attach.showing_refusals():
            contest_setup.attach(scope, upload := Upload.of(attach.cleaned_data["file"]))
            return done(request, f"Attached {upload.name}.")
    attachments = contest_setup.attachments(contest)
    if pressed(request, "withdraw"):
        contest_setup.withdraw(
            scope, attachment := by_number(attachments, request.POST.get("file"), "file")
        )
        return done(request, f"Withdrew {attachment.name}.")
    return show(request, scope, "settings", form=form, attach=attach, attachments=attachments)
