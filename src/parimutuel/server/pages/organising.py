"""An organiser's pages for running a contest: rounds, truth, people and the log."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.db.models import Count
from django.urls import reverse
from django.utils import timezone

from parimutuel.server.contests import rounds, truth_uploads, truths
from parimutuel.server.contests.schedule import Repeats
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.pages.page import Action, done, file_field, in_full, page, pressed, show
from parimutuel.server.pages.visiting import with_truths
from parimutuel.server.people import credentials, membership
from parimutuel.server.people.access import Need, Scope, by_number
from parimutuel.server.scoring import standings


def _time_field(**options: Any) -> Any:
    widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")
    return forms.DateTimeField(widget=widget, **options)


class _WithDeadline(Action):
    closes = _time_field(label="Deadline")

    def __init__(self, request: Any, **options: Any) -> None:
        super().__init__(request, **options)
        self.fields[
            "closes"
        ].help_text = f"In the contest's zone, {timezone.get_current_timezone_name()}."

    def clean_closes(self) -> Any:
        if (closes := self.cleaned_data["closes"]) <= timezone.now():
            raise forms.ValidationError("That time has passed.")
        return closes


class NewRound(_WithDeadline):
    do, button = "open", "Open the round"
    name = forms.CharField(max_length=64, help_text="Such as week-1, or a date.")
    file = file_field("Questions", "A table with the id columns, and a row for each question.")
    opens = _time_field(required=False, help_text="Leave it empty to open at once.")
    repeat = forms.IntegerField(
        label="Number of rounds",
        initial=1,
        required=False,
        help_text="In the later ones, dates such as 2030-01-31 in the name and the ids move on.",
    )
    every_days = forms.IntegerField(label="Days between rounds", initial=7, required=False)
    field_order = ("name", "closes", "file")

    @property
    def repeats(self) -> Repeats:
        given = (self.cleaned_data[it] for it in ("opens", "repeat", "every_days"))
        pairs = zip(Repeats._fields, given, strict=True)
        return Repeats(**{name: it for name, it in pairs if it is not None})


class Extension(_WithDeadline):
    do, button = "extend", "Extend"


class NewTruth(Action):
    do, button = "truth", "Upload truth"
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


@page(Need.ORGANISER, has_forms=True)
def overview(request: Any, scope: Scope) -> Any:
    contest, form = scope.contest, NewRound(request)
    if form.is_valid():
        with form.showing_refusals():
            name, closes, file = (form.cleaned_data[it] for it in form.field_order)
            round, notes = rounds.open_rounds(scope, name, closes, Upload.of(file), form.repeats)
            then = reverse("manage_round", args=[contest.name, round.name])
            return done(request, f"{round.name} is {round.state}.", notes, then=then)
    if contest.is_fixed:
        form.fields["repeat"].widget = form.fields["every_days"].widget = forms.HiddenInput()
    found = with_truths(scope)
    counts = dict(
        contest.rounds.values_list("pk").annotate(Count("submissions__entrant", distinct=True))
    )
    for round in found:
        round.n_entrants = counts.get(round.pk, 0)
    return show(
        request, scope, "manage", form=form, rounds=found, has_entrants=contest.entrants.exists()
    )


@page(Need.ORGANISER, has_forms=True)
def round_page(request: Any, scope: Scope) -> Any:
    round, form = scope.round, NewTruth(request)
    extension = Extension(request, initial={"closes": round.closes})
    if extension.is_valid():
        with extension.showing_refusals():
            rounds.extend(scope, extension.cleaned_data["closes"])
            return done(request, "The deadline is extended.")
    if form.is_valid():
        with form.showing_refusals():
            upload = Upload.of(form.cleaned_data["file"])
            _, notes = truth_uploads.record(scope, upload, form.cleaned_data["status"])
            return done(request, "The truth is recorded.", notes)
    if pressed(request, "close"):
        rounds.close(scope)
        return done(request, f"{round.name} is closed.")
    if pressed(request, "cancel"):
        rounds.cancel(scope)
        then = reverse("manage", args=[scope.contest.name])
        return done(request, f"{round.name} is cancelled.", then=then)
    if pressed(request, "void"):
        truths.void_all(scope)
        return done(request, "Every question is void. Uploading its truth again restores it.")
    latest = {it.entrant_id: it for it in scope.receipts(round)}
    return show(
        request,
        scope,
        "manage_round",
        extension=extension,
        form=form,
        versions=round.truths.defer("first_values").reverse(),
        latest=latest.values(),
        absent=scope.contest.entrants.filter(is_disqualified=False).exclude(
            submissions__round=round
        ),
    )


class NewEntrant(Action):
    do, button = "enrol", "Add the entrant"
    name = forms.CharField(max_length=64, help_text="It gets a token, and needs no account.")


@page(Need.ORGANISER, has_forms=True)
def people_page(request: Any, scope: Scope) -> Any:
    contest, form, made = scope.contest, NewEntrant(request), {}
    if form.is_valid():
        with form.showing_refusals():
            entrant, token = membership.enrol(scope, form.cleaned_data["name"])
            made = {"secret": token, "secret_is": f"The token for {entrant.name}"}
    for button, role in {"invite": "entrants", "invite_organiser": "one organiser"}.items():
        if pressed(request, button):
            path = membership.invite(scope, to_organise=button != "invite")
            made = {"secret": in_full(request, path), "secret_is": f"The link for {role}"}
    invitations = credentials.live(contest.invitations)
    if pressed(request, "revoke"):
        membership.revoke_invitation(
            scope, by_number(invitations, request.POST.get("link"), "link")
        )
        return done(request, "The link is revoked.")
    entrants = contest.entrants.select_related("owner").defer("record").in_bulk()
    copies = [[entrants[key] for key in pair] for pair in standings.read(contest).get("copies", [])]
    return show(
        request,
        scope,
        "people",
        form=form,
        invitations=invitations,
        entrants=sorted(entrants.values(), key=lambda it: it.name.casefold()),
        copies=copies,
        **made,
    )


class Ruling(Action):
    do, button = "ruling", ""
    reason = forms.CharField(max_length=500, required=False, help_text="Goes in the log.")


@page(Need.ORGANISER, has_forms=True)
def entrant_page(request: Any, scope: Scope) -> Any:
    entrant, form, made = scope.entrant, Ruling(request), {}
    if form.is_valid():
        with form.showing_refusals():
            is_out = "reinstate" not in request.POST
            membership.set_disqualified(scope, entrant, is_out, form.cleaned_data["reason"])
            return done(request, f"{entrant.name} is {'disqualified' if is_out else 'reinstated'}.")
    if pressed(request, "reset"):
        path, sets_password = membership.reset_access(scope, entrant)
        does = (
            f"sets a new password for {entrant.owner}" if sets_password else "hands the model over"
        )
        made = {"secret": in_full(request, path), "secret_is": f"The link that {does}"}
    return show(request, scope, "manage_entrant", entrant=entrant, form=form, **made)


@page(Need.ORGANISER)
def log(request: Any, scope: Scope) -> Any:
    entries = Paginator(scope.contest.entries.select_related("actor"), 100)
    return show(request, scope, "log", entries=entries.get_page(request.GET.get("page")))
