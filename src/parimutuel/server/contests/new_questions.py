"""Replacing the questions of rounds that have no uploads. Truth stays with its question."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from django.db import transaction

from parimutuel.core.arrays import Integers, answered
from parimutuel.core.checks import plural
from parimutuel.inputs.questions import positions_in
from parimutuel.server import limits
from parimutuel.server.contests import rounds
from parimutuel.server.contests.round_changes import chosen_rounds, require_no_uploads
from parimutuel.server.contests.schedule import Pattern
from parimutuel.server.contests.truth import truths
from parimutuel.server.contests.truth.observed_truths import give_known_truths
from parimutuel.server.models import Round
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal


class Replacement(NamedTuple):
    """A round's new questions, and how they differ from those that it has."""

    round: Round
    questions: pa.Table
    old_positions: Integers  # Of each new question, or -1.
    added: pa.Table
    removed: pa.Table
    n_truths_lost: int

    @property
    def is_change(self) -> bool:
        return not np.array_equal(self.old_positions, np.arange(self.round.n_questions))


def plan(
    first: Round, questions: pa.Table, *, rest: bool = False, date_order: str | None = None
) -> list[Replacement]:
    """What `replace` would do. With `rest`, later rounds get the questions with dates moved on."""
    if first.is_frozen:
        raise Refusal(409, "The round has closed, so its questions stay.")
    chosen = chosen_rounds(first, rest=rest)
    for round in chosen:
        require_no_uploads(round, "its questions cannot be replaced")
    rounds.require_room(first.contest, len(questions))
    if len(chosen) * len(questions) > limits.ROWS:
        raise Refusal(422, f"A season can have {limits.ROWS:,} questions in all.", "file")

    replacements = [_compare(first, questions)]
    if later := chosen[1:]:
        pattern = Pattern(questions, date_order)
        for round in later:
            moved = pattern.questions_after(round.season_day - first.season_day)
            replacements.append(_compare(round, moved))
    return replacements


def _compare(round: Round, questions: pa.Table) -> Replacement:
    before = round.read_questions()
    old_positions = positions_in(before, questions)
    is_removed = ~np.isin(np.arange(len(before)), old_positions)
    last = round.truths.last()
    n_truths_lost = int(answered(truths.read_known(last).given)[is_removed].sum()) if last else 0
    added = questions.filter(old_positions < 0)
    removed = before.filter(is_removed)
    return Replacement(round, questions, old_positions, added, removed, n_truths_lost)


@transaction.atomic
def replace(
    scope: Scope, questions: pa.Table, *, rest: bool = False, date_order: str | None = None
) -> tuple[list[Round], list[str]]:
    """Returns the rounds that changed, and notes for the organiser."""
    changed = []
    notes = []
    for replacement in plan(rounds.locked(scope), questions, rest=rest, date_order=date_order):
        if not replacement.is_change:
            continue
        round = replacement.round
        set_questions(round, replacement.questions)
        _carry_truth_over(round, replacement.old_positions)
        counts = f"{len(replacement.added):,} added, {len(replacement.removed):,} removed"
        text = f"Replaced the questions of {round.name!r}: {counts}."
        scope.contest.log(scope.person, text, round)
        if replacement.n_truths_lost:
            lost = plural(replacement.n_truths_lost, "removed question")
            note = f"Dropped the truth of {lost} from {round.name!r}."
            # Not on the round's page, where it would tell entrants of a truth that is sealed.
            scope.contest.log(scope.person, note)
            notes.append(f"{note} Upload the truth of any that were added.")
        changed.append(round)
    return changed, notes + give_known_truths(scope.caller, scope.contest, changed)


def set_questions(round: Round, questions: pa.Table) -> None:
    fields = rounds.store_questions(questions)
    for field, value in fields.items():
        setattr(round, field, value)
    round.save(update_fields=fields)


def _carry_truth_over(round: Round, old_positions: Integers) -> None:
    """Every version is laid out by the round's questions, so each is stored again."""
    versions = list(round.truths.all())
    round.truths.all().delete()
    Round.objects.filter(pk=round.pk).update(imported_truth=None)
    round.contest.outdate_standings()
    is_kept = old_positions >= 0
    if not is_kept.any():
        return
    for version in versions:
        known = truths.unknown(round)
        for new, old in zip(known, truths.read_known(version), strict=True):
            new[is_kept] = old[old_positions[is_kept]]
        truths.add_version(round, known, file=version.file, recorded=version.recorded)
