"""Several models' tables of predictions, each read alone, and then lined up by id or position."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Integers, answered, any_answered
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import Note
from parimutuel.core.parallel import Result, stream_chunks
from parimutuel.core.progress import counted
from parimutuel.inputs.blend.affixes import is_truth_name
from parimutuel.inputs.blend.forms import Reading, candidates, read_model
from parimutuel.inputs.blend.ids import locate, read_ids
from parimutuel.inputs.blend.predictions import Predictions, Schema
from parimutuel.inputs.blend.row_order import RowOrder, merge_repeats
from parimutuel.inputs.blend.stack import Stack
from parimutuel.inputs.features import is_id_name
from parimutuel.inputs.names import find_name, name_key
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column

_COMPARED_ROWS = 1000
_BYTES_FOR_THREADS = range(1_000_000, 50_000_000)

# From a table, its id's column if it has one, and its columns of predictions: for each row of the
# lineup, its row in the table, or -1.
Match = Callable[[Table, str | None, list[str]], Integers]


@dataclass
class Lineup:
    """`stack` has a row for each of `ids`, if any. `schema` has the classes that tables added."""

    stack: Stack
    ids: Any
    schema: Schema
    readings: dict[str, Reading] = field(default_factory=dict)
    id_column: Column | None = None
    sources: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # The models that the user ignores.
    by_position: list[str] = field(default_factory=list)  # The models that have no ids.
    abstentions: dict[str, int] = field(default_factory=dict)
    headers: set[str] = field(default_factory=set)  # All the tables' names of columns.
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)


def line_up_held_out(
    sources: dict[str, Source], schema: Schema, options: ReadOptions, order: RowOrder, truth: Any
) -> Lineup:
    """`truth` holds each row's cell of the target, which serves only for warnings."""
    lineup = Lineup(Stack(len(sources)), order.ids, schema)

    def match(table: Table, id_name: str | None, columns: list[str]) -> Integers:
        rows = follow(order, table, id_name, "with no truth")
        if not schema.targets and (len(columns) == 1 or id_name is None):
            lineup.warnings += _doubt_columns(table, schema.target, columns, rows, truth)
        return rows

    _read_all(lineup, sources, list(sources), options, match, [schema.id])
    _note_positions(lineup, order.source)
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
    readings: dict[str, Reading],
    sample: tuple[RowOrder, str | None] | None = None,
) -> Lineup:
    """`sample` gives the rows, and its name for their ids.

    Without it, the rows are every id in these tables, in order of first appearance.
    """
    lineup = Lineup(Stack(len(names)), None, schema, dict(readings))
    if sample:
        order, own_name = sample
        lineup.ids = order.ids

        def like_sample(table: Table, id_name: str | None, columns: list[str]) -> Integers:
            return follow(order, table, id_name, f"not in {order.source}")

        _read_all(lineup, sources, names, options, like_sample, [own_name or "", schema.id])
        _note_positions(lineup, order.source)
        return lineup

    given: list[Any] = []
    first: list[RowOrder] = []

    def match(table: Table, id_name: str | None, columns: list[str]) -> Integers:
        if first if id_name else given:
            text = "some test tables have ids and some do not, so their rows cannot be matched"
            raise table.fault(text, advice="give the rows' order with {like}")
        if id_name is None:
            first[:] = first or [RowOrder.of(table, None)]
            return first[0].by_position(table)
        own = read_ids(table, id_name, lineup.ids)
        known = own if lineup.ids is None else lineup.ids
        rows = locate(table, id_name, own, known)
        new = np.setdiff1d(np.arange(len(own)), rows, assume_unique=True) if given else rows
        if new.size:
            lineup.ids = pa.concat_arrays([known, own.take(new)]) if given else own
            given.append(table.as_given(id_name).take(new))
        return rows if known is own else np.append(rows, new)

    _read_all(lineup, sources, names, options, match, [schema.id])
    if first:
        text = "The test tables have no ids, so their rows were matched by position."
        lineup.notes.append(Note(text, advice="{like} adds a sample submission's ids."))
        return lineup
    is_alike = len({it.type for it in given}) == 1
    typed = (
        pa.chunked_array([it for part in given for it in part.chunks]) if is_alike else lineup.ids
    )
    lineup.id_column = Column(schema.id, typed, lineup.ids)
    return lineup


def follow(order: RowOrder, table: Table, id_name: str | None, why_spare: str) -> Integers:
    if id_name is None or order.ids is None:
        return order.by_position(table)
    rows = locate(table, id_name, read_ids(table, id_name, order.ids), order.ids)
    if n_spare := len(table) - int((rows >= 0).sum()):
        table.note(f"left out {plural(n_spare, 'row')} {why_spare}.")
    return rows


def _read_all(
    lineup: Lineup,
    sources: dict[str, Source],
    names: Sequence[str],
    options: ReadOptions,
    match: Match,
    id_names: list[str],
) -> None:
    schema, n_answered = replace(lineup.schema, ignored=[*lineup.schema.ignored, *id_names]), {}

    def read(name: str) -> tuple[str, Table, str | None, Predictions, Reading]:
        table = read_table(sources[name], list(filter(None, id_names)), options)
        id_name = next(filter(None, map(table.match, id_names)), None)
        if id_name is None:
            _refuse_other_ids(table, schema)
        usual = lineup.readings.get(name, Reading())
        return name, table, id_name, *read_model(table, schema, usual)

    tables = counted(_each_read(read, sources), "Reading predictions", len(sources))
    for name, table, id_name, (given, classes, columns), reading in tables:
        lineup.readings[name], values = reading, given
        if id_name and not table.cells(id_name).combine_chunks().equals(
            pa.nulls(0) if lineup.ids is None else lineup.ids
        ):
            values = merge_repeats(table, id_name, values, columns)
        rows = match(table, id_name, columns)
        values = _in_common_order(lineup, values, classes).take(rows, axis=0)
        values[rows < 0] = np.nan
        lineup.stack.put(names.index(name), values)
        n_answered[name] = int(any_answered(values).sum())
        lineup.sources[name] = sources[name].name
        lineup.by_position += [name] * (id_name is None or lineup.ids is None)
        lineup.headers.update(table.names)
        lineup.notes += table.notes
        del table, given, values  # Before the next is read.
    pa.default_memory_pool().release_unused()  # NumPy cannot use what Arrow keeps.
    n_rows = lineup.stack.shape[0]
    for name, count in n_answered.items():
        lineup.abstentions[name] = n_absent = n_rows - count
        if n_absent:
            text = f"no prediction for {n_absent:,} of {n_rows:,} rows"
            lineup.notes.append(Note(f"{text}, on which that model abstains.", sources[name].name))


def _each_read(read: Callable[[str], Result], sources: dict[str, Source]) -> Iterator[Result]:
    """Two files at a time, if they are large enough to repay it, and small enough to hold."""
    names, paths = list(sources), [it.path for it in sources.values()]
    largest = max((it.stat().st_size for it in paths if it and it.is_file()), default=0)
    if not all(paths) or largest not in _BYTES_FOR_THREADS:
        yield from map(read, names)
        return
    for first in range(0, len(names), 2):
        yield from stream_chunks(read, names[first : first + 2], None)


def _refuse_other_ids(table: Table, schema: Schema) -> None:
    """Ids under another name must not pass for no ids, or for predictions."""
    for name in candidates(table, schema):
        if is_id_name(name) and find_name(name, schema.classes or []) is None:
            if schema.id:
                table.find(schema.id, "id")
            advice = "name it with {id} if the truth has it too, or else with {ignore}"
            raise table.fault(f"column {name!r} looks like an id", column=name, advice=advice)


def _note_positions(lineup: Lineup, source: str) -> None:
    if models := lineup.by_position:
        whose = "all the models" if len(models) == len(lineup.sources) else listed(models)
        lineup.notes.append(Note(f"The rows of {whose} were matched to {source} by position."))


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


def _doubt_columns(
    table: Table, target: str, columns: list[str], rows: Integers, truth: Any
) -> list[Note]:
    """The table was read without the truth, which may now show that it was misread."""
    sample, found = np.flatnonzero(rows >= 0)[:_COMPARED_ROWS], []
    for name in table.names:
        is_named = name == table.match(target) or is_truth_name(name)
        if not is_named or (name in columns and len(columns) > 1):
            continue
        given = table.cells(name).take(rows[sample])
        if not pc.any(pc.not_equal(given, "")).as_py():
            continue
        is_truth = _are_alike(given.to_pylist(), truth.take(sample).to_pylist())
        if is_truth and columns == [name]:
            text = f"column {name!r} repeats the truth, but is all that this model predicts."
            text += " If the table holds no model, remove it: these scores are too good."
            found.append(Note(text, table.source.name))
        elif not is_truth and name not in columns:
            text = f"took {listed(columns, 3)} as the prediction, though {name!r} is not the truth."
            advice = "Are the rows in the truth's order? A wrong column goes with {ignore}."
            found.append(Note(text, table.source.name, advice=advice))
    return found


def _are_alike(given: list[str], truth: list[str]) -> bool:
    """Numbers may have been rounded, and classes numbered."""
    keys = [[name_key(it) for it in cells] for cells in (given, truth)]
    pairs = set(zip(*keys, strict=True))
    if len(pairs) == len(set(keys[0])) == len(set(keys[1])) <= len(truth) / 2 or keys[0] == keys[1]:
        return True
    if any(isinstance(it, str) for pair in pairs for it in pair):
        return False
    first, second = np.array(keys, float)
    return bool(np.allclose(first, second, rtol=1e-3, atol=1e-3 * second.std()))
