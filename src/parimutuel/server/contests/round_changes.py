"""Putting a round right, alone or with the rest of its season: its times, or its being there.

In a hub, the round of that name changes in every contest, or in none.
"""

from datetime import datetime

from django.db import transaction

from parimutuel.server.contests.rounds import as_deadline, as_instant, in_zone, locked
from parimutuel.server.contests.schedule import days_after
from parimutuel.server.models import Contest, Round, Submission
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal


def later_in_season(round: Round) -> list[Round]:
    """Those that were scheduled with it to follow it, and have not closed."""
    if not round.season:
        return []
    season = round.contest.rounds.filter(season=round.season, is_frozen=False)
    return list(season.filter(season_day__gt=round.season_day).order_by("season_day"))


def chosen_rounds(round: Round, *, rest: bool) -> list[Round]:
    return [round, *later_in_season(round)] if rest else [round]


def require_no_uploads(round: Round, otherwise: str) -> None:
    if round.submissions.exists():
        raise Refusal(409, f"The round {round.name!r} has uploads, so {otherwise}.")


@transaction.atomic
def reschedule(
    scope: Scope, closes: datetime, opens: datetime | None = None, *, rest: bool = False
) -> list[Round]:
    """Returns the rounds that changed. With `rest`, later ones follow at their usual distance."""
    zone = scope.contest.zone
    scope.contest.lock_group()
    first = locked(scope)
    closes = as_deadline(closes)
    opens = as_instant(opens, "opens") if opens else None
    if any(round.is_frozen for round in first.in_group):
        raise Refusal(409, "The round has closed, and a closed round never reopens.")

    changed = []
    moved_deadlines: dict[datetime, datetime] = {}
    for round in chosen_rounds(first, rest=rest):
        n_days = round.season_day - first.season_day
        new_closes = days_after(closes, n_days, zone)
        if opens:
            new_opens = days_after(opens, n_days, zone)
        elif round.state == "scheduled":  # If it opens as another closes, it goes on doing so.
            new_opens = moved_deadlines.get(round.opens, round.opens)
        else:
            new_opens = round.opens
        moved_deadlines[round.closes] = new_closes
        if _move_in_group(scope, round, new_opens, new_closes):
            changed.append(round)
    return changed


def _move_in_group(scope: Scope, named: Round, opens: datetime, closes: datetime) -> bool:
    """Returns whether anything moved."""
    moves_opening = opens != named.opens
    has_moved = False
    for round in named.in_group:
        own_opens = opens if moves_opening else round.opens
        if not round.is_frozen and (own_opens, closes) != (round.opens, round.closes):
            _set_times(scope, round, own_opens, closes)
            has_moved = True
    return has_moved


def _set_times(scope: Scope, round: Round, opens: datetime, closes: datetime) -> None:
    contest = round.contest
    if opens != round.opens and round.state != "scheduled":
        raise Refusal(409, f"The round {round.name!r} has already opened.", "opens")
    if closes <= opens:
        text = f"{round.name!r} would close before it opens, at {in_zone(opens, contest)}."
        raise Refusal(422, f"{text} Choose a later deadline, or an earlier opening.", "closes")
    if closes < round.closes:
        require_no_uploads(round, "its deadline cannot be brought forward. You can close it now")

    if opens != round.opens:
        change = _from_and_to(round.opens, opens, contest)
        contest.log(scope.person, f"Moved the opening of {round.name!r} {change}.", round)
    if closes != round.closes:
        verb = "Extended" if closes > round.closes else "Brought forward the deadline of"
        change = _from_and_to(round.closes, closes, contest)
        contest.log(scope.person, f"{verb} {round.name!r} {change}.", round)
    round.opens = opens
    round.closes = closes
    round.save(update_fields=["opens", "closes"])


def _from_and_to(before: datetime, after: datetime, contest: Contest) -> str:
    return f"from {in_zone(before, contest)} to {in_zone(after, contest)}"


@transaction.atomic
def cancel(scope: Scope, *, rest: bool = False) -> list[Round]:
    """Returns the rounds as they were."""
    scope.contest.lock_group()
    cancelled = chosen_rounds(locked(scope), rest=rest)
    for named in cancelled:
        if obstacle := obstacle_to_cancelling(named):
            raise Refusal(409, obstacle)
        for round in named.in_group:
            _remove(scope, round)
    return cancelled


def _remove(scope: Scope, round: Round) -> None:
    round.entries.update(round=None)
    round.truths.all().delete()
    round.submissions.all().delete()
    round.contest.log(scope.person, f"Cancelled {round.name!r}.")
    Round.objects.filter(pk=round.pk).delete()
    round.contest.outdate_standings()


def obstacle_to_cancelling(round: Round) -> str | None:
    return next(filter(None, map(_obstacle_in_own_contest, round.in_group)), None)


def _obstacle_in_own_contest(round: Round) -> str | None:
    # Only an import brings files to a round that has not opened, and it can bring them again.
    if round.state != "scheduled" and round.submissions.exists():
        return f"The round {round.name!r} has uploads, so it cannot be cancelled. Void its truth."
    used_since = Submission.objects.filter(
        round__contest=round.contest, round__closes__gt=round.closes, is_counted=True
    )
    if round.is_frozen and used_since.exists():
        return (
            f"The market has since made a prediction from a history that includes {round.name!r}, "
            "so it must stay. Void its truth, and it counts for nothing."
        )
    return None
