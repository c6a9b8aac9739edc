"""An organiser's pages for making a contest, changing it and deleting it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from parimutuel.server.contests import attachments, contest_changes, contest_setup
from parimutuel.server.contests.proposal import propose
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.pages.organising.forms.settings import (
    ChangedSettings,
    ChangedTerms,
    ExampleForm,
    NewAttachment,
    NewContest,
    as_form_text,
)
from parimutuel.server.pages.page import done, page, pressed, show
from parimutuel.server.people.access import Need, Scope, by_number


@page(Need.HOST, has_forms=True)
def new_contest(request: HttpRequest, scope: Scope) -> HttpResponse:
    example = ExampleForm(request)
    proposed = {}
    notes: list[str] = []
    if example.is_valid():
        with example.showing_refusals():
            proposal, notes = read_upload(Upload.of(example.cleaned_data["file"]), [], propose)
            proposed = as_form_text(proposal)
    form = NewContest(request, initial=proposed)
    if form.is_valid():
        with form.showing_refusals():
            contest = contest_setup.create(scope.person, settings=form.settings(), **form.terms())
            then = reverse("manage", args=[contest.name])
            return done(request, "The contest is made.", then=then)
    return show(
        request,
        scope,
        "organising/new_contest",
        example=example,
        form=form,
        is_proposed=bool(proposed),
        notes=notes,
    )


@page(Need.ORGANISER, has_forms=True)
def settings_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    """Each button sends the whole page. A part that is refused does not hold up the others."""
    form = ChangedSettings(request, scope.contest)
    attach = NewAttachment(request)
    attached = attachments.current(scope.contest)
    if "withdraw" in request.POST:
        attachment = by_number(scope.contest.attachments, request.POST["withdraw"], "file")
        attachments.withdraw(scope, attachment)
        messages.success(request, f"Withdrew {attachment.name}.")
    if attach.is_valid():
        with attach.showing_refusals():
            upload = Upload.of(attach.cleaned_data["file"])
            attachments.attach(scope, upload)
            messages.success(request, f"Attached {upload.name}.")
    if form.is_valid():
        with form.showing_refusals(), form.merged(scope) as locked:
            contest_setup.change(locked, form.settings())
            messages.success(request, "The settings are saved.")
    if request.method == "POST" and not form.errors and not attach.errors:
        return redirect(request.path)
    return show(
        request, scope, "organising/settings", form=form, attach=attach, attachments=attached
    )


@page(Need.ORGANISER, has_forms=True)
def terms_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    contest = scope.contest
    form = ChangedTerms(request, contest)
    if form.is_valid():
        with form.showing_refusals(), form.merged(scope) as locked:
            draft = contest_setup.draft(**form.terms())
            may_drop_truth = form.cleaned_data.get("truth") == "drop"
            notes = contest_changes.redefine(locked, draft, may_drop_truth=may_drop_truth)
            return done(request, "Saved.", notes, then=reverse("terms", args=[draft.name]))
    if pressed(request, "delete"):
        contest_changes.delete(scope)
        return done(request, f"{contest.title} is deleted.", then=reverse("home"))
    return show(
        request,
        scope,
        "organising/terms",
        form=form,
        has_uploads=contest_changes.has_uploads(contest),
    )
