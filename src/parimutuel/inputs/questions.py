"""A round's questions, each known by one or more id columns, and the rows that answer them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Integers
from parimutuel.core.errors import InputError, raise_together
from parimutuel.tables.table import Table
from parimutuel.tables.write import unescaped

_JOINT = "\x1f"
MAX_ID_LENGTH = 200


def read_questions(table: Table, names: Sequence[str]) -> Any:
    """An Arrow table of the id columns, as text. No two of its rows are the same."""
    for name in names:
        cells = table.filled(name)
        is_odd = np.asarray(pc.match_substring_regex(cells, r"\p{Cc}"))
        table.refuse(is_odd, name, "holds a line break or another control character")
        is_long = np.asarray(pc.utf8_length(cells)) > MAX_ID_LENGTH
        table.refuse(is_long, name, f"is longer than {MAX_ID_LENGTH} characters")
    ids = pa.table([unescaped(table.cells(name)) for name in names], names=list(names))
    keys = joined(ids)
    _refuse_repeats(table, names, np.asarray(pc.index_in(keys, keys)))
    return ids


def locate_questions(table: Table, questions: Any) -> Integers:
    """For each row of the table, the position of its question. No two may have the same."""
    rows = find_questions(table, questions)
    _, first, position = np.unique(rows, return_index=True, return_inverse=True)
    _refuse_repeats(table, questions.column_names, first[position])
    return rows


def find_questions(table: Table, questions: Any) -> Integers:
    names = questions.column_names
    ids = pa.table([unescaped(table.filled(name)) for name in names], names=names)
    rows = positions_in(questions, ids)

    def unknown(row: Any) -> InputError:
        strange = (it for it in names if pc.index(questions[it], ids[it][row]).as_py() < 0)
        text = (
            f"{_quote(ids, row)} is not one of the round's questions, "
            f"whose ids are written like {_quote(questions, 0)}"
        )
        return table.fault(text, row, column=table.find(next(strange, names[0])))

    raise_together(map(unknown, np.flatnonzero(rows < 0)))
    return rows


def positions_in(questions: Any, ids: Any) -> Integers:
    """Of each row of a table of ids; -1 for one that is not there."""
    return np.asarray(pc.fill_null(pc.index_in(joined(ids), joined(questions)), -1), np.intp)


def joined(ids: Any) -> Any:
    """One text for each row of a table of ids."""
    return pc.binary_join_element_wise(*ids.columns, _JOINT).combine_chunks()


def _quote(ids: Any, row: Any) -> str:
    return ", ".join(repr(column[row].as_py()[:60]) for column in ids.columns)


def _refuse_repeats(table: Table, names: Sequence[str], first: Any) -> None:
    table.refuse(
        first != np.arange(len(first)),
        names[0],
        lambda row: f"is for the same question as line {table.lines[first[row]]}",
    )
