"""Who may do what. Pages, the API and downloads all ask here."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, cast

from django.db.models import Model, Q, QuerySet

from parimutuel.server.models import Contest, Entrant, Hub, Person, Round, Submission
from parimutuel.server.naming import IN_ADDRESS
from parimutuel.server.refusal import Refusal

_LONGEST_KEY = 18  # digits; a longer number could overflow the database's integers.
# None, typed so that a view need not check for what its own address always names.
_NOT_NAMED: Any = None


class Need(Enum):
    """What a route asks of its caller. One that names a contest also needs it to be visible."""

    ANYONE = auto()
    ACCOUNT = auto()
    HOST = auto()  # May make contests.
    ORGANISER = auto()  # Of this contest or hub.
    ENTRANT = auto()  # The owner of the entrant in the address, or the holder of its token.


@dataclass(frozen=True)
class Caller:
    """A person, by session or token; or one entrant, by its token; or a visitor."""

    person: Person | None = None
    entrant: Entrant | None = None

    def contests(self) -> QuerySet[Contest]:
        """Those that the caller may see."""
        visible = Q(is_public=True)
        if self.entrant:
            visible |= Q(pk__in=self.entrant.in_group.values("contest"))
        if self.person:
            visible |= Q(pk__in=self.person.organised.all()) | Q(pk__in=self.person.joined.all())
        return Contest.objects.filter(visible).order_by("-created")

    def hubs(self) -> QuerySet[Hub]:
        """Those that the caller may see."""
        return Hub.objects.filter(pk__in=self.contests().values("hub")).order_by("-created")

    def entrants(self) -> QuerySet[Entrant]:
        """Those that the caller owns, in any contest."""
        if self.entrant:
            return self.entrant.in_group
        return self.person.entrants.all() if self.person else Entrant.objects.none()

    def owns(self, entrant: Entrant) -> bool:
        if self.entrant:
            return self.entrant.identity == entrant.identity
        return self.person is not None and self.person.pk == entrant.owner_id


@dataclass
class Scope:
    """A caller, and the things that the address names, which it has been allowed to reach."""

    caller: Caller
    contest: Contest = _NOT_NAMED  # If it names a hub, its first contest that has the round.
    round: Round = _NOT_NAMED
    entrant: Entrant = _NOT_NAMED  # Always one of `contest`'s.
    hub: Hub = _NOT_NAMED

    @property
    def person(self) -> Person:
        """None for a visitor or an entrant's token, which only some routes admit."""
        return cast(Person, self.caller.person)

    @property
    def place(self) -> Hub | Contest:
        """The one that the address names."""
        return self.hub or self.contest

    @property
    def contests(self) -> list[Contest]:
        """Those that the address names: all a hub's, in the order for locking, or else one."""
        return list(self.contest.group) if self.hub else [self.contest]

    @property
    def noun(self) -> str:
        """What its people belong to."""
        return self.contest.whole.noun

    @cached_property
    def is_organiser(self) -> bool:
        return bool(self.person and self.contest.organisers.filter(pk=self.person.pk).exists())

    @cached_property
    def is_member(self) -> bool:
        return bool(self.person and self.contest.members.filter(pk=self.person.pk).exists())

    def entrant_in(self, contest: Contest) -> Entrant:
        """The scope's model, in another contest of the same hub."""
        return contest.entrants.get(identity=self.entrant.identity)

    def may_read(self, submission: Submission) -> bool:
        """The one rule for predictions, and all that is computed from them.

        Until the close they are their entrant's alone, and hidden from organisers too. So whoever
        opens the link from a reset, as an organiser could, does not get the uploads before it.
        """
        if submission.round.published and submission.is_counted:
            return True
        reset = submission.entrant.access_reset
        is_from_before_reset = reset is not None and submission.arrived <= reset
        return self.caller.owns(submission.entrant) and not is_from_before_reset

    def receipts(self, round: Round) -> list[Submission]:
        """Organisers also see who uploaded and when, which says nothing of the predictions."""
        submissions = round.submissions.select_related("entrant")
        if self.is_organiser:
            return list(submissions)
        if not round.published:  # Spares reading everyone's.
            submissions = submissions.filter(entrant__in=self.caller.entrants())
        return [
            submission
            for submission in submissions
            if self.caller.owns(submission.entrant) or self.may_read(submission)
        ]

    def counted(self, round: Round) -> list[Submission]:
        """The submissions that count and that the caller may read."""
        return [
            submission
            for submission in self.receipts(round)
            if submission.is_counted and self.may_read(submission)
        ]

    def may_read_questions(self, round: Round) -> bool:
        return round.state != "scheduled" or self.is_organiser

    def may_read_truth(self, round: Round) -> bool:
        return bool(round.published) or self.is_organiser


def admit(caller: Caller, need: Need, address: Mapping[str, object]) -> Scope:
    """A contest that the caller may not see is answered just as one that does not exist."""
    is_known = bool(caller.person or caller.entrant)
    if need is not Need.ANYONE and not is_known:
        raise _unknown_caller()
    scope = Scope(caller)
    if "contest" in address:
        contest = _by_name(caller.contests(), str(address["contest"]))
        if not contest:
            raise missing("contest") if is_known else _unknown_caller()
        scope.contest = contest
    if "hub" in address:
        hub = _by_name(Hub.objects.all(), str(address["hub"]))
        contest = caller.contests().filter(hub=hub).order_by("pk").first()
        if not hub or not contest:
            raise missing("hub") if is_known else _unknown_caller()
        scope.hub = hub
        scope.contest = contest
        if "round" in address and (shared := _leading_round(hub, str(address["round"]))):
            scope.contest = shared.contest
    if "entrant" in address:
        scope.entrant = _named_entrant(scope, address["entrant"])
    _require(scope, need)
    if "round" in address:
        round = _by_name(scope.contest.rounds, str(address["round"]))
        if not round:
            raise missing("round")
        scope.round = round
    return scope


def _leading_round(hub: Hub, name: str) -> Round | None:
    """Not every contest of a hub has every round."""
    in_hub = Round.objects.filter(contest__hub=hub)
    return _by_name(in_hub.order_by("is_frozen", "contest"), name)


def _named_entrant(scope: Scope, number: object) -> Entrant:
    """A hub's address may name a model by its entrant in any of the contests."""
    if not scope.hub:
        return by_number(scope.contest.entrants, number, "entrant")
    named = by_number(Entrant.objects.filter(contest__hub=scope.hub), number, "entrant")
    return scope.contest.entrants.get(identity=named.identity)


def _require(scope: Scope, need: Need) -> None:
    if need is Need.HOST and not (scope.person and scope.person.can_organise):
        raise Refusal(403, "Only an organiser can make a contest.")
    if need is Need.ORGANISER and not scope.is_organiser:
        raise Refusal(403, f"Only this {scope.noun}'s organisers can do that.")
    if need is Need.ENTRANT:
        entrant = scope.entrant
        if not entrant and scope.caller.entrant:
            entrant = scope.contest.entrants.filter(identity=scope.caller.entrant.identity).first()
        if not entrant:
            raise Refusal(403, f"That needs the token of one of this {scope.noun}'s entrants.")
        if not scope.caller.owns(entrant):
            raise Refusal(403, "That model is someone else's.")
        if scope.person and not (scope.is_member or scope.is_organiser):
            text = f"You were removed from this {scope.noun}. Ask its organisers for a link."
            raise Refusal(403, text)
        scope.entrant = entrant


def by_number(things: QuerySet[Model], number: object, what: str) -> Model:
    """`number` is a key as the caller sent it, so it may be anything."""
    text = str(number)
    if not text.isdecimal() or len(text) > _LONGEST_KEY:
        raise missing(what)
    found = things.filter(pk=int(text)).first()
    if not found:
        raise missing(what)
    return found


def missing(what: str) -> Refusal:
    return Refusal(404, f"There is no such {what}, or it is not yours to see.")


def _by_name(things: QuerySet[Model], name: str) -> Model | None:
    if not IN_ADDRESS.fullmatch(name):
        return None
    return things.filter(name=name).first()


def _unknown_caller() -> Refusal:
    return Refusal(401, "That needs a token, sent as 'Authorization: Bearer TOKEN'.")
