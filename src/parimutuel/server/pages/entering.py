"""An entrant's pages: naming a model, and submitting for it."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.urls import reverse
from django.utils import timezone

from parimutuel.core.checks import plural
from parimutuel.server.contests import submissions
from parimutuel.server.pages.accounts import NewToken, revoke_token
from parimutuel.server.pages.page import Action, done, file_field, in_full, page, pressed, show
from parimutuel.server.pages.visiting import open_rounds
from parimutuel.server.people import credentials, membership
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.scoring import standings
from parimutuel.server.worker.arrivals import arrival


class NewModel(Action):
    do, button = "enter", "Enter this model"
    name = forms.CharField(label="Model's name", max_length=64, help_text="Shown in the standings.")


@page(Need.ACCOUNT, has_forms=True)
def enter(request: Any, scope: Scope) -> Any:
    contest, form = scope.contest, NewModel(request)
    if form.is_valid():
        with form.showing_refusals():
            entrant = membership.enter(scope, form.cleaned_data["name"])
            then = reverse("submit", args=[contest.name, entrant.pk])
            return done(request, f"{entrant.name} is entered.", then=then)
    own = contest.entrants.filter(owner=scope.person)
    return show(request, scope, "enter", form=form, own=own, may_enter=membership.may_enter(scope))


class NewSubmission(Action):
    do, button = "submit", "Submit"
    round = forms.ModelChoiceField(None, empty_label=None, to_field_name="name")
    file = file_field("Predictions", "CSV, Parquet or Excel. Rows left out are abstentions.")

    def __init__(self, request: Any, scope: Scope) -> None:
        super().__init__(request)
        field, self.open_rounds = self.fields["round"], list(open_rounds(scope.contest))
        # Any round is a valid choice, so that one that has just closed is answered as such.
        field.queryset = scope.contest.rounds.all()
        field.widget.choices = [(it.name, it.name) for it in self.open_rounds]


@page(Need.ENTRANT, has_forms=True)
def submit(request: Any, scope: Scope) -> Any:
    entrant, form, token_form = scope.entrant, NewSubmission(request, scope), NewToken(request)
    if form.is_valid():
        with form.showing_refusals():
            return _take(request, scope, **form.cleaned_data)
    if pressed(request, "revoke"):
        return revoke_token(request, entrant.tokens)
    secret, data = token_form.issue(entrant=entrant), standings.read(scope.contest)
    for round in form.open_rounds:
        round.quota_left = submissions.quota_left(entrant, round, timezone.now())
    return show(
        request,
        scope,
        "submit",
        entrant=entrant,
        form=form,
        receipts=_receipts(scope, request.GET.get("page")),
        data=data,
        row=standings.row_of(data, entrant),
        token_form=token_form,
        secret=secret,
        tokens=credentials.live(entrant.tokens),
        address=in_full(request, scope.contest.get_absolute_url()),
    )


def _take(request: Any, scope: Scope, round: Any, file: Any) -> Any:
    given = scope.entrant, round, file, arrival(request)
    if "only_check" in request.POST:
        answers = submissions.check(*given)
        text = f"{file.name} is valid, and answers {plural(len(answers.rows), 'question')}."
        return done(request, f"{text} It has not been submitted.", answers.notes)
    submission, answers = submissions.submit(*given)
    text = f"Submitted to {round.name}. Your receipt is {submission.receipt}."
    return done(request, text, answers.notes)


def _receipts(scope: Scope, number: Any) -> Any:
    uploads = scope.entrant.submissions
    last, shown = dict(uploads.values_list("round", "pk")), scope.entrant.record.get("shown", {})
    newest = uploads.select_related("round").defer("round__first_ids", "round__first_predictions")
    receipts = Paginator(newest.reverse(), 20).get_page(number)
    for it in receipts:
        it.counts = it.is_counted if it.round.is_frozen else last[it.round_id] == it.pk
        it.shown, it.is_readable = shown.get(str(it.receipt)), scope.may_read(it)
    return receipts
