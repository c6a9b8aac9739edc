"""An organiser's pages for running a contest: rounds, truth, people and the log."""

from datetime import datetime
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone

from parimutuel.server.contests import rounds
from parimutuel.server.contests.schedule import Repeats
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.naming import LONGEST_NAME
from parimutuel.server.pages import truth_forms
from parimutuel.server.pages.page import Action, done, file_field, in_full, page, pressed, show
from parimutuel.server.pages.visiting import with_truths
from parimutuel.server.people import credentials, membership
from parimutuel.server.people.access import Need, Scope, by_number
from parimutuel.server.scoring import standings

_LOG_ENTRIES_A_PAGE = 100


def _time_field(**options: object) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")
    return forms.DateTimeField(widget=widget, **options)


class _WithDeadline(Action):
    closes = _time_field(label="Deadline")

    def __init__(self, request: HttpRequest, **options: Any) -> None:
        super().__init__(request, **options)
        zone = timezone.get_current_timezone_name()
        self.fields["closes"].help_text = f"In the contest's zone, {zone}."

    def clean_closes(self) -> datetime:
        closes = self.cleaned_data["closes"]
        if closes <= timezone.now():
            raise forms.ValidationError("That time has passed.")
        return closes


class NewRound(_WithDeadline):
    do = "open"
    button = "Open the round"

    name = forms.CharField(max_length=LONGEST_NAME, help_text="Such as week-1, or a date.")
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
        """A field that was left empty takes its default."""
        given = {
            "opens": self.cleaned_data["opens"],
            "n_rounds": self.cleaned_data["repeat"],
            "every_days": self.cleaned_data["every_days"],
        }
        return Repeats(**{name: value for name, value in given.items() if value is not None})


class Extension(_WithDeadline):
    do = "extend"
    button = "Extend"


@page(Need.ORGANISER, has_forms=True)
def overview(request: HttpRequest, scope: Scope) -> HttpResponse:
    contest = scope.contest
    form = NewRound(request)
    if form.is_valid():
        with form.showing_refusals():
            name = form.cleaned_data["name"]
            closes = form.cleaned_data["closes"]
            upload = Upload.of(form.cleaned_data["file"])
            round, notes = rounds.open_rounds(scope, name, closes, upload, form.repeats)
            then = reverse("manage_round", args=[contest.name, round.name])
            return done(request, f"{round.name} is {round.state}.", notes, then=then)
    if contest.is_fixed:  # It has only one round.
        form.fields["repeat"].widget = forms.HiddenInput()
        form.fields["every_days"].widget = forms.HiddenInput()
    listed = with_truths(scope)
    n_entrants = Count("submissions__entrant", distinct=True)
    entrants_by_round = dict(contest.rounds.values_list("pk").annotate(n_entrants))
    for round in listed:
        round.n_entrants = entrants_by_round.get(round.pk, 0)
    return show(
        request, scope, "manage", form=form, rounds=listed, has_entrants=contest.entrants.exists()
    )


@page(Need.ORGANISER, has_forms=True)
def round_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    round = scope.round
    truth_form = truth_forms.NewTruth(request)
    extension = Extension(request, initial={"closes": round.closes})
    if extension.is_valid():
        with extension.showing_refusals():
            rounds.extend(scope, extension.cleaned_data["closes"])
            return done(request, "The deadline is extended.")
    if response := truth_forms.act(request, scope, truth_form):
        return response
    if pressed(request, "close"):
        rounds.close(scope)
        return done(request, f"{round.name} is closed.")
    if pressed(request, "cancel"):
        rounds.cancel(scope)
        then = reverse("manage", args=[scope.contest.name])
        return done(request, f"{round.name} is cancelled.", then=then)
    latest = {submission.entrant_id: submission for submission in scope.receipts(round)}
    eligible = scope.contest.entrants.filter(is_disqualified=False)
    return show(
        request,
        scope,
        "manage_round",
        extension=extension,
        latest=latest.values(),
        absent=eligible.exclude(submissions__round=round),
        **truth_forms.card(scope, truth_form),
    )


class NewEntrant(Action):
    do = "enrol"
    button = "Add the entrant"

    name = forms.CharField(
        max_length=LONGEST_NAME, help_text="It gets a token, and needs no account."
    )


@page(Need.ORGANISER, has_forms=True)
def people_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    contest = scope.contest
    form = NewEntrant(request)
    new_secret = {}
    if form.is_valid():
        with form.showing_refusals():
            entrant, token = membership.enrol(scope, form.cleaned_data["name"])
            new_secret = _shown_once(f"The token for {entrant.name}", token)
    if pressed(request, "invite"):
        path = membership.invite(scope, to_organise=False)
        new_secret = _shown_once("The link for entrants", in_full(request, path))
    if pressed(request, "invite_organiser"):
        path = membership.invite(scope, to_organise=True)
        new_secret = _shown_once("The link for one organiser", in_full(request, path))
    invitations = credentials.live(contest.invitations)
    if pressed(request, "revoke"):
        invitation = by_number(invitations, request.POST.get("link"), "link")
        membership.revoke_invitation(scope, invitation)
        return done(request, "The link is revoked.")
    entrants = contest.entrants.select_related("owner").defer("record").in_bulk()
    copies = standings.read(contest).get("copies", [])
    return show(
        request,
        scope,
        "people",
        form=form,
        invitations=invitations,
        entrants=sorted(entrants.values(), key=lambda entrant: entrant.name.casefold()),
        copies=[(entrants[one], entrants[other]) for one, other in copies],
        **new_secret,
    )


def _shown_once(title: str, secret: str) -> dict[str, str]:
    """The context with which a page shows a new token or link."""
    return {"secret": secret, "secret_is": title}


class Ruling(Action):
    do = "ruling"
    button = ""

    reason = forms.CharField(
        max_length=membership.LONGEST_REASON, required=False, help_text="Goes in the log."
    )


@page(Need.ORGANISER, has_forms=True)
def entrant_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    entrant = scope.entrant
    form = Ruling(request)
    new_secret = {}
    if form.is_valid():
        with form.showing_refusals():
            disqualify = "reinstate" not in request.POST
            membership.set_disqualified(scope, entrant, disqualify, form.cleaned_data["reason"])
            outcome = "disqualified" if disqualify else "reinstated"
            return done(request, f"{entrant.name} is {outcome}.")
    if pressed(request, "reset"):
        link = membership.reset_access(scope, entrant)
        if link.sets_password:
            title = f"The link that sets a new password for {entrant.owner}"
        else:
            title = "The link that hands the model over"
        new_secret = _shown_once(title, in_full(request, link.path))
    return show(request, scope, "manage_entrant", entrant=entrant, form=form, **new_secret)


@page(Need.ORGANISER)
def log(request: HttpRequest, scope: Scope) -> HttpResponse:
    entries = Paginator(scope.contest.entries.select_related("actor"), _LOG_ENTRIES_A_PAGE)
    return show(request, scope, "log", entries=entries.get_page(request.GET.get("page")))
