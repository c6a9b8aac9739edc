"""An organiser's file of truth, read as a change to a round's truth."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Integers, answered
from parimutuel.core.checks import listed, plural
from parimutuel.inputs.questions import locate_questions
from parimutuel.server import limits
from parimutuel.server.contests.truths import STATUSES, VOID, Change, apply_change
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.models import Blob, Contest, Truth
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal
from parimutuel.tables.table import Table

_GIVEN_STATUSES = STATUSES[1:]  # A file cannot make a truth unknown again.
_USAGES = ("private", "public")


class _Columns(NamedTuple):
    """What each of a file's columns is for, ids aside."""

    truth: list[str]
    is_truth_guessed: bool  # No column has the truth's name.
    status: str | None
    usage: str | None
    unused: list[str]


def record(scope: Scope, upload: Upload, status: str = "final") -> tuple[Truth, list[str]]:
    """Set the rows that the file lists. `status` is for those that give none of their own."""
    if status not in _GIVEN_STATUSES:
        raise Refusal(422, f"The status must be one of {', '.join(_GIVEN_STATUSES)}.", "status")
    questions = scope.round.read_questions()

    def read(table: Table) -> Change:
        return _read_change(scope.contest, table, questions, status)

    change, notes = read_upload(upload, scope.contest.id_columns, read)
    if not change.rows.size:
        raise Refusal(422, "The file holds no truth: every row is empty.", "file")
    truth = apply_change(scope, change, Blob.of(upload.data))
    if truth.counts.get("public") == scope.round.n_questions:
        notes.append("Every row is public, so none is left for the final standings.")
    return truth, notes


def _read_change(
    contest: Contest, table: Table, questions: pa.Table, default_status: str
) -> Change:
    target = contest.target
    columns = _find_columns(contest, table, may_guess=default_status != "void")
    rows = locate_questions(table, questions)
    status = _read_statuses(table, columns.status, default_status)
    is_void = status == VOID
    is_public = None
    if contest.is_fixed and columns.usage:
        is_public = _read_choices(table, columns.usage, _USAGES) == _USAGES.index("public")

    y = np.full((len(table), *target.truth_shape), np.nan)
    if not is_void.all():  # To void rows, their ids are enough.
        y = _read_values(contest, table, [table.find(name) for name in columns.truth])
        if columns.is_truth_guessed:
            table.note(f"took the column {columns.truth[0]!r} as the truth.")
    if columns.unused:
        table.note(f"left out {listed(columns.unused)}.")

    kept = answered(y) | is_void
    if not kept.all():
        table.note(f"left as they were: {plural((~kept).sum(), 'row')} with an empty truth.")
    y[is_void] = np.nan
    if is_public is not None:
        is_public = is_public[kept]
    return Change(rows[kept], y[kept], status[kept], is_public)


def _find_columns(contest: Contest, table: Table, *, may_guess: bool) -> _Columns:
    ids = [table.find(name) for name in contest.id_columns]
    truth = contest.target.truth_columns
    matches = [table.match(name) for name in truth]

    def unless_taken(name: str) -> str | None:
        """An id or a label may itself be called `status` or `usage`."""
        column = table.match(name)
        return None if column in ids or column in matches else column

    status = unless_taken("status")
    usage = unless_taken("usage")
    used = {*ids, *matches, status, usage}
    unused = [name for name in table.names if name not in used]

    lacks_sole_truth_column = matches == [None]
    if may_guess and lacks_sole_truth_column and len(unused) == 1:
        truth = [unused.pop()]
    return _Columns(truth, lacks_sole_truth_column, status, usage, unused)


def _read_statuses(table: Table, column: str | None, default: str) -> Integers:
    if not column:
        return np.full(len(table), STATUSES.index(default))
    codes = np.array([STATUSES.index(name) for name in _GIVEN_STATUSES])
    return codes[_read_choices(table, column, _GIVEN_STATUSES, default)]


def _read_choices(
    table: Table, column: str, choices: tuple[str, ...], default: str | None = None
) -> Integers:
    """Each cell's position among `choices`. With no `default`, an empty cell is a fault."""
    cells = pc.utf8_lower(table.cells(column))
    matches = pc.index_in(cells, pa.array(choices))
    positions = np.asarray(pc.fill_null(matches, -1), np.intp)
    if default is not None:
        is_empty = np.asarray(pc.equal(cells, ""))
        positions = np.where(is_empty, choices.index(default), positions)
    table.refuse(positions < 0, column, f"is not one of {', '.join(choices)}")
    return positions


def _read_values(contest: Contest, table: Table, names: list[str]) -> Floats:
    y = contest.target.read_truth(table, names).copy()
    limits.refuse_large_numbers(table, names, y.reshape(len(y), -1))
    if undefined := contest.metric.undefined:
        table.refuse(undefined.find(y), names[0], undefined.reason)
    return y
