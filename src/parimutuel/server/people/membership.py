"""Entering a contest, inviting others, and what organisers can do about entrants.

Each of these acts on the contest's whole group, so a hub has one list of people and models.
"""

from typing import NamedTuple

from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from parimutuel.core.checks import plural
from parimutuel.inputs.hub.metadata import may_be_used, read_metadata
from parimutuel.server.models import Contest, Entrant, Invitation, Person, Token
from parimutuel.server.naming import LONGEST_NAME, check_text, require_new
from parimutuel.server.people import credentials, groups
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal

LONGEST_REASON = 500  # For a disqualification, in characters.


class ResetLink(NamedTuple):
    path: str
    sets_password: bool  # Otherwise it hands the entrant over.


def may_enter(scope: Scope) -> bool:
    return scope.contest.has_open_sign_up or scope.is_organiser or scope.is_member


def is_barred(scope: Scope) -> bool:
    """From entering another model, for as long as one of the caller's is disqualified."""
    return scope.contest.entrants.filter(owner=scope.person, is_disqualified=True).exists()


@transaction.atomic
def enter(scope: Scope, name: str) -> Entrant:
    """A model of the caller's own."""
    contest = scope.contest
    contest.lock_group()
    if not may_enter(scope):
        raise Refusal(403, f"Entering this {scope.noun} needs an invitation from its organisers.")
    if is_barred(scope):
        raise Refusal(403, "A model of yours is disqualified, so you cannot enter another.")
    if contest.entrants.filter(owner=scope.person).count() >= contest.models_each:
        raise Refusal(409, f"Each person may enter {plural(contest.models_each, 'model')}.")
    scope.person.joined.add(*contest.group)
    return _add_entrant(scope, name, scope.person)


@transaction.atomic
def enrol(scope: Scope, name: str) -> tuple[Entrant, str]:
    """An entrant with no owner, and its token, for an organiser to pass on.

    It is a new one, or one that nobody holds, such as an imported model.
    """
    scope.contest.lock_group()
    entrant = scope.contest.entrants.filter(name=check_text(name, "name")).first()
    if entrant:
        _claim(scope, entrant)
    else:
        entrant = _add_entrant(scope, name, None)
    return entrant, credentials.issue(Token, entrant=entrant, label="From the organiser")


def _claim(scope: Scope, entrant: Entrant) -> None:
    # A script may ask each of a hub's contests in turn for a token.
    tokens = entrant.group_tokens if scope.hub else entrant.tokens
    if entrant.owner_id or credentials.live(tokens).exists():
        text = f"There is already an entrant named {entrant.name!r}, and someone holds it."
        raise Refusal(409, f"{text} To hand it over, reset its access.", "name")
    # The organiser sees the token. It must unseal neither earlier uploads nor a later owner's.
    entrant.in_group.update(access_reset=timezone.now())
    credentials.revoke(Invitation.objects.filter(entrant__in=entrant.in_group))
    scope.contest.log_in_group(scope.person, f"Made a token for {entrant.name!r}.")


def _add_entrant(scope: Scope, name: str, owner: Person | None) -> Entrant:
    name = check_text(name, "name")
    require_new(name, scope.contest.entrants.values_list("name", flat=True), "an entrant")
    scope.contest.log_in_group(scope.person, f"Entered {name!r}.")
    hub = scope.contest.hub
    # A hub's folder may describe a model that has sent nothing yet.
    metadata = read_metadata(hub.read_file, name) if hub else {}
    return groups.add_model(scope.contest, name, owner=owner, is_designated=may_be_used(metadata))


def invitations(contest: Contest) -> QuerySet[Invitation]:
    """Those that still work."""
    return credentials.live(Invitation.objects.filter(contest__in=contest.group))


@transaction.atomic
def invite(scope: Scope, *, to_organise: bool) -> str:
    """The path of a new link."""
    role = "one organiser" if to_organise else "entrants"
    scope.contest.log_in_group(scope.person, f"Made a link that invites {role}.")
    return _invitation_path(contest=scope.contest, to_organise=to_organise, label=f"For {role}")


def _invitation_path(**fields: object) -> str:
    secret = credentials.issue(Invitation, **fields)
    return reverse("join", args=[secret])


@transaction.atomic
def revoke_invitation(scope: Scope, invitation: Invitation) -> None:
    credentials.revoke(invitations(scope.contest).filter(pk=invitation.pk))
    scope.contest.log_in_group(scope.person, f"Revoked the link {invitation.label!r}.")


@transaction.atomic
def accept(invitation: Invitation, person: Person) -> None:
    contest = invitation.contest
    contest.lock_group()
    if invitation.is_for_one:
        # Revoking is also the check, so that two people cannot both use it at once.
        n_revoked = credentials.revoke(Invitation.objects.filter(pk=invitation.pk))
        if not n_revoked:
            raise Refusal(404, "This link has been used.")
    if invitation.to_organise:
        person.organised.add(*contest.group)
        Person.objects.filter(pk=person.pk).update(can_organise=True)
        contest.log_in_group(person, "Became an organiser.")
        return
    person.joined.add(*contest.group)
    if entrant := invitation.entrant:
        entrant.in_group.update(owner=person)
        contest.log_in_group(person, f"Took over {entrant.name!r}.")
    else:
        contest.log_in_group(person, "Joined by a link.")


@transaction.atomic
def remove_member(scope: Scope, person: Person) -> None:
    """Their models stay theirs, so that joining again restores them and lifts no limit or bar."""
    contest = scope.contest
    contest.lock_group()
    person.joined.remove(*contest.group)
    own = person.entrants.filter(contest__in=contest.group)
    credentials.revoke(Token.objects.filter(entrant__in=own))
    contest.log_in_group(scope.person, f"Removed the member {person.username!r}.")


@transaction.atomic
def remove_organiser(scope: Scope, person: Person) -> int:
    """Returns how many unused links for organisers were revoked: any could be their way back."""
    contest = scope.contest
    contest.lock_group()
    if not contest.organisers.exclude(pk=person.pk).exists():
        raise Refusal(409, f"A {scope.noun} needs an organiser. Invite another first.")
    person.organised.remove(*contest.group)
    contest.log_in_group(scope.person, f"Removed the organiser {person.username!r}.")
    return credentials.revoke(invitations(contest).filter(to_organise=True))


@transaction.atomic
def set_disqualified(scope: Scope, entrant: Entrant, is_disqualified: bool, reason: str) -> None:
    ending = "."
    if reason.strip():
        ending = ": " + check_text(reason, "reason", LONGEST_REASON)
    scope.contest.lock_group()
    entrant.in_group.update(is_disqualified=is_disqualified)
    verb = "Disqualified" if is_disqualified else "Reinstated"
    for contest in scope.contest.group:
        contest.log(scope.person, f"{verb} {entrant.name!r}{ending}")
        contest.outdate_standings()


@transaction.atomic
def reset_access(scope: Scope, entrant: Entrant) -> ResetLink:
    """End every way in to an entrant, and make a new one.

    A password also opens its owner's other contests, so it is reset only if the organiser runs
    them all. Otherwise the link hands the entrant to whichever account opens it.
    """
    contest = scope.contest
    owner = entrant.owner
    contest.lock_group()
    credentials.revoke(Invitation.objects.filter(entrant__in=entrant.in_group))
    credentials.revoke(entrant.group_tokens)
    contest.log_in_group(scope.person, f"Reset the access to {entrant.name!r}.")
    if owner and _may_reset_password(scope.person, owner):
        owner.entrants.update(access_reset=timezone.now())
        return ResetLink(reset_password(owner), sets_password=True)
    entrant.in_group.update(owner=None, access_reset=timezone.now())
    entrant.refresh_from_db()
    label = f"For {entrant.name}"[:LONGEST_NAME]
    path = _invitation_path(contest=contest, entrant=entrant, label=label)
    return ResetLink(path, sets_password=False)


def _may_reset_password(organiser: Person, owner: Person) -> bool:
    if owner.can_organise:
        return False
    others_contests = owner.joined.exclude(organisers=organiser)
    return not others_contests.exists()


@transaction.atomic
def reset_password(person: Person) -> str:
    """End someone's sessions and tokens. Returns the path of a link that sets a new password."""
    person.set_unusable_password()
    person.save(update_fields=["password"])
    credentials.revoke(person.tokens)
    credentials.revoke(Token.objects.filter(entrant__owner=person))
    return welcome_path(person)


def welcome_path(person: Person) -> str:
    """It works once, for three days."""
    encoded_key = urlsafe_base64_encode(str(person.pk).encode())
    return reverse("welcome", args=[encoded_key, default_token_generator.make_token(person)])
