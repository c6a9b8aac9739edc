"""Changing the terms of a contest that has no uploads, or deleting it."""

import logging

from django.db import transaction

from parimutuel.core.checks import listed
from parimutuel.server.contests import ceilings, contest_setup, name_changes, rounds, total_changes
from parimutuel.server.contests.new_questions import set_questions
from parimutuel.server.contests.truth import observations, truths
from parimutuel.server.models import Contest, Hub, Round, Standings, Submission, Token, Truth
from parimutuel.server.people import groups
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal

_NAMES_IN_LOG = {
    "name": "the name",
    "kind_name": "the kind",
    "parts": "the classes, labels or levels",
    "id_columns": "the id columns",
    "score": "the score",
    "is_fixed": "'fixed test set'",
}

logger = logging.getLogger(__name__)


def has_uploads(*contests: Contest) -> bool:
    return Submission.objects.filter(round__contest__in=contests).exists()


@transaction.atomic
def redefine(scope: Scope, draft: Contest, *, may_drop_truth: bool = False) -> list[str]:
    """Take the draft's name and terms, and keep the rounds. Returns notes for the organiser."""
    contest = scope.contest
    contest.lock()
    if has_uploads(contest):
        raise Refusal(409, "The contest has uploads, so its name and terms cannot change.")
    changed = [name for name in _NAMES_IN_LOG if getattr(draft, name) != getattr(contest, name)]
    if set(changed) & set(rounds.TERMS):
        _require_rounds_to_fit(contest, draft)
    notes = _drop_unfit_truth(scope, draft, is_allowed=may_drop_truth)
    notes += _drop_unfit_observations(scope, draft, is_allowed=may_drop_truth)
    if {"id_columns", "kind_name"} & set(changed) and ceilings.remove([contest], scope.person):
        notes.append("Removed the ceilings, which were set for the old terms. Upload them again.")
    if not total_changes.can_have(draft) and total_changes.remove([contest], scope.person):
        notes.append("Removed the totals, since what the contest now asks for cannot add up.")
    if "id_columns" in changed:
        notes += _rename_ids(contest, draft.id_columns)

    # A setting that was left at its default follows what that default depends on.
    if contest.title == contest.name:
        contest.title = draft.name
    if contest.daily_quota == contest_setup.usual_quota(is_fixed=contest.is_fixed):
        contest.daily_quota = contest_setup.usual_quota(is_fixed=draft.is_fixed)
    for field in changed:
        value = getattr(draft, field)
        setattr(contest, field, value)
        contest.log(scope.person, f"Changed {_NAMES_IN_LOG[field]} to {value!r}.")
    contest_setup.save_under_own_name(contest, [*changed, "title", "daily_quota"])
    contest.outdate_standings()
    return notes


def _require_rounds_to_fit(contest: Contest, draft: Contest) -> None:
    if contest.hub_id:
        raise Refusal(409, "Its terms come from a hub. Delete it, change the hub and import again.")
    stored = list(contest.rounds.all())
    if closed := [round.name for round in stored if round.is_frozen]:
        text = f"A closed round stays as it was published. Cancel {listed(closed)} first."
        raise Refusal(409, text)
    if draft.is_fixed and len(stored) > 1:
        raise Refusal(409, "A fixed test set has only one round. Cancel the others first.", "style")
    if stored and len(draft.id_columns) != len(contest.id_columns):
        text = (
            f"The rounds' questions have the columns {listed(contest.id_columns)}. You can rename "
            "or reorder those. To add or remove one, cancel the rounds first."
        )
        raise Refusal(409, text, "id")
    for round in stored:
        rounds.require_room(draft, round.n_questions)


def _drop_unfit_truth(scope: Scope, draft: Contest, *, is_allowed: bool) -> list[str]:
    with_truth = scope.contest.rounds.exclude(truths=None)
    unfit = [round for round in with_truth if not _truth_fits(round, draft)]
    if not unfit:
        return []
    names = listed([round.name for round in unfit])
    if not is_allowed:
        text = f"The truth of {names} would no longer fit. To go on, choose to drop it."
        raise Refusal(409, text, "truth")
    Truth.objects.filter(round__in=unfit).delete()
    scope.contest.log(scope.person, f"Dropped the truth of {names}.")
    return [f"Dropped the truth of {names}. Upload it again."]


def _drop_unfit_observations(scope: Scope, draft: Contest, *, is_allowed: bool) -> list[str]:
    contest = scope.contest
    has_same_meaning = _meaning_of_truth(contest) == _meaning_of_truth(draft)
    has_same_ids = len(draft.id_columns) == len(contest.id_columns)
    if (has_same_meaning and has_same_ids) or not contest.observations.exists():
        return []
    if not is_allowed:
        text = "The observed series would no longer fit. To go on, choose to drop it."
        raise Refusal(409, text, "truth")
    contest.observations.all().delete()
    contest.log(scope.person, "Dropped the observed series.")
    return ["Dropped the observed series. Upload it again."]


def _truth_fits(round: Round, draft: Contest) -> bool:
    if _meaning_of_truth(round.contest) != _meaning_of_truth(draft):
        return False
    undefined = draft.metric.undefined
    return not (undefined and undefined.find(truths.read_known(round.truths.last()).given).any())


def _meaning_of_truth(contest: Contest) -> tuple[object, ...]:
    """Classes and labels are stored by position, and only a fixed test set has public rows."""
    target = contest.target
    return contest.is_fixed, target.truth_names, target.truth_columns, target.truth_shape


def _rename_ids(contest: Contest, names: list[str]) -> list[str]:
    """A name that stays keeps its cells. Each new one takes those of one that went, in order."""
    gone = [name for name in contest.id_columns if name not in names]
    new = [name for name in names if name not in contest.id_columns]
    renamed = dict(zip(gone, new, strict=False))  # With no rounds, their numbers may differ.
    observations.rename_ids(contest, renamed)
    contest.id_columns = names
    name_changes.rename_ids(contest, renamed)
    for field in ("date_column", "horizon_column"):
        name = renamed.get(getattr(contest, field), getattr(contest, field))
        setattr(contest, field, name if name in names else "")
        contest.save(update_fields=[field])
    stored = list(contest.rounds.all())
    for round in stored:
        questions = round.read_questions()
        columns = [renamed.get(name, name) for name in questions.column_names]
        set_questions(round, questions.rename_columns(columns).select(names))
    if not stored:
        return []
    return [f"In every round, the column {old!r} is now {name!r}." for old, name in renamed.items()]


@transaction.atomic
def delete(scope: Scope) -> None:
    """The contest or the hub that the address names. A hub goes with its last contest."""
    hub = scope.contest.hub
    scope.contest.lock_group()
    unwanted = scope.contests
    if has_uploads(*unwanted):
        raise Refusal(409, f"The {scope.place.noun} has uploads, so it cannot be deleted.")
    for contest in unwanted:
        groups.hand_on_secrets(contest)
        _delete_contest(contest)
        logger.warning("%r deleted the contest %r", scope.person.username, contest.name)
    if hub and not hub.contests.exists():
        hub.files.all().delete()
        Hub.objects.filter(pk=hub.pk).delete()


def _delete_contest(contest: Contest) -> None:
    # Each comes before whatever it points to.
    for rows in (
        contest.entries.all(),
        contest.invitations.all(),
        contest.attachments.all(),
        Token.objects.filter(entrant__contest=contest),
        contest.entrants.all(),
        Truth.objects.filter(round__contest=contest),
        contest.observations.all(),
        contest.rounds.all(),
        Standings.objects.filter(contest=contest),
        Contest.objects.filter(pk=contest.pk),
    ):
        rows.delete()
