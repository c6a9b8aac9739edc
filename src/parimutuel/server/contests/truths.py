"""A round's truth, which changes a row at a time and keeps every version."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
from django.db import transaction
from django.utils import timezone
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.server.contests.rounds import SHOWN_ROWS, refresh
from parimutuel.server.models import Blob, Round, Truth, read_arrays
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal
from parimutuel.targets.target import Target

# A question's status is stored as its position here.
STATUSES = ("unknown", "provisional", "final", "void")
UNKNOWN, PROVISIONAL, FINAL, VOID = range(len(STATUSES))
Statuses = NDArray[np.uint8 | np.intp]

PUBLIC_SHARE = 0.3  # Of a fixed test set, unless its truth says which rows are public.


class Known(NamedTuple):
    """For each question. `y` is NaN unless the status is provisional or final."""

    y: Floats
    status: Statuses
    is_public: Mask  # On a fixed test set.

    @property
    def is_scored(self) -> Mask:
        return np.isin(self.status, [PROVISIONAL, FINAL])


class Change(NamedTuple):
    """New values for the questions at `rows`."""

    rows: Integers
    y: Floats
    status: Statuses
    is_public: Mask | None  # None leaves it as it was.


def read_known(truth: Truth) -> Known:
    return Known(**read_arrays(truth.arrays_id))


def unknown(round: Round) -> Known:
    """The truth before any is given.

    A fixed test set's public rows are drawn at random, from a seed that nobody can know. After
    the close there is no use for any, so all the rows are scored.
    """
    n_questions = round.n_questions
    has_public_rows = round.contest.is_fixed and not round.is_frozen
    n_public = int(PUBLIC_SHARE * n_questions) if has_public_rows else 0
    return Known(
        y=np.full((n_questions, *round.contest.target.truth_shape), np.nan),
        status=np.full(n_questions, UNKNOWN, np.uint8),
        is_public=np.random.default_rng().permutation(n_questions) < n_public,
    )


def changed_rows(before: Known | None, after: Known) -> Integers:
    if before is None:
        return np.flatnonzero(after.status != UNKNOWN)
    has_new_status = before.status != after.status
    has_new_usage = before.is_public != after.is_public
    return np.flatnonzero(has_new_status | has_new_usage | _differs(before.y, after.y))


def void_all(scope: Scope) -> Truth:
    n_questions = scope.round.n_questions
    change = Change(
        rows=np.arange(n_questions),
        y=unknown(scope.round).y,
        status=np.full(n_questions, VOID),
        is_public=None,
    )
    return apply_change(scope, change, file=None)


@transaction.atomic
def apply_change(scope: Scope, change: Change, file: Blob | None) -> Truth:
    """Store and log a new version. `file` is the upload that the change was read from."""
    contest = scope.contest
    round = scope.round
    contest.lock()
    refresh(round)
    last = round.truths.last()
    known = read_known(last) if last else unknown(round)

    if change.is_public is not None:
        moves_public_rows = (known.is_public[change.rows] != change.is_public).any()
        if moves_public_rows and last and round.submissions.exists():
            text = "The public rows cannot change once entrants have been scored on them."
            raise Refusal(409, text, "file")
        known.is_public[change.rows] = change.is_public
    n_corrected = int(_differs(known.y[change.rows], change.y).sum())
    known.y[change.rows] = change.y
    known.status[change.rows] = change.status
    truth = add_version(round, known, file=file.store() if file else None)

    counts = _count_by_status(change.status)
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    if n_corrected:
        summary += f"; {n_corrected:,} corrected"
    contest.log(scope.person, f"Set the truth of {round.name!r}: {summary}.")
    return truth


def add_version(
    round: Round, known: Known, *, file: Blob | None = None, recorded: datetime | None = None
) -> Truth:
    """The caller must hold the contest's lock. By default the version is recorded as of now."""
    contest = round.contest
    contest.outdate_standings()
    counts = _count_by_status(known.status)
    if contest.is_fixed:
        counts["public"] = int(known.is_public.sum())
    first_rows = zip(known.y[:SHOWN_ROWS], known.status[:SHOWN_ROWS], strict=True)
    return round.truths.create(
        arrays=Blob.of_arrays(**known._asdict()).store(),
        counts=counts,
        first_values=[_as_text(contest.target, y, status) for y, status in first_rows],
        file=file,
        recorded=recorded or timezone.now(),
    )


def _differs(one: Floats, other: Floats) -> Mask:
    """The rows for which both have a truth, and not the same."""
    gaps = np.abs(one - other).reshape(len(one), -1)
    return np.asarray((gaps > 0).any(axis=1))


def _count_by_status(status: Statuses) -> dict[str, int]:
    counts = np.bincount(status, minlength=len(STATUSES))
    return dict(zip(STATUSES, counts.tolist(), strict=True))


def _as_text(target: Target, y: Floats, status: int) -> str:
    if status == UNKNOWN:
        return ""
    if status == VOID:
        return "void"
    if status == PROVISIONAL:
        return f"{target.show_truth(y)} (provisional)"
    return target.show_truth(y)
