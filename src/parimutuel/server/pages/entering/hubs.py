"""A model's page in a hub, where its team sends one file for all the targets."""

from typing import NamedTuple

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from parimutuel.core.checks import plural
from parimutuel.server.contests import submissions
from parimutuel.server.hubs import hub_submissions, shared_rounds
from parimutuel.server.hubs.hub_submissions import Receipt
from parimutuel.server.hubs.shared_rounds import SharedRound
from parimutuel.server.pages.accounts import NewToken, revoke_token
from parimutuel.server.pages.entering.receipts import RECEIPTS_A_PAGE
from parimutuel.server.pages.page import Action, done, file_field, in_full, page, pressed, show
from parimutuel.server.people import credentials
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.worker.arrivals import arrival


class NewWeeklyFile(Action):
    """It asks for the round only in a hub whose files have no column for it."""

    do = "submit"
    button = "Submit"

    round = forms.CharField(required=False, help_text="By default, the start of the file's name.")
    file = file_field("Forecasts")

    def __init__(self, request: HttpRequest, rounds: list[SharedRound], formats: list[str]) -> None:
        super().__init__(request)
        endings = " or ".join(f".{name}" for name in formats or ["csv", "parquet"])
        self.fields["file"].help_text = f"One hubverse file with every target, as {endings}."
        if all(round.lead.contest.hub_terms.round_column for round in rounds):
            del self.fields["round"]
        else:
            choices = [(round.name, round.name) for round in rounds]
            self.fields["round"].widget = forms.Select(choices=[("", "As named"), *choices])


class _OpenRound(NamedTuple):
    round: SharedRound
    quota_left: int
    has_upload: bool


@page(Need.ENTRANT, has_forms=True)
def submit(request: HttpRequest, scope: Scope) -> HttpResponse:
    entrant = scope.entrant
    rounds = shared_rounds.of_hub(scope.hub)
    open_rounds = [round for round in rounds if round.state == "open"]
    next_round = shared_rounds.next_to_close(rounds)
    formats = scope.hub.file_formats(next_round.name if next_round else None)
    form = NewWeeklyFile(request, open_rounds, formats)
    token_form = NewToken(request)
    if form.is_valid():
        with form.showing_refusals():
            handle = _check_file if "only_check" in request.POST else _submit_file
            return handle(request, scope, form)
    if pressed(request, "revoke"):
        return revoke_token(request, entrant.group_tokens)
    secret = token_form.issue(entrant=entrant)
    receipts = hub_submissions.own_receipts(scope)
    shown = Paginator(receipts[::-1], RECEIPTS_A_PAGE).get_page(request.GET.get("page"))
    return show(
        request,
        scope,
        "entering/hub_submit",
        entrant=entrant,
        form=form,
        open_rounds=[_describe(scope, round, receipts) for round in open_rounds],
        next_round=next_round,
        receipts=shown,
        lines=[(receipt, receipt.is_shown_to(scope)) for receipt in shown],
        token_form=token_form,
        secret=secret,
        tokens=credentials.live(entrant.group_tokens),
        example=f"forecasts.{formats[0] if formats else 'csv'}",
        address=in_full(request, scope.hub.get_absolute_url()),
    )


def _describe(scope: Scope, round: SharedRound, receipts: list[Receipt]) -> _OpenRound:
    now = timezone.now()
    quotas = [
        submissions.quota_left(scope.entrant_in(part.contest), part, now) for part in round.parts
    ]
    has_upload = any(receipt.first.round.name == round.name for receipt in receipts)
    return _OpenRound(round, min(quotas), has_upload)


def _check_file(request: HttpRequest, scope: Scope, form: NewWeeklyFile) -> HttpResponse:
    file = form.cleaned_data["file"]
    weekly = hub_submissions.check(scope, file, form.cleaned_data.get("round"), arrival(request))
    n_answered = plural(weekly.n_answered, "question")
    text = f"{file.name} is valid, and answers {n_answered} of {weekly.round_name}."
    return done(request, f"{text} It has not been submitted.", weekly.notes, then=request.path)


def _submit_file(request: HttpRequest, scope: Scope, form: NewWeeklyFile) -> HttpResponse:
    file = form.cleaned_data["file"]
    round_name = form.cleaned_data.get("round")
    receipt, notes = hub_submissions.submit(scope, file, round_name, arrival(request))
    text = f"Submitted to {receipt.first.round.name}. Your receipt is {receipt.first.receipt}."
    return done(request, text, notes, then=request.path)
