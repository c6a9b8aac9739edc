"""An exported contest, read back as the closed rounds from which its market was made."""

import json
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from parimutuel.combining.totals.hierarchy import Hierarchy
from parimutuel.core.arrays import Floats, Integers, Moments, answered
from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.archive_record import SERVERS_MODELS, is_archive
from parimutuel.inputs.hub.long_answers import read_long
from parimutuel.inputs.hub.models import NOT_FORECASTS
from parimutuel.inputs.hub.submissions import read_hub_table
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.inputs.questions import find_questions
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.tables.write import unescaped, unescaped_names
from parimutuel.targets.target import KINDS, Target

RECORD = "replay.json"
FORMAT = 1
AUXILIARY = "auxiliary-data"
MARKET_MODEL = SERVERS_MODELS["market"]

# The rows of a table that have each cell of one column, or each tuple of cells of several.
_Groups = dict[str | tuple[str, ...], Integers]


class KnownTruth(NamedTuple):
    """For each question of a round, as it stood at some moment."""

    y: Floats  # NaN where it is not known, or may not be learned from.
    since: Moments  # When it first had a value, in UTC.


class _TruthChanges(NamedTuple):
    """A row for each time that a question's truth was recorded."""

    recorded: pd.DatetimeIndex
    questions: Integers
    values: Floats  # NaN for a truth that may not be learned from.


def truth_names(target: Target) -> list[str]:
    """Of an export's columns of truth. A label's own name is taken by its predictions."""
    return [f"truth_{name}" for name in target.truth_columns] if target.truth_shape else ["truth"]


def model_file(round_id: str, model: str) -> str:
    return f"model-output/{model}/{round_id}-{model}.parquet"


def find_export(source: Source) -> "Export | None":
    """None also for an exported hub that has since been given other forecasts."""
    folder = source.path
    if folder is None or is_archive(folder):
        return None
    paths = [path for path in (folder / RECORD, folder / AUXILIARY / RECORD) if path.is_file()]
    if not paths:
        return None
    path = paths[0]
    try:
        record = json.loads(path.read_bytes())
        if record["format"] != FORMAT:
            raise ValueError("a later release of parimutuel wrote it")
        export = Export(folder, path.parent, record)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"it does not describe an export: {error}", source=str(path)) from None
    if export.hub and not export.has_own_files_only():
        return None
    return export


class Export:
    """`record` is what the server wrote in `replay.json`."""

    def __init__(self, folder: Path, tables: Path, record: dict[str, Any]) -> None:
        self.folder = folder
        self.record = record
        self.id_columns = record["id"]
        self.columns = record["columns"]
        self.hub = record["hub"]
        self.target = _target_of(record)
        # Each table of totals that a round closed with. An earlier release's export lists none.
        self.totals = list(map(Hierarchy.of, record.get("totals", [])))
        self.rounds = [ExportedRound(self, round_record) for round_record in record["rounds"]]
        self._tables_folder = tables
        self._tables: dict[str, tuple[Table, _Groups]] = {}

    def has_own_files_only(self) -> bool:
        own = {
            self.path_of(round.name, entrant) for round in self.rounds for entrant in round.counted
        }
        files = (self.folder / "model-output").glob("*/[!.]*")
        forecasts = [path for path in files if not path.name.lower().startswith(NOT_FORECASTS)]
        return own == {path for path in forecasts if path.parent.name != MARKET_MODEL}

    def path_of(self, round: str, entrant: str) -> Path:
        return self.folder / model_file(self.hub["rounds"][round], self.hub["models"][entrant])

    def added(self, name: str) -> str:
        """The name that one of the export's own columns was given."""
        return str(self.record["added"][name])

    def rows(self, name: str, **cells: str) -> Table | None:
        """Those of one of its tables that have these cells."""
        if name not in self._tables:
            path = self._tables_folder / f"{name}.csv"
            if path.stat().st_size == 0:
                return None
            self._tables[name] = self._read_grouped(path, list(cells))
        table, groups = self._tables[name]
        key = tuple(cells.values())
        rows = groups.get(key if len(key) > 1 else key[0])
        if rows is None:
            return None
        part = table.select({column: column for column in table.names})
        part.keep(rows)
        return part

    def _read_grouped(self, path: Path, by: list[str]) -> tuple[Table, _Groups]:
        table = _read_file(path)
        table.rename(unescaped_names(table.names))
        keys = {name: unescaped(table.cells(self.added(name))).to_pandas() for name in by}
        return table, pd.DataFrame(keys).groupby(by).indices


class ExportedRound:
    """A `ClosedRound` whose entrants are known by their names."""

    def __init__(self, export: Export, record: dict[str, Any]) -> None:
        self._export = export
        self.record = record
        self.name = record["name"]
        self.closes = datetime.fromisoformat(record["closes"])
        self.counted = record["counted"]
        self.n_questions: int = record["questions"]
        place = record.get("totals")
        self.totals = None if place is None else export.totals[place]
        self._answers: dict[str, tuple[Integers, Floats]] = {}

    def read_questions(self) -> pa.Table:
        return self._questions

    @cached_property
    def _questions(self) -> pa.Table:
        table = self._rows("questions")
        if len(table) != self.n_questions:
            raise table.fault(f"the round {self.name!r} had {self.n_questions:,} questions")
        names = self._export.id_columns
        return pa.table([unescaped(table.cells(name)) for name in names], names=names)

    def read_published(self) -> Floats:
        published = np.full((self.n_questions, len(self._export.columns)), np.nan)
        rows, values = self._as_answers(self._rows("market"))
        published[rows] = values
        return published

    def read_answers(self, entrant: str) -> tuple[Integers, Floats] | None:
        if entrant not in self.counted:
            return None
        if entrant not in self._answers:
            if self._export.hub:
                answers = self._read_hub_file(entrant)
            else:
                answers = self._as_answers(self._rows("predictions", entrant=entrant))
            self._answers[entrant] = answers
        return self._answers[entrant]

    def read_truth(self, deadline: datetime) -> KnownTruth | None:
        """Each question's truth as it stood at the deadline, if any was known by then."""
        changes = self._truth_changes
        if changes is None:
            return None
        in_time = np.flatnonzero(changes.recorded < deadline)
        if not in_time.size:
            return None
        newest_first = in_time[::-1]
        questions, newest = np.unique(changes.questions[newest_first], return_index=True)
        y = np.full((self.n_questions, *changes.values.shape[1:]), np.nan)
        y[questions] = changes.values[newest_first[newest]]

        with_value = in_time[answered(changes.values[in_time])]
        questions, oldest = np.unique(changes.questions[with_value], return_index=True)
        since = np.full(self.n_questions, np.datetime64("NaT", "us"))
        since[questions] = changes.recorded[with_value[oldest]].tz_localize(None)
        return KnownTruth(y, since)

    @cached_property
    def _truth_changes(self) -> _TruthChanges | None:
        export = self._export
        table = export.rows("truth", round=self.name)
        if not table:
            return None
        y = self._read_truth(table)
        if export.record["fixed"]:
            y[table.text(export.added("usage")) != "public"] = np.nan
        recorded = pd.to_datetime(table.text(export.added("recorded")), format="ISO8601", utc=True)
        return _TruthChanges(recorded, find_questions(table, self._questions), y)

    def _read_truth(self, table: Table) -> Floats:
        export = self._export
        names = [export.added(name) for name in truth_names(export.target)]
        return export.target.read_truth(table, names).copy()

    def _rows(self, name: str, **cells: str) -> Table:
        table = self._export.rows(name, round=self.name, **cells)
        if not table:
            whose = "".join(f", by {cell!r}" for cell in cells.values())
            text = f"{name}.csv has no rows for the round {self.name!r}{whose}"
            raise InputError(text, source=str(self._export.folder))
        return table

    def _as_answers(self, table: Table) -> tuple[Integers, Floats]:
        values = np.column_stack([table.numbers(name) for name in self._export.columns])
        return find_questions(table, self._questions), values

    def _read_hub_file(self, entrant: str) -> tuple[Integers, Floats]:
        hub = self._export.hub
        table = _read_file(self._export.path_of(self.name, entrant))
        return read_long(table, self._questions, hub["rounds"][self.name], HubTerms(**hub["terms"]))


def _target_of(record: dict[str, Any]) -> Target:
    if record["kind"] not in KINDS:
        raise ValueError(f"there is no kind of target {record['kind']!r}")
    parts = record.get("parts") or record["levels"] or record["columns"]
    return KINDS[record["kind"]].of_parts(parts)


def _read_file(path: Path) -> Table:
    return read_hub_table(Source(str(path), path), [], ReadOptions())
