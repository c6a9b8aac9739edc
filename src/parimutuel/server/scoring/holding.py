"""Holding back a truth that is far from every entrant, until an organiser has looked at it."""

import numpy as np
from django.db import transaction

from parimutuel.core.arrays import Integers, Mask
from parimutuel.core.checks import plural
from parimutuel.server.contests.truth import truths
from parimutuel.server.models import Contest, Round, Truth
from parimutuel.server.scoring.stored_rounds import StoredRound, with_latest_truths
from parimutuel.targets.screen.doubts import Misses, find_doubtful, measure_misses
from parimutuel.workflows.contest.closed_rounds import Entries


def hold_doubtful_truths(contest: Contest) -> bool:
    """Whether there were any. Rounds that are open wait, since their predictions are sealed."""
    if contest.target.is_bounded:  # No class is an impossible truth.
        return False
    found_any = False
    for round, version in with_latest_truths(contest.rounds.filter(is_frozen=True)):
        if round.sound_truth == version.arrays_id:
            continue
        known = truths.read_known(version)
        rows = _find_doubtful(round, known)
        if rows.size:
            _hold(round, version, known, rows)
            found_any = True
        else:
            Round.objects.filter(pk=round.pk).update(sound_truth=version.arrays_id)
    return found_any


def count_waiting(truth: Truth, is_out: Mask) -> int:
    """The held truths that would be scored if they were confirmed."""
    if not truth.counts.get("held"):
        return 0
    return int(np.sum(truths.read_known(truth).is_held & ~is_out))


def _find_doubtful(round: Round, known: truths.Known) -> Integers:
    """Those that are already held or confirmed are judged too, so that no others follow them."""
    target = round.contest.target
    stored = StoredRound(round)
    rows = np.flatnonzero(known.is_scored | known.is_held)
    if not stored.counted or not rows.size:
        return rows[:0]
    y = known.given
    entries = Entries(stored, list(stored.counted), target)
    parts = [
        measure_misses(target.marginal, target.marginals(predictions), y[part])
        for part, predictions in entries.in_parts(rows)
    ]
    misses = Misses(*np.concatenate(parts, axis=1))
    doubtful = rows[find_doubtful(misses, y[rows])]
    return doubtful[known.is_scored[doubtful] & ~known.is_confirmed[doubtful]]


@transaction.atomic
def _hold(round: Round, version: Truth, known: truths.Known, rows: Integers) -> None:
    contest = round.contest
    contest.lock()
    if round.truths.filter(pk__gt=version.pk).exists():  # That one is looked at next.
        return
    known.hold(rows)
    # As of the same moment, so that no round is left with a history that has them. But a round
    # that was published from them must still replay as it was.
    published_since = contest.rounds.exclude(published=None).filter(closes__gt=version.recorded)
    truths.add_version(
        round, known, recorded=None if published_since.exists() else version.recorded
    )
    (ids,) = round.read_questions().take(rows[:1]).to_pylist()
    first = f"{contest.target.show_truth(known.held[rows[0]])} for {', '.join(ids.values())!r}"
    held = f"Held {plural(len(rows), 'truth')} of {round.name!r}, as far from every entrant."
    contest.log(None, f"{held} The first is {first}.")
