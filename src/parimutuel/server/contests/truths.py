"""A round's truth, which changes a row at a time and keeps every version."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.db import transaction

from parimutuel.core.arrays import Floats, Integers, Mask, answered
from parimutuel.core.checks import listed, plural
from parimutuel.inputs.questions import locate_questions
from parimutuel.server.contests.rounds import SHOWN_ROWS, refresh
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.kinds import Kind
from parimutuel.server.models import Blob, Round, Truth, read_arrays
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal
from parimutuel.tables.table import Table

STATUSES = ("unknown", "provisional", "final", "void")
UNKNOWN, PROVISIONAL, FINAL, VOID = range(4)
_USAGES = ("private", "public")
PUBLIC_SHARE = 0.3


class Known(NamedTuple):
    """For each question. `y` is NaN unless the status is provisional or final."""

    y: Floats
    status: Any
    is_public: Mask  # On a fixed test set.

    @property
    def is_scored(self) -> Mask:
        return np.isin(self.status, [PROVISIONAL, FINAL])


class Change(NamedTuple):
    rows: Integers
    y: Floats
    status: Any
    is_public: Mask | None


def read_known(truth: Truth) -> Known:
    return Known(**read_arrays(truth.arrays_id))


def changed_rows(before: Known | None, after: Known) -> Integers:
    if before is None:
        return np.flatnonzero(after.status != UNKNOWN)
    is_moved = (before.status != after.status) | (before.is_public != after.is_public)
    return np.flatnonzero(is_moved | _differs(before.y, after.y))


def _differs(one: Floats, other: Floats) -> Mask:
    """The rows for which both have a truth, and not the same."""
    return np.asarray((np.abs(one - other).reshape(len(one), -1) > 0).any(axis=1))


def record(scope: Scope, upload: Upload, status: str = "final") -> tuple[Truth, list[str]]:
    """Set the rows that the file lists. `status` is for those that give none of their own."""
    if status not in STATUSES[1:]:
        raise Refusal(422, f"The status must be one of {', '.join(STATUSES[1:])}.", "status")
    questions = scope.round.read_questions()
    change, notes = read_upload(
        upload,
        scope.contest.id_columns,
        lambda table: _read(scope, table, questions, STATUSES.index(status)),
    )
    if not change.rows.size:
        raise Refusal(422, "The file holds no truth: every row is empty.", "file")
    truth = _apply(scope, change, Blob.of(upload.data))
    if truth.counts.get("public") == scope.round.n_questions:
        notes.append("Every row is public, so none is left for the final standings.")
    return truth, notes


def void_all(scope: Scope) -> Truth:
    n, y = scope.round.n_questions, unknown(scope.round).y
    return _apply(scope, Change(np.arange(n), y, np.full(n, VOID), None), None)


def _read(scope: Scope, table: Table, questions: Any, usual: int) -> Change:
    ids = [table.find(name) for name in scope.contest.id_columns]
    kind, wanted = scope.contest.kind, scope.contest.kind.truth_columns
    found = [table.match(name) for name in wanted]
    named = {name: table.match(name) for name in ("status", "usage")}
    named = {name: it for name, it in named.items() if it not in [*ids, *found]}
    others = [it for it in table.names if it not in {*ids, *found, *named.values()}]
    if found == [None] and len(others) == 1 and usual != VOID:
        wanted = [others.pop()]
    rows, status = locate_questions(table, questions), np.full(len(table), usual)
    if name := named.get("status"):
        status = _choices(table, name, STATUSES[1:], usual - 1) + 1
    usage = named.get("usage") if scope.contest.is_fixed else None
    is_public = _choices(table, usage, _USAGES, None) == 1 if usage else None

    y = np.full((len(table), *kind.truth_shape), np.nan)
    if (status != VOID).any():
        y = kind.read_truth(table, list(map(table.find, wanted))).copy()
        if found == [None]:
            table.note(f"took the column {wanted[0]!r} as the truth.")
    if others:
        table.note(f"left out {listed(others)}.")
    kept = answered(y) | (status == VOID)
    if not kept.all():
        table.note(f"left as they were: {plural((~kept).sum(), 'row')} with an empty truth.")
    y[status == VOID] = np.nan
    return Change(rows[kept], y[kept], status[kept], None if is_public is None else is_public[kept])


def _choices(table: Table, name: str, choices: tuple[str, ...], if_empty: int | None) -> Integers:
    cells = pc.utf8_lower(table.cells(name))
    found = np.asarray(pc.fill_null(pc.index_in(cells, pa.array(choices)), -1), np.intp)
    if if_empty is not None:
        found = np.where(np.asarray(pc.equal(cells, "")), if_empty, found)
    table.refuse(found < 0, name, f"is not one of {', '.join(choices)}")
    return found


@transaction.atomic
def _apply(scope: Scope, change: Change, file: Blob | None) -> Truth:
    contest, round = scope.contest, scope.round
    contest.lock()
    refresh(round)
    last = round.truths.last()
    y, status, is_public = known = read_known(last) if last else unknown(round)
    if change.is_public is not None and (is_public[change.rows] != change.is_public).any():
        if last and round.submissions.exists():
            text = "The public rows cannot change once entrants have been scored on them."
            raise Refusal(409, text, "file")
        is_public[change.rows] = change.is_public
    n_corrected = int(_differs(y[change.rows], change.y).sum())
    y[change.rows], status[change.rows] = change.y, change.status
    truth = add_version(round, known, file=file and file.store())
    made = ", ".join(f"{n:,} {name}" for name, n in _count(change.status).items() if n)
    corrected = f"; {n_corrected:,} corrected" * bool(n_corrected)
    contest.log(scope.person, f"Set the truth of {round.name!r}: {made}{corrected}.")
    return truth


def add_version(round: Round, known: Known, **fields: Any) -> Truth:
    """Once its contest is locked."""
    contest, (y, status, is_public) = round.contest, known
    contest.outdate_standings()
    return round.truths.create(
        arrays=Blob.of_arrays(**known._asdict()).store(),
        counts=_count(status) | ({"public": int(is_public.sum())} if contest.is_fixed else {}),
        first_values=[
            _shown(contest.kind, *it) for it in zip(y[:SHOWN_ROWS], status, strict=False)
        ],
        **fields,
    )


def unknown(round: Round) -> Known:
    """With public rows drawn at random, from a seed that nobody can know.

    After the close there is no use for any, so all the rows are scored.
    """
    n, has_public = round.n_questions, round.contest.is_fixed and not round.is_frozen
    is_public = np.random.default_rng().permutation(n) < int(PUBLIC_SHARE * n) * has_public
    return Known(
        np.full((n, *round.contest.kind.truth_shape), np.nan), np.zeros(n, np.uint8), is_public
    )


def _count(status: Any) -> dict[str, int]:
    return dict(zip(STATUSES, np.bincount(status, minlength=len(STATUSES)).tolist(), strict=True))


def _shown(kind: Kind, y: Any, status: int) -> str:
    if status in {UNKNOWN, VOID}:
        return "void" * int(status == VOID)
    return kind.show_truth(y) + " (provisional)" * int(status == PROVISIONAL)
