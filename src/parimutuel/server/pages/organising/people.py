"""An organiser's pages about people: entrants, members, organisers and invitations."""

from collections import defaultdict
from collections.abc import Iterable

from django import forms
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from parimutuel.core.checks import plural
from parimutuel.server.hubs import designation
from parimutuel.server.models import Entrant, Person
from parimutuel.server.naming import LONGEST_NAME
from parimutuel.server.pages.page import Action, done, in_full, page, pressed, show
from parimutuel.server.people import membership
from parimutuel.server.people.access import Need, Scope, by_number
from parimutuel.server.scoring import standings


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
    invitations = membership.invitations(contest)
    if pressed(request, "revoke"):
        invitation = by_number(invitations, request.POST.get("link"), "link")
        membership.revoke_invitation(scope, invitation)
        return done(request, "The link is revoked.")
    if pressed(request, "remove_member"):
        person = by_number(contest.members, request.POST.get("person"), "member")
        membership.remove_member(scope, person)
        return done(request, f"{person.username} is no longer a member.")
    if pressed(request, "remove_organiser"):
        return _remove_organiser(request, scope)
    entrants = contest.entrants.select_related("owner").defer("record")
    return show(
        request,
        scope,
        "organising/people",
        form=form,
        invitations=invitations,
        entrants=sorted(entrants, key=lambda entrant: entrant.name.casefold()),
        members=_with_models(contest.members.order_by(Lower("username")), entrants),
        organisers=contest.organisers.order_by(Lower("username")),
        copies=_near_copies(scope),
        **new_secret,
    )


def _near_copies(scope: Scope) -> list[tuple[Entrant, Entrant]]:
    """On a hub's page, the pairs that are alike on any target."""
    pairs = {}
    for contest in scope.contests:
        entrants = contest.entrants.defer("record").in_bulk()
        for keys in standings.read(contest).get("copies", []):
            one, other = (entrants[key] for key in keys)
            pairs[frozenset([one.identity, other.identity])] = one, other
    return list(pairs.values())


def _remove_organiser(request: HttpRequest, scope: Scope) -> HttpResponse:
    person = by_number(scope.contest.organisers, request.POST.get("person"), "organiser")
    n_links = membership.remove_organiser(scope, person)
    notes = [f"Revoked {plural(n_links, 'unused link')} for organisers too."] if n_links else []
    then = reverse("home") if person == scope.person else None
    return done(request, f"{person.username} is no longer an organiser.", notes, then=then)


def _with_models(
    people: Iterable[Person], entrants: Iterable[Entrant]
) -> list[tuple[Person, list[Entrant]]]:
    by_owner = defaultdict(list)
    for entrant in entrants:
        by_owner[entrant.owner_id].append(entrant)
    return [(person, by_owner[person.pk]) for person in people]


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
    if scope.contest.hub_id and pressed(request, "designate"):
        designation.decide(scope, entrant, True)
        return done(request, f"{entrant.name} is designated.")
    if scope.contest.hub_id and pressed(request, "undesignate"):
        designation.decide(scope, entrant, False)
        return done(request, f"{entrant.name} is no longer designated.")
    if pressed(request, "reset"):
        link = membership.reset_access(scope, entrant)
        if link.sets_password:
            title = f"The link that sets a new password for {entrant.owner}"
        else:
            title = "The link that hands the model over"
        new_secret = _shown_once(title, in_full(request, link.path))
    same_owner = scope.contest.entrants.filter(owner=entrant.owner, owner__isnull=False)
    others = same_owner.exclude(pk=entrant.pk).defer("record")
    return show(
        request,
        scope,
        "organising/entrant",
        entrant=entrant,
        others=others,
        form=form,
        **new_secret,
    )
