"""An organiser's pages for running a hub: its rounds and its settings."""

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from parimutuel.server.contests import contest_changes
from parimutuel.server.hubs import hub_setup, shared_rounds
from parimutuel.server.models import Submission
from parimutuel.server.pages.organising.forms.settings import ChangedHubSettings
from parimutuel.server.pages.organising.forms.truth import NewObservations
from parimutuel.server.pages.organising.round_cards import TimesCard, who_submitted
from parimutuel.server.pages.page import done, page, pressed, show
from parimutuel.server.people.access import Need, Scope


@page(Need.ORGANISER, has_forms=True)
def overview(request: HttpRequest, scope: Scope) -> HttpResponse:
    observations = NewObservations(request)
    if response := observations.act(request, scope):
        return response
    uploads = Submission.objects.filter(round__contest__hub=scope.hub).order_by()
    n_models = Count("entrant__identity", distinct=True)
    models_by_round = dict(uploads.values_list("round__name").annotate(n_models))
    rounds = shared_rounds.for_listing(scope.hub)
    return show(
        request,
        scope,
        "organising/hub",
        observations=observations,
        rounds=[(round, models_by_round.get(round.name, 0)) for round in rounds],
        has_entrants=scope.contest.entrants.exists(),
    )


@page(Need.ORGANISER, has_forms=True)
def round_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    times = TimesCard(request, scope)
    if response := times.act():
        return response
    parts = sorted(scope.round.in_group, key=lambda part: part.contest_id)
    return show(
        request,
        scope,
        "organising/hub_round",
        parts=parts,
        **times.context(),
        **who_submitted(scope, parts),
    )


@page(Need.ORGANISER, has_forms=True)
def settings_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    form = ChangedHubSettings(request, scope.contest)
    if form.is_valid():
        with form.showing_refusals(), form.merged(scope) as locked:
            hub_setup.change(locked, form.settings())
            return done(request, "The settings are saved.")
    if pressed(request, "delete"):
        contest_changes.delete(scope)
        return done(request, f"{scope.hub.title} is deleted.", then=reverse("home"))
    has_uploads = contest_changes.has_uploads(*scope.contest.group)
    return show(request, scope, "organising/hub_settings", form=form, has_uploads=has_uploads)
