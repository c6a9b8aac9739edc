"""Several models' tables of predictions, each read alone, and then lined up by id."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Integers, answered
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import Note
from parimutuel.core.progress import counted
from parimutuel.inputs.ids import locate, read_ids
from parimutuel.inputs.names import name_key
from parimutuel.inputs.predictions import Schema, read_predictions
from parimutuel.inputs.stack import Stack
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column

_COMPARED_ROWS = 1000


@dataclass
class Lineup:
    """`stack` has a row for each of `ids`. `schema` has any classes that the tables added."""

    stack: Stack
    ids: Any
    schema: Schema
    id_column: Column | None = None
    lone_columns: dict[str, str] = field(default_factory=dict)  # Of the models that have only one.
    abstentions: dict[str, int] = field(default_factory=dict)
    headers: set[str] = field(default_factory=set)  # All the tables' names of columns.
    notes: list[Note] = field(default_factory=list)


def line_up_held_out(
    sources: dict[str, Source], schema: Schema, options: ReadOptions, ids: Any, truth: Any
) -> Lineup:
    """`truth` holds each id's cell of the target, which serves only for notes."""
    lineup = Lineup(Stack(len(sources)), ids, schema)

    def match(table: Table, own: Any, columns: list[str]) -> Integers:
        rows = locate(table, schema.id, own, ids)
        if n_spare := len(table) - int((rows >= 0).sum()):
            table.note(f"left out {plural(n_spare, 'row')} with no truth.")
        _note_namesake(table, schema.target, columns, rows, truth)
        return rows

    _read_all(lineup, sources, list(sources), options, match)
    if added := (lineup.schema.classes or [])[schema.n_known or 0 :]:
        lineup.notes.append(
            Note(f"The models predict {listed(added)}, which the truth never holds.")
        )
    return lineup


def line_up_tests(
    sources: dict[str, Source],
    names: Sequence[str],
    schema: Schema,
    options: ReadOptions,
    lone_columns: dict[str, str],
) -> Lineup:
    """The rows are every id in these tables, in order of first appearance."""
    lineup = Lineup(Stack(len(names)), None, schema, lone_columns=dict(lone_columns))
    given: list[Any] = []

    def match(table: Table, own: Any, columns: list[str]) -> Integers:
        known = own if lineup.ids is None else lineup.ids
        rows = locate(table, schema.id, own, known)
        new = np.setdiff1d(np.arange(len(own)), rows, assume_unique=True) if given else rows
        if new.size:
            lineup.ids = pa.concat_arrays([known, own.take(new)]) if given else own
            given.append(table.as_given(schema.id).take(new))
        return rows if known is own else np.append(rows, new)

    _read_all(lineup, sources, names, options, match)
    is_alike = len({it.type for it in given}) == 1
    typed = (
        pa.chunked_array([it for part in given for it in part.chunks]) if is_alike else lineup.ids
    )
    lineup.id_column = Column(schema.id, typed, lineup.ids)
    return lineup


def _read_all(
    lineup: Lineup,
    sources: dict[str, Source],
    names: Sequence[str],
    options: ReadOptions,
    match: Callable[[Table, Any, list[str]], Integers],
) -> None:
    """`match` gives, for each row of the lineup, its row in a table, or -1."""
    schema, usual_columns, n_answered = lineup.schema, dict(lineup.lone_columns), {}
    for name, source in counted(sources.items(), "Reading predictions", len(sources)):
        table = read_table(source, [schema.id], options)
        ids = read_ids(table, schema.id, lineup.ids)
        values, classes, columns = read_predictions(table, schema, usual_columns.get(name))
        rows = match(table, ids, columns)
        values = _in_common_order(lineup, values, classes)[rows]
        values[rows < 0] = np.nan
        lineup.stack.put(names.index(name), values)
        n_answered[name] = int(answered(values).sum())
        if len(columns) == 1:
            lineup.lone_columns[name] = columns[0]
        lineup.headers.update(table.names)
        lineup.notes += table.notes
    for name, count in n_answered.items():
        lineup.abstentions[name] = n_absent = len(lineup.ids) - count
        if n_absent:
            text = f"no prediction for {n_absent:,} of {len(lineup.ids):,} rows"
            lineup.notes.append(Note(f"{text}, on which that model abstains.", sources[name].name))


def _in_common_order(lineup: Lineup, values: Any, classes: list[str] | None) -> Any:
    """Classes that only some tables add go last, in order of first appearance."""
    common = lineup.schema.classes or []
    if classes is None or classes == common[: len(classes)]:
        return values
    n_known = lineup.schema.n_known or 0
    place = {name_key(label): k for k, label in enumerate(common) if k >= n_known}
    common = common + [label for label in classes[n_known:] if name_key(label) not in place]
    place = {name_key(label): k for k, label in enumerate(common)}
    lineup.schema = replace(lineup.schema, classes=common)
    wider = np.zeros((len(values), len(common)))
    wider[:, [*range(n_known), *(place[name_key(it)] for it in classes[n_known:])]] = values
    wider[~answered(values)] = np.nan
    return wider


def _note_namesake(
    table: Table, target: str, columns: list[str], rows: Integers, truth: Any
) -> None:
    """The table was read without the truth, which may now show that it was misread."""
    namesake = table.match(target)
    if namesake is None or len(columns) > 1:
        return
    sample = np.flatnonzero(rows >= 0)[:_COMPARED_ROWS]
    given = table.cells(namesake).take(rows[sample])
    if not pc.any(pc.not_equal(given, "")).as_py():
        return
    is_truth = [*map(name_key, given.to_pylist())] == [
        *map(name_key, truth.take(sample).to_pylist())
    ]
    if is_truth and columns == [namesake]:
        text = f"column {namesake!r} repeats the truth, but is all that this model predicts."
        table.note(f"{text} If the table holds no model, remove it: these scores are too good.")
    elif not is_truth and columns != [namesake]:
        text = f"took {columns[0]!r} as the prediction, though {namesake!r} is not the truth."
        table.note(text, advice="If that is wrong, leave it out with {ignore}.")
