"""One team's file for one round, checked against the hub's tasks and nothing else."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import Note
from parimutuel.inputs.hub.config import Hub, Output, Round, Task, as_text
from parimutuel.inputs.hub.grids import Grid, sample_grid
from parimutuel.inputs.hub.terms import LONG_COLUMNS
from parimutuel.tables.names import find_name
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.targets.output_type import OUTPUT_TYPES, OutputType

_TEXT = pa.dictionary(pa.int32(), pa.string())
_BLOCK_BYTES = 2**24
_MOST_QUOTED = 60  # characters
_FIRST_LINE = 2  # Of data, below the header.

Texts = NDArray[np.object_]


class Question(NamedTuple):
    """Forecasts that can be compared: of one target, in one form."""

    target: str
    output_type: str
    output: Output
    target_keys: tuple[tuple[str, str], ...]
    time_unit: str | None
    is_ordered: bool = False  # Whether it has categories that the hub puts in order.

    @property
    def subject(self) -> tuple[str, str]:
        return self.target, self.output_type

    @property
    def rules(self) -> OutputType:
        return OUTPUT_TYPES[self.output_type]

    @property
    def is_about_number(self) -> bool:
        return self.rules.is_about_number(self.output.ids)


class Answers(NamedTuple):
    tasks: Texts  # (forecasts, the round's columns)
    # (forecasts, the output's ids), with NaN for a level that is not given. Samples have only as
    # many columns as the file needs.
    values: Floats


class Submission(NamedTuple):
    answers: dict[Question, Answers]
    passed_over: set[str]  # Output types that cannot be combined.
    notes: list[Note]  # What was left out.


class Flaw(NamedTuple):
    """Rows, or whole forecasts, that break one of the hub's rules."""

    rows: Integers  # Of a forecast, the first row at fault.
    unit: str  # "row" or "forecast"
    explain: Callable[[int], tuple[str, str]]  # From a row to its column at fault, and why.


class _Misfit(NamedTuple):
    column: str
    reason: str

    @classmethod
    def of(cls, column: str, cell: str) -> "_Misfit":
        return cls(column, f"the hub does not ask for {column} {cell[:_MOST_QUOTED]!r} here")


def read_hub_table(source: Source, expected: list[str], options: ReadOptions) -> Table:
    """A hub's files have decimal points, ISO dates and no footer."""
    return read_table(source, expected, replace(options, decimal=".", skip_footer=0))


def _read_tidy_csv(source: Source, expected: list[str], options: ReadOptions) -> Table | None:
    """A season is a thousand files, and this is ten times as quick as looking for their faults."""
    is_csv = source.path is not None and source.path.suffix == ".csv"
    if not is_csv or options != ReadOptions():
        return None
    try:
        found = pyarrow.csv.read_csv(
            source.path,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(expected, _TEXT) | {"value": pa.float64()}
            ),
        )
        names = found.column_names
    except (pa.ArrowException, OSError, UnicodeError):
        return None
    if sorted(names) != sorted(expected) or not len(found) or found["value"].null_count:
        return None
    columns = dict(zip(names, found.columns, strict=True))
    return Table(source, columns, np.arange(len(found)) + _FIRST_LINE, ",", options)


def encode(table: Table, name: str, spell: Callable[[str], str] = str) -> tuple[Texts, Integers]:
    """A column's different cells, as `spell` writes them, and each row's position among them."""
    cells, codes = table.distinct(name)
    spellings = [spell(cell.strip()) for cell in cells]
    place = {text: k for k, text in enumerate(dict.fromkeys(spellings))}
    new_codes = np.array([place[text] for text in spellings])
    return np.array(list(place), object), new_codes[codes]


class RoundReader:
    """Reads the submissions to one round. A fault in a whole file raises an `InputError`.

    With a `target`, what is left out of the hub's other targets gets no note.
    """

    def __init__(self, hub: Hub, round: Round, options: ReadOptions, target: str = "") -> None:
        self._hub = hub
        self._round = round
        self._options = options
        self._columns = round.columns
        self._other_targets = _other_targets(hub, target)
        self._allowed = {task: self._allowed_in(task) for task in round.tasks}
        self._questions: dict[tuple[str, ...], Question | _Misfit] = {}
        self._known: dict[Question | _Misfit, Question | _Misfit] = {}  # One object for equal ones.

    def read(self, source: Source) -> Submission:
        """Whatever has a flaw is left out, with a note."""
        table = self._read_table(source)
        passed_over = self._drop_uncombined(table)
        if not len(table):
            return Submission({}, passed_over, [])
        table.notes.clear()  # Only what is left out from here on is worth a note.
        answers, flaws = self.read_answers(table)
        is_noted = self._are_noted(table)
        for rows, unit, explain in flaws:
            noted = rows[is_noted[rows]]
            if noted.size:
                _, reason = explain(noted[0])
                table.note(f"{reason}; left out {plural(len(noted), f'such {unit}')}.", noted[0])
        return Submission(answers, passed_over, table.notes)

    def _are_noted(self, table: Table) -> Mask:
        """The rows whose flaws are worth a note."""
        if not self._other_targets:
            return np.ones(len(table), bool)
        tasks, task_of_row = self.read_tasks(table)
        named = [dict(zip(self._columns, cells[:-1], strict=True)) for cells in tasks]
        targets = [" ".join(_target_keys(self._hub, cells).values()) for cells in named]
        return np.array([target not in self._other_targets for target in targets])[task_of_row]

    def _read_table(self, source: Source) -> Table:
        expected = [*self._columns, *LONG_COLUMNS]
        table = _read_tidy_csv(source, expected, self._options)
        if table is None:
            table = read_hub_table(source, expected, self._options)
        absent = [name for name in expected if table.match(name) is None]
        if absent:
            raise table.fault(f"the file has no column {listed(absent)}")
        return table

    def _drop_uncombined(self, table: Table) -> set[str]:
        """Drop the rows of sound output types that cannot be combined, and return those types."""
        kinds, kind_of_row = encode(table, "output_type")
        offered = {kind for task in self._round.tasks for kind in task.outputs}
        uncombined = offered - set(OUTPUT_TYPES)
        passed_over = set(kinds) & uncombined
        if passed_over:
            is_kept = ~np.isin(kinds, list(passed_over))
            table.keep(np.flatnonzero(is_kept[kind_of_row]))
        return passed_over

    def read_answers(self, table: Table) -> tuple[dict[Question, Answers], list[Flaw]]:
        """The sound forecasts, and the flaws of the others."""
        values = table.numbers("value")
        tasks, task_of_row = self.read_tasks(table)
        found = [self._question(tuple(task)) for task in tasks.tolist()]
        is_unasked = np.array([isinstance(question, _Misfit) for question in found])
        unasked = np.flatnonzero(is_unasked[task_of_row])
        flaws = _faulty_rows(unasked, lambda row: found[task_of_row[row]])

        # Equal questions are one object, which is quicker to compare than their fields are.
        questions = {id(question): question for question in found if isinstance(question, Question)}
        ids = encode(table, "output_type_id")
        answers = {}
        for question in questions.values():
            is_own = np.array([other is question for other in found])
            forecast_of_task = np.where(is_own, is_own.cumsum() - 1, -1)
            grid, is_sound = _arrange(flaws, question, forecast_of_task[task_of_row], ids, values)
            if is_sound.any():
                own_tasks = tasks[is_own, :-1]  # Less the output type.
                answers[question] = Answers(own_tasks[is_sound], grid[is_sound])
        return answers, flaws

    def read_tasks(self, table: Table) -> tuple[Texts, Integers]:
        """The different tasks, with the output type last, and each row's position among them."""
        columns = [
            encode(table, name, partial(self._hub.spell, name))
            for name in [*self._columns, "output_type"]
        ]
        id_column = self._round.id_column
        if id_column:
            texts, codes = columns[self._columns.index(id_column)]
            reason = f"is not the round in the file's name, {self._round.id}"
            table.refuse((texts != self._round.id)[codes], id_column, reason)
        first_rows, task_of_row = _group_rows(columns)
        return np.column_stack([texts[codes[first_rows]] for texts, codes in columns]), task_of_row

    def _allowed_in(self, task: Task) -> dict[str, set[str]]:
        """With no values listed a column must be NA. But if no task lists any, it is free."""
        return {
            name: set(map(as_text, task.allowed.get(name) or [None]))
            for name in self._columns
            if self._hub.values[name]
        }

    def _question(self, cells: tuple[str, ...]) -> Question | _Misfit:
        """What these cells answer, or why they answer nothing."""
        if cells not in self._questions:
            found = self._find_question(cells)
            self._questions[cells] = self._known.setdefault(found, found)
        return self._questions[cells]

    def _find_question(self, cells: tuple[str, ...]) -> Question | _Misfit:
        *task_cells, kind = cells
        named = dict(zip(self._columns, task_cells, strict=True))
        task = self.find_task(named, kind)
        return question_of(self._hub, task, named, kind) if isinstance(task, Task) else task

    def find_task(self, named: dict[str, str], kind: str) -> Task | _Misfit:
        """The first that allows these cells and this output type, or why none does."""
        misfits_by_task = []
        for task, allowed in self._allowed.items():
            misfits = [(name, named[name]) for name in allowed if named[name] not in allowed[name]]
            if kind not in task.outputs or kind not in OUTPUT_TYPES:
                misfits.append(("output_type", kind))
            if not misfits:
                return task
            misfits_by_task.append(misfits)
        column, cell = min(misfits_by_task, key=len)[0]  # Of the task that comes nearest.
        return _Misfit.of(column, cell)


def _group_rows(columns: list[tuple[Texts, Integers]]) -> tuple[Integers, Integers]:
    """The first row of each combination of these columns' cells, and each row's combination."""
    # A task's rows usually follow one another, so only the first of each run is sorted.
    cells = np.array([codes for _, codes in columns])
    starts_run = np.append(True, (cells[:, 1:] != cells[:, :-1]).any(axis=0))
    starts = np.flatnonzero(starts_run)
    group_of_run = np.zeros(len(starts), np.intp)
    for texts, codes in columns:
        combined = group_of_run * len(texts) + codes[starts]
        _, first_runs, group_of_run = np.unique(combined, return_index=True, return_inverse=True)
    run_of_row = starts_run.cumsum() - 1
    return starts[first_runs], group_of_run[run_of_row]


def _other_targets(hub: Hub, target: str) -> set[str]:
    """Their names. There are none if `target` is not one of the hub's."""
    choices = product(*(hub.values[name] for name in hub.target_columns))
    names = [" ".join(filter(None, cells)) for cells in choices]
    position = find_name(target, names) if target else None
    return set() if position is None else set(names) - {names[position]}


def _target_keys(hub: Hub, cells: dict[str, str]) -> dict[str, str]:
    return {name: cells[name] for name in hub.target_columns if cells.get(name)}


def _joined_columns(hub: Hub, task: Task, output: Output) -> list[str]:
    """Those of the target that a sample runs over. Such targets are one question's series."""
    if output.sampling is None:
        return []
    fixed = output.sampling.fixed_among(hub.target_columns)
    varied = [name for name in hub.target_columns if len(task.allowed.get(name, [])) > 1]
    return [name for name in varied if name not in fixed]


def question_of(hub: Hub, task: Task, cells: dict[str, str], kind: str) -> Question:
    keys = _target_keys(hub, cells)
    about = task.about(keys)
    target = " ".join(keys.values()) or str(about.get("target_id", "the target"))
    output = task.outputs[kind]
    if joined := _joined_columns(hub, task, output):
        names = [as_text(cell) for name in joined for cell in task.allowed[name]]
        keys = {name: cell for name, cell in keys.items() if name not in joined}
        target = " ".join([*keys.values(), " and ".join(names)])
        about = next(iter(task.targets), {})
    order = OUTPUT_TYPES[kind].order_of(output.ids, about.get("target_type"))
    if order:
        output = output._replace(ids=tuple(order))
    return Question(target, kind, output, tuple(keys.items()), about.get("time_unit"), bool(order))


def _arrange(
    flaws: list[Flaw],
    question: Question,
    forecast_of_row: Integers,
    ids: tuple[Texts, Integers],
    values: Floats,
) -> tuple[Floats, Mask]:
    """A row for each forecast, and which the hub would take. It adds to `flaws`.

    `forecast_of_row` is -1 on the rows of other questions.
    """
    output = question.output
    texts, codes = ids
    rows = np.flatnonzero(forecast_of_row >= 0)
    if output.sampling:
        grid = sample_grid(output.sampling, forecast_of_row[rows], texts, codes[rows], values[rows])
    else:
        part_of_row = find_parts(texts, codes[rows], output.ids)
        flaws += _faulty_rows(
            rows[part_of_row < 0], lambda row: _Misfit.of("output_type_id", texts[codes[row]])
        )
        shape = (forecast_of_row.max() + 1, len(output.ids))
        grid = Grid.of(shape, forecast_of_row[rows], part_of_row, values[rows])

    is_sound = np.asarray(grid.counts.any(axis=1))
    for reason, is_faulty_slot in grid.find_faults(question.rules, output.values).items():
        is_faulty = is_faulty_slot.any(axis=1) & is_sound
        if is_faulty.any():
            at_fault = rows[grid.rows_at_fault(is_faulty_slot, is_faulty)]
            column = "output_type_id" if reason in grid.faults else "value"
            flaws.append(_faulty_forecasts(at_fault, column, reason))
            is_sound &= ~is_faulty
    return question.rules.filled(grid.values), is_sound


def find_parts(texts: Texts, codes: Integers, ids: Sequence[str]) -> Integers:
    """Each row's position among these ids, or -1. A file's other texts may be thousands."""
    parts = np.full(len(texts), -1)
    for code in np.flatnonzero(np.bincount(codes)):
        parts[code] = find_id(texts[code], ids)
    return parts[codes]


def find_id(text: str, ids: Sequence[str]) -> int:
    """A level's or a category's position, or -1."""
    spellings = [text, "" if text == "NA" else text]
    with suppress(ValueError):
        spellings.append(as_text(float(text.replace(",", "."))))
    return next((ids.index(spelling) for spelling in spellings if spelling in ids), -1)


def _faulty_rows(rows: Integers, explain: Callable[[int], tuple[str, str]]) -> list[Flaw]:
    return [Flaw(rows, "row", explain)] if rows.size else []


def _faulty_forecasts(rows: Integers, column: str, reason: str) -> Flaw:
    return Flaw(np.sort(rows), "forecast", lambda _: (column, reason))
