"""A round's questions, each known by one or more id columns, and the rows that answer them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Integers
from parimutuel.core.errors import InputError, raise_together
from parimutuel.inputs.rewritten_ids import restored_ids
from parimutuel.tables.table import Table
from parimutuel.tables.write import unescaped

_JOINT = "\x1f"  # A control character, which no id may hold.
_MOST_QUOTED = 60  # characters
MAX_ID_LENGTH = 200


class Match(NamedTuple):
    """One reading of a table's ids, and the position of each row's question, or -1."""

    ids: pa.Table
    positions: Integers

    @property
    def n_unknown(self) -> int:
        return int((self.positions < 0).sum())


def read_questions(table: Table, names: Sequence[str]) -> pa.Table:
    """An Arrow table of the id columns, as text. No two of its rows are the same."""
    for name in names:
        refuse_unfit_ids(table, name)
    ids = pa.table([unescaped(table.cells(name)) for name in names], names=list(names))
    keys = joined(ids)
    _refuse_repeats(table, names, np.asarray(pc.index_in(keys, keys)))
    return ids


def refuse_unfit_ids(table: Table, name: str) -> None:
    """Each cell must be one short line."""
    cells = table.filled(name)
    has_control_character = np.asarray(pc.match_substring_regex(cells, r"\p{Cc}"))
    table.refuse(has_control_character, name, "holds a line break or another control character")
    is_long = np.asarray(pc.utf8_length(cells)) > MAX_ID_LENGTH
    table.refuse(is_long, name, f"is longer than {MAX_ID_LENGTH} characters")


def locate_questions(table: Table, questions: pa.Table) -> Integers:
    """For each row of the table, the position of its question. No two may have the same."""
    positions = find_questions(table, questions)
    _, first_rows, group = np.unique(positions, return_index=True, return_inverse=True)
    _refuse_repeats(table, questions.column_names, first_rows[group])
    return positions


def find_questions(table: Table, questions: pa.Table) -> Integers:
    """For each row of the table, the position of its question, which must be one of these."""
    names = questions.column_names
    given = pa.table([unescaped(table.filled(name)) for name in names], names=names)
    best, *rivals = best_matches(given, questions)

    def unknown(row: int) -> InputError:
        text = (
            f"{_quote(given, row)} is not one of the round's questions, "
            f"whose ids are written like {_quote(questions, 0)}"
        )
        column = _column_at_fault(questions, [best, *rivals], row)
        return table.fault(text, row, column=table.find(column))

    raise_together(unknown(int(row)) for row in np.flatnonzero(best.positions < 0))
    for rival in rivals:
        _refuse_differences(table, best.ids, rival.ids)
    _note_restored(table, given, best.ids)
    return best.positions


def respelled(ids: pa.Table, questions: pa.Table) -> pa.Table:
    """Some of the id columns as the questions spell them, if a spreadsheet has made `6` of `06`."""
    series = questions.group_by(ids.column_names, use_threads=False).aggregate([])
    best, *_ = best_matches(ids, series)
    return best.ids


def best_matches(ids: pa.Table, questions: pa.Table) -> list[Match]:
    """The ids as they stand, if all are known; else the readings that leave the fewest unknown."""
    exact = Match(ids, positions_in(questions, ids))
    if not exact.n_unknown:
        return [exact]
    matches = [exact]
    for reading in restored_ids(ids, questions):
        if not any(reading.equals(match.ids) for match in matches):
            matches.append(Match(reading, positions_in(questions, reading)))
    fewest = min(match.n_unknown for match in matches)
    return [match for match in matches if match.n_unknown == fewest]


def _refuse_differences(table: Table, ids: pa.Table, rival: pa.Table) -> None:
    for name in ids.column_names:
        differs = np.asarray(pc.not_equal(ids[name], rival[name]))
        advice = "write dates as the template does, or save the file as .xlsx"
        table.refuse(differs, name, partial(_either, ids[name], rival[name]), advice)


def _either(one: pa.ChunkedArray, other: pa.ChunkedArray, row: int) -> str:
    return f"could be {one[row].as_py()!r} or {other[row].as_py()!r}, and the round asks for both"


def _note_restored(table: Table, given: pa.Table, ids: pa.Table) -> None:
    if ids is given:
        return
    for name in ids.column_names:
        row = pc.index(pc.not_equal(given[name], ids[name]), True).as_py()
        if row >= 0:
            example = f"{given[name][row].as_py()!r} is {ids[name][row].as_py()!r}"
            table.note(f"matched the column {name!r} to the round's spelling, so {example}.")


def _column_at_fault(questions: pa.Table, matches: list[Match], row: int) -> str:
    """The first whose cell no question has; or the very first, if only the combination is new."""
    for name in questions.column_names:
        if all(pc.index(questions[name], match.ids[name][row]).as_py() < 0 for match in matches):
            return name
    return questions.column_names[0]


def positions_in(questions: pa.Table, ids: pa.Table) -> Integers:
    """Of each row of a table of ids; -1 for one that is not there."""
    positions = pc.index_in(joined(ids), joined(questions))
    return np.asarray(pc.fill_null(positions, -1), np.intp)


def joined(ids: pa.Table) -> pa.Array:
    """One text for each row of a table of ids."""
    return pc.binary_join_element_wise(*ids.columns, _JOINT).combine_chunks()


def _quote(ids: pa.Table, row: int) -> str:
    return ", ".join(repr(column[row].as_py()[:_MOST_QUOTED]) for column in ids.columns)


def _refuse_repeats(table: Table, names: Sequence[str], first_rows: Integers) -> None:
    """`first_rows` gives each row the first that has the same question."""
    table.refuse(
        first_rows != np.arange(len(first_rows)),
        names[0],
        lambda row: f"is for the same question as line {table.lines[first_rows[row]]}",
    )
