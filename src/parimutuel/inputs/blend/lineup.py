"""Several models' tables of predictions, each read alone, and then lined up by id or position."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers, any_answered
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.core.parallel import Result, stream_chunks
from parimutuel.core.progress import counted
from parimutuel.inputs.blend.column_order import follow_order
from parimutuel.inputs.blend.ids import locate, read_ids
from parimutuel.inputs.blend.misread_columns import doubt_columns
from parimutuel.inputs.blend.repeats import merge_repeated_columns, with_rows_first
from parimutuel.inputs.blend.row_labels import index_column, naming_index, read_indexes
from parimutuel.inputs.blend.row_order import (
    ON_EMPTY_LINES,
    Match,
    RowOrder,
    has_blanks_above_rows,
    merge_repeats,
)
from parimutuel.inputs.blend.stack import Stack
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.names import find_name
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column
from parimutuel.targets.reading.columns import candidates, name_numbered_columns
from parimutuel.targets.reading.scales import SCALES
from parimutuel.targets.reading.schema import ModelTable, Reading, Schema

# Files of these sizes are large enough to repay a second thread, and small enough to hold two.
_BYTES_FOR_THREADS = range(1_000_000, 50_000_000)
_FILES_AT_ONCE = 2
_MOST_NOTED = 3  # Of the models that abstain.


@dataclass
class Lineup:
    """`stack` has a row for each of `ids`, if any. `schema` has the classes that tables added."""

    stack: Stack
    ids: pa.Array | None
    schema: Schema
    readings: dict[str, Reading] = field(default_factory=dict)
    id_column: Column | None = None
    sources: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # The models that are not to be used.
    by_position: list[str] = field(default_factory=list)  # The models that have no ids.
    abstentions: dict[str, int] = field(default_factory=dict)
    headers: set[str] = field(default_factory=set)  # All the tables' names of columns.
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    places: dict[str, "_Places"] = field(default_factory=dict)

    def remove(self, models: Collection[str]) -> None:
        """Go on as if their tables had not been read."""
        self.stack.keep([place for place, name in enumerate(self.sources) if name not in models])
        sources = {self.sources[name] for name in models}
        for name in models:
            del self.sources[name], self.readings[name], self.abstentions[name], self.places[name]
        self.by_position = [name for name in self.by_position if name not in models]
        self.notes = [note for note in self.notes if note.source not in sources]
        self.warnings = [note for note in self.warnings if note.source not in sources]
        self.left_out += models

    def undo_logarithm(self, name: str, model: int, form: str) -> None:
        """`model` is its place in the stack, and `form` one of the `SCALES`."""
        self.stack.put(model, SCALES[form].undo(self.stack.of_model(model)))
        self.readings[name] = self.readings[name]._replace(form=form)

    def cite(self, row: int, model: str, part: int) -> Note:
        """A note with no text, at the place of one number of a model's prediction."""
        first, lines, columns = self.places[model]
        target = self.schema.target
        column = None
        if len(columns) == 1:
            column = columns[0]
        elif len(columns) == len(target.columns) and not target.levels:  # Quantiles get sorted.
            column = columns[part]
        return replace(first, line=int(lines[row]), column=column)


class _Model(NamedTuple):
    """One model's table, read but not yet lined up."""

    name: str
    table: Table
    id_name: str | None
    predictions: ModelTable


class _Places(NamedTuple):
    """Where a model's predictions stood in its table, which is too large to keep."""

    first: Note
    lines: NDArray[np.int32]  # For each row of the lineup.
    columns: list[str]

    @classmethod
    def of(cls, model: _Model, rows: Integers, others: Iterable["_Places"]) -> "_Places":
        lines = model.table.lines[rows].astype(np.int32)
        # Tables are mostly in one order, and can then share the array.
        same = (other.lines for other in others if np.array_equal(other.lines, lines))
        return cls(model.table.point_at(0), next(same, lines), model.predictions.columns)


# Finds the lineup's rows in a model's table.
_Matcher = Callable[[_Model], Match]


def line_up_held_out(
    sources: dict[str, Source],
    schema: Schema,
    options: ReadOptions,
    order: RowOrder,
    truth: pa.ChunkedArray | None,
) -> Lineup:
    """`truth` holds each row's cell of the target, which serves only for warnings."""
    lineup = Lineup(Stack(len(sources)), order.ids, schema)

    def match_to_truth(model: _Model) -> Match:
        match = follow(order, model.table, model.id_name, "with no truth")
        columns = model.predictions.columns
        if truth is not None and (len(columns) == 1 or model.id_name is None):
            lineup.warnings += doubt_columns(model.table, schema.truth, columns, match.rows, truth)
        return match

    _read_all(lineup, sources, list(sources), options, match_to_truth, [schema.id], order.n_rows)
    added = lineup.schema.target.columns[len(schema.target.columns) :]
    if added:
        text = f"The models predict {listed(added)}, which the truth never holds."
        lineup.notes.append(Note(text))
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
    if sample is None:
        rows = _RowsOfTests(lineup)
        _read_all(lineup, sources, names, options, rows.match, [schema.id], None)
        rows.finish()
        return lineup

    order, sample_id = sample
    lineup.ids = order.ids

    def match_to_sample(model: _Model) -> Match:
        return follow(order, model.table, model.id_name, f"not in {order.source}")

    id_names = [sample_id or "", schema.id]
    _read_all(lineup, sources, names, options, match_to_sample, id_names, order.n_rows)
    note_positions(lineup, order.source)
    return lineup


def follow(order: RowOrder, table: Table, id_name: str | None, why_spare: str) -> Match:
    """Find the order's rows in the table, and note how many of its own are left over."""
    match = order.match(table, id_name)
    n_spare = len(table) - int((match.rows >= 0).sum())
    if n_spare and not match.is_by_position:
        table.note(f"left out {plural(n_spare, 'row')} {why_spare}.")
    return match


class _RowsOfTests:
    """With no sample, the first test table gives the rows, and later ones with ids may add more."""

    def __init__(self, lineup: Lineup) -> None:
        self._lineup = lineup
        self._first: RowOrder | None = None
        self._have_names = False  # Whether the tables name their rows, by ids or by an index.
        self._index: Column | None = None
        self._all_have_gaps = True  # Empty lines above some row, which may be rows themselves.
        self._ids_as_given: list[pa.ChunkedArray] = []

    def match(self, model: _Model) -> Match:
        table = model.table
        index = None if model.id_name else naming_index(table)
        has_names = model.id_name is not None or index is not None
        self._all_have_gaps &= not has_names and has_blanks_above_rows(table)
        if self._first is None:
            self._first = RowOrder.of_test(table, model.id_name)
            self._have_names = has_names
            if index is not None:
                schema = self._lineup.schema
                outputs = [schema.truth, *schema.target.outcomes]
                self._index = index_column(index.with_empty_rows(), outputs)
                table.withdraw_index_notes()
                return Match(self._first.by_position(table))
        if has_names != self._have_names:
            raise _unmatched(table, "some test tables have ids and some do not")

        if model.id_name and self._first.ids is not None:
            return Match(self._add_ids(table, model.id_name))
        match = self._first.match(table, model.id_name)
        if has_names:
            # Only the very same labels show that an index holds the other tables' ids.
            n_labels = len(index.with_empty_rows().places) if index else len(table)
            is_one_to_one = len(match.rows) == n_labels and (match.rows >= 0).sum() == len(table)
            if match.is_by_position or not is_one_to_one:
                raise _unmatched(table, "an unnamed index differs from another test table's ids")
        if model.id_name and self._lineup.ids is None:
            self._lineup.ids = table.cells(model.id_name).take(match.rows).combine_chunks()
            self._ids_as_given.append(table.as_given(model.id_name).take(match.rows))
        return match

    def _add_ids(self, table: Table, id_name: str) -> Integers:
        """Each id's row in this table, once the table's new ids have joined the lineup's."""
        known = self._lineup.ids
        ids = read_ids(table, id_name, known)
        if known is None:
            self._lineup.ids = ids
            self._ids_as_given.append(table.as_given(id_name))
            return np.arange(len(ids))
        rows = locate(table, id_name, ids, known)
        new_rows = np.setdiff1d(np.arange(len(ids)), rows, assume_unique=True)
        if new_rows.size:
            self._lineup.ids = pa.concat_arrays([known, ids.take(new_rows)])
            self._ids_as_given.append(table.as_given(id_name).take(new_rows))
        return np.append(rows, new_rows)

    def finish(self) -> None:
        """Give the lineup the column of ids that the output will have, or say why it has none."""
        lineup = self._lineup
        if self._first and self._all_have_gaps:
            text = "with no ids, the empty lines among the rows may be rows that no model predicts."
            raise InputError(text, source=self._first.source, advice=ON_EMPTY_LINES)
        advice = "{like} adds a sample submission's ids."
        if lineup.ids is not None:
            lineup.id_column = Column(lineup.schema.id, self._typed_ids(), lineup.ids)
        elif self._index is not None:
            # Not under the id's name, since nothing shows that it holds more than row numbers.
            lineup.id_column = self._index
            text = f"The test tables' unnamed index is written as the column {self._index.name!r}."
            lineup.notes.append(Note(text, advice=advice))
        else:
            text = "The test tables have no ids, so their rows were matched by position."
            lineup.notes.append(Note(text, advice=advice))

    def _typed_ids(self) -> pa.Array | pa.ChunkedArray:
        """In the type that the tables gave them, if they agree on one; else as text."""
        if len({part.type for part in self._ids_as_given}) != 1:
            return self._lineup.ids
        return pa.chunked_array([chunk for part in self._ids_as_given for chunk in part.chunks])


class _UnusedIds:
    """Where the truth has no ids, the models' own may still show that positions would mislead."""

    def __init__(self) -> None:
        self._first: tuple[str, pa.Array] | None = None

    def check(self, model: _Model) -> None:
        if model.id_name is None:
            return
        table = model.table
        ids = table.cells(model.id_name).combine_chunks()
        if self._first is None:
            self._first = (table.source.name, ids)
        source, first_ids = self._first
        if not ids.equals(first_ids) and ids.sort().equals(first_ids.sort()):
            text = f"its ids are in another order than in {source}, so positions cannot match both"
            advice = "give the truth, and any sample submission, this column of ids too"
            raise table.fault(text, column=model.id_name, advice=advice)


def _unmatched(table: Table, reason: str) -> InputError:
    text = f"{reason}, so their rows cannot be matched"
    return table.fault(text, advice="give the rows' order with {like}")


def _read_all(
    lineup: Lineup,
    sources: dict[str, Source],
    names: Sequence[str],
    options: ReadOptions,
    find_rows: _Matcher,
    id_names: list[str],
    n_rows: int | None,
) -> None:
    """`names` are the stack's models. `n_rows` is the length of the truth or the sample."""
    schema = replace(lineup.schema, ignored=[*lineup.schema.ignored, *id_names])

    def read(name: str) -> _Model:
        source = with_rows_first(sources[name], schema, options)
        table = read_table(source, [id_name for id_name in id_names if id_name], options)
        id_name = _find_id(table, schema, id_names)
        merged = merge_repeated_columns(table, schema)
        named, columns = name_numbered_columns(merged, schema)
        usual = lineup.readings.get(name, Reading())
        predictions = schema.target.read_model(named, schema, columns, usual)
        is_numbered = table.is_numbered or named is not merged  # Such as pred_0 and pred_1.
        predictions = follow_order(
            predictions, table, schema.target, usual, is_numbered=is_numbered
        )
        return _Model(name, table, id_name, predictions)

    n_answered = {}
    unused_ids = _UnusedIds()
    for model in counted(_each_read(read, sources), "Reading predictions", len(sources)):
        values = _without_repeats(model, lineup.ids, n_rows)
        match = find_rows(model)
        if wider := model.predictions.wider_target:
            target, values = lineup.schema.target.joined(wider, values)
            lineup.schema = replace(lineup.schema, target=target)
        values = values.take(match.rows, axis=0)
        values[match.rows < 0] = np.nan
        lineup.stack.put(names.index(model.name), values)
        n_answered[model.name] = int(any_answered(values).sum())

        lineup.readings[model.name] = model.predictions.reading
        lineup.places[model.name] = _Places.of(model, match.rows, lineup.places.values())
        lineup.sources[model.name] = sources[model.name].name
        if match.is_by_position:
            lineup.by_position.append(model.name)
            unused_ids.check(model)
        lineup.headers.update(model.table.names)
        lineup.notes += model.table.notes
        del model, values  # Before the next is read.
    pa.default_memory_pool().release_unused()  # NumPy cannot use what Arrow keeps.
    _count_abstentions(lineup, n_answered)


def _each_read(read: Callable[[str], Result], sources: dict[str, Source]) -> Iterator[Result]:
    names = list(sources)
    paths = [source.path for source in sources.values()]
    largest = max((path.stat().st_size for path in paths if path and path.is_file()), default=0)
    if not all(paths) or largest not in _BYTES_FOR_THREADS:
        yield from map(read, names)
        return
    for first in range(0, len(names), _FILES_AT_ONCE):
        yield from stream_chunks(read, names[first : first + _FILES_AT_ONCE], None)


def _find_id(table: Table, schema: Schema, id_names: list[str]) -> str | None:
    """The table's column of ids. Ids under another name must not pass for predictions."""
    for id_name in id_names:
        if found := table.match(id_name):
            return found
    for name in candidates(table, schema):
        if is_id_name(name) and find_name(name, schema.target.outcomes) is None:
            if schema.id:
                table.find(schema.id, "id")  # Raises the plainer fault, that the id is missing.
            advice = "name it with {id} if the truth has it too, or else with {ignore}"
            raise table.fault(f"column {name!r} looks like an id", column=name, advice=advice)
    return None


def _without_repeats(model: _Model, known_ids: pa.Array | None, n_rows: int | None) -> Floats:
    """The model's predictions, averaged over any repeats of the folds."""
    table = model.table
    values = model.predictions.values
    columns = model.predictions.columns
    if model.id_name:
        ids = table.filled(model.id_name).combine_chunks()
        if known_ids is not None and ids.equals(known_ids):
            return values
        return merge_repeats(table, ids, values, [model.id_name, *columns])
    if n_rows is not None and len(table) > n_rows:
        for index in read_indexes(table):
            # With fewer labels, the index may only count the rows of each fold.
            if len(index.distinct) == n_rows:
                return merge_repeats(table, index.of_rows, values, columns)
    return values


def _count_abstentions(lineup: Lineup, n_answered: dict[str, int]) -> None:
    n_rows = lineup.stack.shape[0]
    lineup.abstentions = {name: n_rows - count for name, count in n_answered.items()}
    absences = {name: count for name, count in lineup.abstentions.items() if count}
    most_first = sorted(absences, key=lambda name: -absences[name])
    for name in most_first[:_MOST_NOTED]:
        text = f"no prediction for {absences[name]:,} of {n_rows:,} rows"
        lineup.notes.append(Note(f"{text}, on which that model abstains.", lineup.sources[name]))
    if len(absences) > _MOST_NOTED:
        lineup.notes.append(Note(f"In all, {len(absences):,} models abstain on some rows."))


def note_positions(lineup: Lineup, source: str) -> None:
    models = lineup.by_position
    if models:
        whose = "all the models" if len(models) == len(lineup.sources) else listed(models)
        lineup.notes.append(Note(f"The rows of {whose} were matched to {source} by position."))
