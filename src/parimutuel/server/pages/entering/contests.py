"""An entrant's pages: naming a model, and submitting for it."""

from datetime import timedelta

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.http import urlencode

from parimutuel.core.checks import plural
from parimutuel.server.contests import submissions
from parimutuel.server.models import Entrant, Round
from parimutuel.server.naming import LONGEST_NAME
from parimutuel.server.pages.accounts import NewToken, revoke_token
from parimutuel.server.pages.entering.receipts import Receipts
from parimutuel.server.pages.page import (
    Action,
    done,
    file_field,
    in_full,
    page,
    path_of,
    pressed,
    show,
)
from parimutuel.server.pages.visiting.rounds import open_rounds
from parimutuel.server.people import credentials, membership
from parimutuel.server.people.access import Need, Scope, missing
from parimutuel.server.scoring import standings
from parimutuel.server.worker.arrivals import arrival

_LATELY = timedelta(days=1)


class NewModel(Action):
    do = "enter"
    button = "Enter this model"

    name = forms.CharField(
        label="Model's name", max_length=LONGEST_NAME, help_text="Shown in the standings."
    )


@page(Need.ACCOUNT, has_forms=True)
def enter(request: HttpRequest, scope: Scope) -> HttpResponse:
    contest = scope.contest
    for_round = _query_for(request.GET.get("round"))
    form = NewModel(request)
    if form.is_valid():
        with form.showing_refusals():
            entrant = membership.enter(scope, form.cleaned_data["name"])
            then = path_of(scope.place, "submit", entrant.pk) + for_round
            return done(request, f"{entrant.name} is entered.", then=then)
    own = contest.entrants.filter(owner=scope.person)
    may_enter = membership.may_enter(scope)
    return show(
        request,
        scope,
        "entering/enter",
        form=form,
        own=own,
        may_enter=may_enter,
        is_barred=membership.is_barred(scope),
        for_round=for_round,
    )


def _query_for(round_name: str | None) -> str:
    """The end of an address, which carries the round that is meant from one page to the next."""
    return "?" + urlencode({"round": round_name}) if round_name else ""


class NewSubmission(Action):
    """It names a round only if the entrant did, or if no other can be meant."""

    do = "submit"
    button = "Submit"

    round = forms.ModelChoiceField(
        None,
        to_field_name="name",
        error_messages={
            "required": "Choose the round that this file is for.",
            "invalid_choice": "The round “%(value)s” no longer exists, so the file was not taken.",
        },
    )
    file = file_field("Predictions", "CSV, Parquet or Excel.")

    def __init__(self, request: HttpRequest, scope: Scope) -> None:
        super().__init__(request)
        self.open_rounds = list(open_rounds(scope.contest))
        names = [round.name for round in self.open_rounds]
        field = self.fields["round"]
        # Any round is a valid choice, so that one that has just closed is answered as such.
        field.queryset = scope.contest.rounds.all()
        field.initial = request.GET.get("round")
        if not field.initial and len(names) == 1 and not _has_just_missed_a_round(scope.entrant):
            field.initial = names[0]
        choices = [(name, name) for name in names]
        if self["round"].value() not in names:  # Or else a browser would select the first.
            choices.insert(0, ("", "Choose a round"))
        field.widget.choices = choices


def _has_just_missed_a_round(entrant: Entrant) -> bool:
    """Its file may then be for that round, and still fit the next one's ids."""
    now = timezone.now()
    since = max(now - _LATELY, entrant.created)
    just_closed = entrant.contest.rounds.filter(closes__range=(since, now))
    return just_closed.exclude(submissions__entrant=entrant).exists()


@page(Need.ENTRANT, has_forms=True)
def submit(request: HttpRequest, scope: Scope) -> HttpResponse:
    entrant = scope.entrant
    form = NewSubmission(request, scope)
    token_form = NewToken(request)
    if form.is_valid():
        with form.showing_refusals():
            handle = _check_file if "only_check" in request.POST else _submit_file
            return handle(request, scope, form.cleaned_data["round"], form.cleaned_data["file"])
    if pressed(request, "choose"):
        _choose(request, scope, request.POST.get("receipt", ""))
        return done(request, "Your final upload is chosen.")
    if pressed(request, "count_last"):
        _choose(request, scope, None)
        return done(request, "Your last upload counts.")
    if pressed(request, "revoke"):
        return revoke_token(request, entrant.group_tokens)
    secret = token_form.issue(entrant=entrant)
    data = standings.read(scope.contest)
    receipts = Receipts(scope, request.GET.get("page"))
    for round in form.open_rounds:
        round.quota_left = submissions.quota_left(entrant, round, timezone.now())
        round.counting = receipts.counting_by_round.get(round.pk)
    may_choose = scope.contest.is_fixed and form.open_rounds and not entrant.is_disqualified
    return show(
        request,
        scope,
        "entering/submit",
        entrant=entrant,
        form=form,
        receipts=receipts,
        final=form.open_rounds[0].counting if may_choose else None,
        has_public_scores=scope.contest.is_fixed and not data.get("rounds"),
        data=data,
        row=standings.row_of(data, entrant),
        token_form=token_form,
        secret=secret,
        tokens=credentials.live(entrant.group_tokens),
        address=in_full(request, scope.contest.get_absolute_url()),
    )


def _check_file(
    request: HttpRequest, scope: Scope, round: Round, file: UploadedFile
) -> HttpResponse:
    answers = submissions.check(scope.entrant, round, file, arrival(request))
    n_answered = plural(len(answers.rows), "question")
    text = f"{file.name} is valid, and answers {n_answered} of {round.name}."
    then = request.path + _query_for(round.name)
    return done(request, f"{text} It has not been submitted.", answers.notes, then=then)


def _submit_file(
    request: HttpRequest, scope: Scope, round: Round, file: UploadedFile
) -> HttpResponse:
    submission, answers = submissions.submit(scope.entrant, round, file, arrival(request))
    text = f"Submitted to {round.name}. Your receipt is {submission.receipt}."
    # The round is not kept, since the next file may well be for another.
    return done(request, text, answers.notes, then=request.path)


def _choose(request: HttpRequest, scope: Scope, receipt: str | None) -> None:
    round = scope.contest.rounds.first()  # A fixed test set has only one.
    if not round:
        raise missing("round")
    submissions.choose(scope.entrant, round, receipt, arrival(request))
