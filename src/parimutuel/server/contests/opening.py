"""Making the rounds that an organiser has planned, with any truth that is already known."""

from django.db import transaction

from parimutuel.core.checks import plural
from parimutuel.server.contests.rounds import add_round, in_zone
from parimutuel.server.contests.schedule import Plan
from parimutuel.server.contests.truth.observed_truths import give_known_truths
from parimutuel.server.models import Round
from parimutuel.server.people.access import Scope


def open_rounds(scope: Scope, plans: list[Plan]) -> tuple[Round, list[str]]:
    """Returns the first of the rounds, and notes for the organiser."""
    contest = scope.contest
    with transaction.atomic():
        first, *later = [add_round(contest, scope.person, plan) for plan in plans]
        notes = give_known_truths(scope.caller, contest, [first, *later])
    if later:
        last = f"{later[-1].name!r}, which closes {in_zone(later[-1].closes, contest)}"
        notes.insert(0, f"Scheduled {plural(len(later), 'more round')}. The last is {last}.")
    return first, notes
