"""One team's file for one round, checked against the hub's tasks and nothing else."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import SUM_TOLERANCE, listed, plural
from parimutuel.core.errors import Note
from parimutuel.inputs.hub.config import Hub, Output, Round, Task, as_text
from parimutuel.inputs.hub.terms import LONG_COLUMNS, Values
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table

COMBINED = ("quantile", "pmf", "median", "mean")
_TEXT = pa.dictionary(pa.int32(), pa.string())
LARGEST = 1e100  # Losses of larger numbers could overflow.
_ROUNDING = 1e-6  # Of a forecast's size.


class Question(NamedTuple):
    """Forecasts that can be compared: of one target, in one form."""

    target: str
    output_type: str
    output: Output
    target_keys: tuple[tuple[str, str], ...]
    time_unit: str | None


class Answers(NamedTuple):
    tasks: Any  # (forecasts, the round's columns), of text
    values: Floats  # (forecasts, the output's ids), NaN for a level that is not given


class Submission(NamedTuple):
    answers: dict[Question, Answers]
    passed_over: set[str]  # Output types that cannot be combined.
    notes: list[Note]  # What was left out.


def read_hub_table(source: Source, expected: list[str], options: ReadOptions) -> Table:
    """A hub's files have decimal points, ISO dates and no footer."""
    return read_table(source, expected, replace(options, decimal=".", skip_footer=0))


def _read_tidy_csv(source: Source, expected: list[str], options: ReadOptions) -> Table | None:
    """A season is a thousand files, and this is ten times as quick as looking for their faults."""
    if not (source.path and source.path.suffix == ".csv") or options != ReadOptions():
        return None
    try:
        found = pyarrow.csv.read_csv(
            source.path,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=2**24),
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
    return Table(source, columns, np.arange(len(found)) + 2, ",", options)


def encode(table: Table, name: str, spell: Callable[[str], str] = str) -> tuple[Any, Integers]:
    """A column's different cells, as `spell` writes them, and each row's position among them."""
    cells, codes = table.distinct(name)
    place: dict[str, int] = {}
    merged = np.array([place.setdefault(spell(it.strip()), len(place)) for it in cells])
    return np.array(list(place), object), merged[codes]


class RoundReader:
    """Reads the submissions to one round. A fault in a whole file raises an `InputError`."""

    def __init__(self, hub: Hub, round: Round, options: ReadOptions) -> None:
        self._hub, self._round, self._options, self._columns = hub, round, options, round.columns
        self._allowed = {task: self._allowed_in(task) for task in round.tasks}
        self._questions: dict[tuple[str, ...], Question | str] = {}
        self._known: dict[Question | str, Question | str] = {}  # One object for equal ones.

    def read(self, source: Source) -> Submission:
        expected = [*self._columns, *LONG_COLUMNS]
        table = _read_tidy_csv(source, expected, self._options)
        table = table or read_hub_table(source, expected, self._options)
        if absent := [name for name in expected if table.match(name) is None]:
            raise table.fault(f"the file has no column {listed(absent)}")
        kinds, kind_of = encode(table, "output_type")
        offered = {kind for task in self._round.tasks for kind in task.outputs}
        passed_over = set(kinds) & (offered | {"sample", "cdf"}) - set(COMBINED)
        if passed_over:
            table.keep(np.flatnonzero(~np.isin(kinds, list(passed_over))[kind_of]))
        if not len(table):
            return Submission({}, passed_over, [])

        table.notes.clear()
        values, (tasks, task_of) = table.numbers("value"), self._read_tasks(table)
        found = [self._question(tuple(task)) for task in tasks.tolist()]
        is_unasked = np.array([isinstance(it, str) for it in found])[task_of]
        _leave_out(table, is_unasked, lambda row: str(found[task_of[row]]))
        ids, answers = encode(table, "output_type_id"), {}
        for question in {id(it): it for it in found if isinstance(it, Question)}.values():
            own = np.array([it is question for it in found])
            place = np.where(own, own.cumsum() - 1, -1)[task_of]
            grid, is_sound = _arrange(table, question, place, ids, values)
            if is_sound.any():
                answers[question] = Answers(tasks[own][is_sound, :-1], grid[is_sound])
        return Submission(answers, passed_over, table.notes)

    def _read_tasks(self, table: Table) -> tuple[Any, Integers]:
        """The different tasks, with the output type last, and each row's position among them."""
        columns = [
            encode(table, name, lambda it, name=name: self._hub.spell(name, it))  # type: ignore[misc]
            for name in [*self._columns, "output_type"]
        ]
        if name := self._round.id_column:
            texts, codes = columns[self._columns.index(name)]
            reason = f"is not the round in the file's name, {self._round.id}"
            table.refuse((texts != self._round.id)[codes], name, reason)
        # A task's rows usually follow one another, so only the first of each run is sorted.
        cells = np.array([codes for _, codes in columns])
        is_new = np.append(True, (cells[:, 1:] != cells[:, :-1]).any(axis=0))
        starts = np.flatnonzero(is_new)
        task_of = first = np.zeros(len(starts), np.intp)
        for texts, codes in columns:
            _, first, task_of = np.unique(task_of * len(texts) + codes[starts], True, True)
        first, task_of = starts[first], task_of[is_new.cumsum() - 1]
        return np.column_stack([texts[codes[first]] for texts, codes in columns]), task_of

    def _allowed_in(self, task: Task) -> list[set[str] | None]:
        """With no values listed a column must be NA, unless no task lists any."""
        return [
            set(map(as_text, task.allowed.get(name) or [None])) if self._hub.values[name] else None
            for name in self._columns
        ]

    def _question(self, cells: tuple[str, ...]) -> Question | str:
        """What these cells answer, or why they answer nothing."""
        if cells not in self._questions:
            found = self._find_question(cells)
            self._questions[cells] = self._known.setdefault(found, found)
        return self._questions[cells]

    def _find_question(self, cells: tuple[str, ...]) -> Question | str:
        *_, kind = cells
        named, misfits = dict(zip(self._columns, cells, strict=False)), []
        for task, allowed in self._allowed.items():
            pairs = zip(named.items(), allowed, strict=True)
            odd = [it for it, values in pairs if values is not None and it[1] not in values]
            misfits.append(odd + [("output_type", kind)] * (kind not in task.outputs))
            if not misfits[-1]:
                return question_of(self._hub, task, named, kind)
        column, cell = min(misfits, key=len)[0]
        return f"the hub does not ask for {column} {cell!r} here"


def question_of(hub: Hub, task: Task, cells: dict[str, str], kind: str) -> Question:
    keys = {name: cells[name] for name in hub.target_columns if cells.get(name)}
    about = task.about(keys)
    target = " ".join(keys.values()) or str(about.get("target_id", "the target"))
    return Question(target, kind, task.outputs[kind], tuple(keys.items()), about.get("time_unit"))


def _arrange(
    table: Table, question: Question, place: Integers, ids: tuple[Any, Integers], values: Floats
) -> tuple[Floats, Mask]:
    """A row for each forecast, and which the hub would take. `place` is -1 on other rows."""
    output, kind, (texts, codes) = question.output, question.output_type, ids
    part = np.array([find_id(text, output.ids) for text in texts])[codes]
    is_own = place >= 0
    unasked = "the hub does not ask for output_type_id {!r} here"
    _leave_out(table, is_own & (part < 0), lambda row: unasked.format(texts[codes[row]]))
    rows = np.flatnonzero(is_own & (part >= 0))
    shape, slots = (place.max() + 1, len(output.ids)), place[rows] * len(output.ids) + part[rows]
    grid, counts = np.full(shape, np.nan), np.bincount(slots, minlength=np.prod(shape))
    grid.flat[slots], counts = values[rows], counts.reshape(shape)
    is_sound = np.asarray(counts.any(axis=1))
    for reason, cells in find_faults(kind, output.values, grid, counts).items():
        if (faulty := cells.any(axis=1) & is_sound).any():
            row = rows[np.argmax(cells.flat[slots] & faulty[place[rows]])]
            table.note(f"{reason}; left out {plural(faulty.sum(), 'such forecast')}.", row)
            is_sound &= ~faulty
    return np.nan_to_num(grid) if kind == "pmf" else grid, is_sound


def find_faults(
    kind: str, values: Values, grid: Floats, counts: Any, largest: float = LARGEST
) -> dict[str, Any]:
    """For each fault that a hub refuses, where it is. `counts` holds the rows for each number."""
    faults = {
        "a row is repeated": counts > 1,
        "a value is missing": (counts > 0) & np.isnan(grid),
        f"a value is beyond {largest:g}": np.abs(grid) > largest,
        f"a value is outside {values.low:g} to {values.high:g}": (
            (grid < values.low) | (grid > values.high)
        ),
    }
    if kind == "quantile":
        slack = _ROUNDING * np.abs(grid)
        faults["its quantiles fall as the level rises"] = grid + slack < np.fmax.accumulate(grid, 1)
    elif kind == "pmf":
        is_off = np.abs(np.nansum(grid, axis=1, keepdims=True) - 1) > SUM_TOLERANCE
        faults["its values are not probabilities that sum to 1"] = is_off | (grid < 0)
    return faults


def find_id(text: str, ids: Sequence[str]) -> int:
    """A level's or a category's position, or -1."""
    spellings = [text, "" if text == "NA" else text]
    with suppress(ValueError):
        spellings.append(as_text(float(text)))
    return next((ids.index(it) for it in spellings if it in ids), -1)


def _leave_out(table: Table, faulty: Mask, reason: Callable[[int], str]) -> None:
    if faulty.any():
        row = int(np.argmax(faulty))
        table.note(f"{reason(row)}; left out {plural(faulty.sum(), 'such row')}.", row)
