"""An organiser's file of truth, read as a change to a round's truth."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers, Mask, answered
from parimutuel.core.checks import listed, plural
from parimutuel.inputs.questions import locate_questions
from parimutuel.server import limits
from parimutuel.server.contests.truth.truth_changes import Changed, apply_change
from parimutuel.server.contests.truth.truths import FINAL, STATUSES, VOID, Known
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.models import Blob, Contest, Round
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal
from parimutuel.tables.numbers import is_missing
from parimutuel.tables.table import Table

PUBLIC_SHARE = 0.3  # Of a fixed test set, in the usual random split.

# To confirm a truth makes it final, however far it is from the entrants.
_GIVEN_STATUSES = ("provisional", "final", "void", "confirmed")
_USAGES = ("private", "public", "ignored")


class _Rows(NamedTuple):
    """What a file says of the questions that it lists."""

    questions: Integers
    y: Floats  # NaN for one that is void, or that the file leaves empty.
    status: Integers
    is_confirmed: Mask
    is_public: Mask | None  # None if the file does not say.

    @property
    def is_set(self) -> Mask:
        return answered(self.y) | (self.status == VOID)


class _Columns(NamedTuple):
    """What each of a file's columns is for, ids aside."""

    truth: list[str]
    is_truth_guessed: bool  # No column has the truth's name.
    status: str | None
    usage: str | None
    unused: list[str]


def record(
    scope: Scope, upload: Upload, status: str = "final", public_share: float | None = None
) -> tuple[Changed, list[str]]:
    """Set the rows that the file lists. `status` is for those that give none of their own.

    `public_share` of them are made public, at random. By default it is `PUBLIC_SHARE` for a fixed
    test set's first file, unless that says which rows are public; and else none.
    """
    if status not in _GIVEN_STATUSES:
        raise Refusal(422, f"The status must be one of {', '.join(_GIVEN_STATUSES)}.", "status")
    contest = scope.contest
    round = scope.round
    questions = round.read_questions()
    read = partial(_read_rows, contest, questions, status)
    rows, notes = read_upload(upload, contest.id_columns, read)
    if not rows.is_set.any() and rows.is_public is None:
        raise Refusal(422, "The file holds no truth: every row is empty.", "file")
    _check_share(contest, rows, public_share)

    def edit(known: Known) -> None:
        is_set = rows.is_set
        known.set(rows.questions[is_set], rows.y[is_set], rows.status[is_set])
        known.confirm(rows.questions[is_set & rows.is_confirmed])
        if rows.is_public is not None:
            known.is_public[rows.questions] = rows.is_public
        elif share := _share_to_draw(round, public_share):
            # From a seed that nobody can know.
            drawn = np.random.default_rng().permutation(rows.questions[answered(rows.y)])
            known.is_public[drawn] = np.arange(len(drawn)) < int(share * len(drawn))

    changed = apply_change(scope, edit, Blob.of(upload.data))
    if round.is_frozen and not contest.target.is_bounded and not rows.is_confirmed.all():
        notes.append("In a moment, any truth that is far from every entrant is held for your word.")
    n_public = changed.truth.counts.get("public")
    if n_public == round.n_questions:
        notes.append("Every row is public, so none is left for the final standings.")
    if n_public == 0 and not round.is_frozen:
        notes.append("No row is public, so entrants see no score until the deadline.")
    return changed, notes


def _check_share(contest: Contest, rows: _Rows, share: float | None) -> None:
    if not share:
        return
    if not contest.is_fixed:
        raise Refusal(422, "Only a fixed test set has public rows.", "public_share")
    if not 0 < share <= 1:
        raise Refusal(422, "Give a share from 0 to 1.", "public_share")
    if rows.is_public is not None:
        text = "The file's usage column says which rows are public, so ask for no random split."
        raise Refusal(422, text, "file")


def _share_to_draw(round: Round, asked: float | None) -> float:
    """After the close there is no use for public rows, so all are scored."""
    if not round.contest.is_fixed or round.is_frozen:
        return 0.0
    if asked is None:
        return 0.0 if round.truths.exists() else PUBLIC_SHARE
    return asked


def _read_rows(contest: Contest, questions: pa.Table, default_status: str, table: Table) -> _Rows:
    columns = _find_columns(contest, table, may_guess=default_status != "void")
    places = locate_questions(table, questions)
    words = _read_statuses(table, columns.status, default_status)
    is_marked_void = words == "void"
    is_public = None
    if contest.is_fixed and columns.usage:
        usages = np.array(_USAGES)[_read_choices(table, columns.usage, _USAGES)]
        is_public = usages == "public"
        words[usages == "ignored"] = "void"
    is_void = words == "void"

    y = np.full((len(table), *contest.target.truth_shape), np.nan)
    if not is_void.all():  # To void rows, their ids are enough.
        names = [table.find(name) for name in columns.truth]
        y[~is_void] = _read_values(contest, table, names, ~is_void)
        if columns.is_truth_guessed:
            table.note(f"took the column {columns.truth[0]!r} as the truth.")
    if columns.unused:
        table.note(f"left out {listed(columns.unused)}.")
    if default_status != "void":
        _note_dropped_values(table, columns, is_marked_void)
    _note_other_statuses(table, columns, words, default_status, answered(y))
    if n_empty := int((~answered(y) & ~is_void).sum()):
        table.note(f"left as they were: {plural(n_empty, 'row')} with an empty truth.")

    status = np.full(len(table), FINAL)
    for code, word in enumerate(STATUSES):
        status[words == word] = code
    return _Rows(places, y, status, words == "confirmed", is_public)


def _note_dropped_values(table: Table, columns: _Columns, is_void: Mask) -> None:
    column = table.match(columns.truth[0])
    if column is None:
        return
    is_dropped = is_void & ~np.asarray(is_missing(table.cells(column)))
    if is_dropped.any():
        text = f"did not record the truth of {plural(is_dropped.sum(), 'row')} that the file voids."
        advice = "to score such a row, change its status to final"
        table.notes.append(
            replace(table.point_at(int(is_dropped.argmax())), text=text, advice=advice)
        )


def _note_other_statuses(
    table: Table, columns: _Columns, words: NDArray[np.str_], default: str, has_truth: Mask
) -> None:
    others, counts = np.unique(words[has_truth & (words != default)], return_counts=True)
    for word, count in zip(others, counts, strict=True):
        rows = plural(count, "row")
        table.note(f"the column {columns.status!r} made {rows} {word}, and not {default}.")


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


def _read_statuses(table: Table, column: str | None, default: str) -> NDArray[np.str_]:
    # A download has the word "held", which is no instruction.
    choices = (*_GIVEN_STATUSES, "held")
    meanings = np.array([*_GIVEN_STATUSES, default])
    if not column:
        return np.full(len(table), default, meanings.dtype)
    return meanings[_read_choices(table, column, choices, default)]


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


def _read_values(contest: Contest, table: Table, names: list[str], is_wanted: Mask) -> Floats:
    """Whatever the other rows hold is no fault."""
    part = table.select({name: name for name in names})
    part.keep(np.flatnonzero(is_wanted))
    y = contest.target.read_truth(part, names)
    limits.refuse_large_numbers(part, names, y.reshape(len(y), -1))
    if undefined := contest.metric.undefined:
        part.refuse(undefined.find(y), names[0], undefined.reason)
    return y
