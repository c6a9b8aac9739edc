"""What an organiser can do to a round's truth. Each change says what it did."""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from django.db import transaction

from parimutuel.core.arrays import Mask, answered
from parimutuel.core.checks import plural
from parimutuel.server.contests.rounds import refresh
from parimutuel.server.contests.truth import truths
from parimutuel.server.contests.truth.truths import FINAL, PROVISIONAL, UNKNOWN, VOID, Known
from parimutuel.server.models import Blob, Round, Truth
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal


class Changed(NamedTuple):
    truth: Truth  # The latest version, which is no new one if nothing changed.
    text: str
    counts: Counter[str]  # Of rows, by what happened to them.


def void_all(scope: Scope) -> Changed:
    def void(known: Known) -> None:
        known.set(np.arange(len(known.y)), np.full(known.y.shape, np.nan), VOID)

    return apply_change(scope, void)


def confirm_held(scope: Scope, seen: Truth) -> Changed:
    """Only those that were held in the version that the organiser saw."""
    shown = truths.read_known(seen)

    def confirm(known: Known) -> None:
        is_as_seen = shown.is_held & ~truths.has_new_value(shown, known)
        known.confirm(np.flatnonzero(known.is_held & is_as_seen))

    return apply_change(scope, confirm)


def restore(scope: Scope, version: Truth) -> Changed:
    """Its truths and their statuses, as a new version. The public rows stay as they are."""
    earlier = truths.read_known(version)

    def go_back(known: Known) -> None:
        for field in set(Known._fields) - {"is_public"}:
            getattr(known, field)[:] = getattr(earlier, field)

    number = scope.round.truths.filter(pk__lte=version.pk).count()
    return apply_change(scope, go_back, how=f" as in version {number}")


@transaction.atomic
def apply_change(
    scope: Scope, edit: Callable[[Known], None], file: Blob | None = None, how: str = ""
) -> Changed:
    """Store and log a new version. `file` is the upload that the change was read from."""
    contest = scope.contest
    round = scope.round
    contest.lock()
    refresh(round)
    last = round.truths.last()
    before = truths.read_known(last) if last else truths.unknown(round)
    known = deepcopy(before)
    edit(known)
    _keep_scored_rows_apart(round, before.is_public != known.is_public)

    counts = _count_changes(before, known)
    if last and not counts:
        return Changed(last, "Nothing changed: the truth was already so.", counts)
    truth = truths.add_version(round, known, file=file.store() if file else None)
    changes = describe(counts) or "no row changed"
    contest.log(scope.person, f"Set the truth of {round.name!r}{how}: {changes}.")
    return Changed(truth, f"The truth is recorded{how}: {changes}.", counts)


def _keep_scored_rows_apart(round: Round, is_moved: Mask) -> None:
    """A row may become public or private until it has had a truth while there are uploads."""
    if not is_moved.any() or not round.submissions.exists():
        return
    for version in round.truths.all():
        if (is_moved & answered(truths.read_known(version).given)).any():
            text = "The public rows cannot change once entrants have been scored on them."
            raise Refusal(409, text, "file")


def _count_changes(before: Known, after: Known) -> Counter[str]:
    had_value = answered(before.given)
    has_value = answered(after.given)
    is_same = ~truths.has_new_value(before, after)

    def became(status: int) -> Mask:
        return (after.status == status) & (before.status != status)

    changes = {
        "new and final": ~had_value & (after.status == FINAL),
        "new and provisional": ~had_value & (after.status == PROVISIONAL),
        "corrected": had_value & has_value & ~is_same,
        "made final": had_value & became(FINAL),
        "made provisional": had_value & became(PROVISIONAL),
        "made void": became(VOID),
        "made unknown again": became(UNKNOWN),
        "confirmed": after.is_confirmed & ~(before.is_confirmed & is_same),
        "no longer confirmed": before.is_confirmed & ~after.is_confirmed & is_same,
        "made public": after.is_public & ~before.is_public,
        "made private": before.is_public & ~after.is_public,
    }
    return Counter({what: int(rows.sum()) for what, rows in changes.items() if rows.any()})


def describe(counts: Counter[str]) -> str:
    return ", ".join(f"{plural(count, 'row')} {what}" for what, count in counts.items())
