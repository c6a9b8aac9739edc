"""An entrant's pages: naming a model, and submitting for it."""

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone

from parimutuel.core.checks import plural
from parimutuel.server.contests import submissions
from parimutuel.server.models import Round
from parimutuel.server.naming import LONGEST_NAME
from parimutuel.server.pages.accounts import NewToken, revoke_token
from parimutuel.server.pages.page import Action, done, file_field, in_full, page, pressed, show
from parimutuel.server.pages.visiting import open_rounds
from parimutuel.server.people import credentials, membership
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.scoring import standings
from parimutuel.server.worker.arrivals import arrival

_RECEIPTS_A_PAGE = 20


class NewModel(Action):
    do = "enter"
    button = "Enter this model"

    name = forms.CharField(
        label="Model's name", max_length=LONGEST_NAME, help_text="Shown in the standings."
    )


@page(Need.ACCOUNT, has_forms=True)
def enter(request: HttpRequest, scope: Scope) -> HttpResponse:
    contest = scope.contest
    form = NewModel(request)
    if form.is_valid():
        with form.showing_refusals():
            entrant = membership.enter(scope, form.cleaned_data["name"])
            then = reverse("submit", args=[contest.name, entrant.pk])
            return done(request, f"{entrant.name} is entered.", then=then)
    own = contest.entrants.filter(owner=scope.person)
    return show(request, scope, "enter", form=form, own=own, may_enter=membership.may_enter(scope))


class NewSubmission(Action):
    do = "submit"
    button = "Submit"

    round = forms.ModelChoiceField(None, empty_label=None, to_field_name="name")
    file = file_field("Predictions", "CSV, Parquet or Excel.")

    def __init__(self, request: HttpRequest, scope: Scope) -> None:
        super().__init__(request)
        self.open_rounds = list(open_rounds(scope.contest))
        field = self.fields["round"]
        # Any round is a valid choice, so that one that has just closed is answered as such.
        field.queryset = scope.contest.rounds.all()
        field.widget.choices = [(round.name, round.name) for round in self.open_rounds]


@page(Need.ENTRANT, has_forms=True)
def submit(request: HttpRequest, scope: Scope) -> HttpResponse:
    entrant = scope.entrant
    form = NewSubmission(request, scope)
    token_form = NewToken(request)
    if form.is_valid():
        with form.showing_refusals():
            handle = _check_file if "only_check" in request.POST else _submit_file
            return handle(request, scope, form.cleaned_data["round"], form.cleaned_data["file"])
    if pressed(request, "revoke"):
        return revoke_token(request, entrant.tokens)
    secret = token_form.issue(entrant=entrant)
    data = standings.read(scope.contest)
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


def _check_file(
    request: HttpRequest, scope: Scope, round: Round, file: UploadedFile
) -> HttpResponse:
    answers = submissions.check(scope.entrant, round, file, arrival(request))
    text = f"{file.name} is valid, and answers {plural(len(answers.rows), 'question')}."
    return done(request, f"{text} It has not been submitted.", answers.notes)


def _submit_file(
    request: HttpRequest, scope: Scope, round: Round, file: UploadedFile
) -> HttpResponse:
    submission, answers = submissions.submit(scope.entrant, round, file, arrival(request))
    text = f"Submitted to {round.name}. Your receipt is {submission.receipt}."
    return done(request, text, answers.notes)


def _receipts(scope: Scope, page_number: str | None) -> Page:
    """A page of the entrant's submissions, newest first, with what the template says of each."""
    uploads = scope.entrant.submissions
    last_by_round = dict(uploads.values_list("round", "pk"))  # They come in order of arrival.
    public_scores = scope.entrant.record.get("shown", {})
    listed = uploads.select_related("round").defer("round__first_ids", "round__first_predictions")
    receipts = Paginator(listed.reverse(), _RECEIPTS_A_PAGE).get_page(page_number)
    for submission in receipts:
        if submission.round.is_frozen:
            submission.counts = submission.is_counted
        else:
            submission.counts = submission.pk == last_by_round[submission.round_id]
        submission.shown = public_scores.get(str(submission.receipt))
        submission.is_readable = scope.may_read(submission)
    return receipts
