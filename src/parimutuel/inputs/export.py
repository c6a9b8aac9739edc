"""An exported contest, read back as the closed rounds from which its market was made."""

import json
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.long_answers import read_long
from parimutuel.inputs.hub.submissions import read_hub_table
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.inputs.questions import find_questions
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.tables.write import unescaped, unescaped_names

RECORD, FORMAT = "replay.json", 1
AUXILIARY, MARKET_MODEL = "auxiliary-data", "parimutuel-market"


def model_file(round_id: str, model: str) -> str:
    return f"model-output/{model}/{round_id}-{model}.parquet"


def find_export(source: Source) -> "Export | None":
    """None also for an exported hub that has since been given other forecasts."""
    folders = [source.path, source.path / AUXILIARY] if source.path else []
    if not (path := next((it / RECORD for it in folders if (it / RECORD).is_file()), None)):
        return None
    try:
        record = json.loads(path.read_bytes())
        if record["format"] != FORMAT:
            raise ValueError("a later release of parimutuel wrote it")
        export = Export(folders[0], path.parent, record)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"it does not describe an export: {error}", source=str(path)) from None
    return export if not export.hub or export.has_own_files_only() else None


class Export:
    """`record` is what the server wrote in `replay.json`."""

    def __init__(self, folder: Path, tables: Path, record: dict[str, Any]) -> None:
        self.folder, self._tables, self.record = folder, tables, record
        self.id_columns, self.columns, self.hub = record["id"], record["columns"], record["hub"]
        self.rounds = [ExportedRound(self, it) for it in record["rounds"]]
        self._read: dict[str, tuple[Table, dict[Any, Integers]]] = {}

    def has_own_files_only(self) -> bool:
        own = {self.path_of(it.name, entrant) for it in self.rounds for entrant in it.counted}
        found = (self.folder / "model-output").glob("*/[!.]*")
        return own == {it for it in found if it.parent.name != MARKET_MODEL}

    def path_of(self, round: str, entrant: str) -> Path:
        return self.folder / model_file(self.hub["rounds"][round], self.hub["models"][entrant])

    def added(self, name: str) -> str:
        """The name that one of the export's own columns was given."""
        return str(self.record["added"][name])

    def rows(self, name: str, **cells: str) -> Table | None:
        """Those of one of its tables that have these cells."""
        if name not in self._read:
            if not (path := self._tables / f"{name}.csv").stat().st_size:
                return None
            table = read_hub_table(Source(str(path), path), [], ReadOptions())
            table.rename(unescaped_names(table.names))
            keys = {it: unescaped(table.cells(self.added(it))).to_pandas() for it in cells}
            self._read[name] = table, pd.DataFrame(keys).groupby(list(cells)).indices
        table, groups = self._read[name]
        key = tuple(cells.values())
        if (rows := groups.get(key if len(key) > 1 else key[0])) is None:
            return None
        part = table.select({it: it for it in table.names})
        part.keep(rows)
        return part


class ExportedRound:
    """A `ClosedRound` whose entrants are known by their names."""

    def __init__(self, export: Export, record: dict[str, Any]) -> None:
        self._export, self.record, self.name = export, record, record["name"]
        self.closes, self.counted = datetime.fromisoformat(record["closes"]), record["counted"]
        self.n_questions: int = record["questions"]
        self._answers: dict[str, tuple[Integers, Floats]] = {}

    def read_questions(self) -> Any:
        return self._questions

    @cached_property
    def _questions(self) -> Any:
        names, table = self._export.id_columns, self._rows("questions")
        if len(table) != self.n_questions:
            raise table.fault(f"the round {self.name!r} had {self.n_questions:,} questions")
        return pa.table([unescaped(table.cells(it)) for it in names], names=names)

    def read_published(self) -> Floats:
        published = np.full((self.n_questions, len(self._export.columns)), np.nan)
        rows, values = self._as_answers(self._rows("market"))
        published[rows] = values
        return published

    def read_answers(self, entrant: str) -> tuple[Integers, Floats] | None:
        if entrant in self.counted and entrant not in self._answers:
            self._answers[entrant] = (
                self._read_hub_file(entrant)
                if self._export.hub
                else self._as_answers(self._rows("predictions", entrant=entrant))
            )
        return self._answers.get(entrant)

    def read_lessons(self, deadline: datetime) -> Floats | None:
        if not self._changes or not (is_known := self._changes[0] < deadline).any():
            return None
        rows, values = (it[is_known][::-1] for it in self._changes[1:])
        rows, latest = np.unique(rows, return_index=True)
        y = np.full((self.n_questions, *values.shape[1:]), np.nan)
        y[rows] = values[latest]
        return y

    @cached_property
    def _changes(self) -> tuple[Any, Integers, Floats] | None:
        """When each truth was recorded, its question, and its value if it may be learned from."""
        export, record = self._export, self._export.record
        if not (table := export.rows("truth", round=self.name)):
            return None
        if record["kind"] == "classes":
            places = {name: k for k, name in enumerate(export.columns)}
            cells = unescaped(table.cells(export.added("truth"))).to_pylist()
            y = np.array([places.get(it, np.nan) for it in cells], float)
        elif record["kind"] == "labels":
            y = np.column_stack(
                [table.numbers(export.added(f"truth_{it}")) for it in export.columns]
            )
        else:
            y = table.numbers(export.added("truth")).copy()
        if record["fixed"]:
            y[table.text(export.added("usage")) != "public"] = np.nan
        recorded = pd.to_datetime(table.text(export.added("recorded")), format="ISO8601", utc=True)
        return recorded, find_questions(table, self._questions), y

    def _rows(self, name: str, **cells: str) -> Table:
        if not (table := self._export.rows(name, round=self.name, **cells)):
            whose = "".join(f", by {it!r}" for it in cells.values())
            text = f"{name}.csv has no rows for the round {self.name!r}{whose}"
            raise InputError(text, source=str(self._export.folder))
        return table

    def _as_answers(self, table: Table) -> tuple[Integers, Floats]:
        values = np.column_stack([table.numbers(it) for it in self._export.columns])
        return find_questions(table, self._questions), values

    def _read_hub_file(self, entrant: str) -> tuple[Integers, Floats]:
        hub, path = self._export.hub, self._export.path_of(self.name, entrant)
        table = read_hub_table(Source(str(path), path), [], ReadOptions())
        return read_long(table, self._questions, hub["rounds"][self.name], HubTerms(**hub["terms"]))
