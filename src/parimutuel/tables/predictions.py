"""Files of predictions, lined up by id and by class."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats, Integers, answered
from parimutuel.core.checks import find_improbable, listed, plural
from parimutuel.core.progress import counted
from parimutuel.tables.header import fold
from parimutuel.tables.ids import locate, read_ids
from parimutuel.tables.labels import find_named, find_yes, without_prefix
from parimutuel.tables.names import find_name, name_key
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.stack import Stack
from parimutuel.tables.table import Table


@dataclass
class PredictionReader:
    """Reads class probabilities, or one number a row if `classes` is None.

    `chosen` remembers each model's column, where it has only one.
    """

    id_column: str
    target: str
    classes: list[str] | None
    positive: str | None
    ignored: list[str]
    options: ReadOptions
    chosen: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    abstentions: dict[str, int] = field(default_factory=dict)

    def open(self, path: Path) -> Table:
        return Table(path, [self.id_column], self.options)

    def all_ids(self, paths: Sequence[Path]) -> Any:
        """Every id in these files, in order of first appearance."""
        ids = None
        for path in paths:
            table = self.open(path)
            own = read_ids(table, self.id_column, ids)
            if ids is not None and own is not ids:
                locate(table, self.id_column, ids)  # Refuses ids that are spelled otherwise.
            ids = own if ids is None or own is ids else pa.concat_arrays([ids, own]).unique()
        return ids

    def add_unseen_classes(self, paths: Sequence[Path]) -> None:
        """A class that never occurs in the truth still counts, if every model predicts it."""
        classes, unseen = self.classes or [], None
        for path in paths:
            table = self.open(path)
            columns = self._others(table)
            own = [name for name in columns if find_name(name, classes) is None]
            unseen = [it for it in (own if unseen is None else unseen) if table.match(it)]
            if not unseen or len(columns) - len(own) < len(classes):
                return
        if unseen and not find_improbable(np.column_stack([table.numbers(it) for it in columns])):
            self.classes = classes + unseen
            self.notes.append(f"The models predict {listed(unseen)}, which the truth never holds.")

    def read(
        self, files: dict[str, Path], names: Sequence[str], ids: Any, truth: Any = None
    ) -> Stack:
        """Shape (ids, names, classes) or (ids, names), with NaN where a model has no row.

        For held-out files, `truth` holds each id's cell of the target.
        """
        stack = Stack((len(ids), len(names), *([len(self.classes)] if self.classes else [])))
        for name, path in counted(files.items(), "Reading predictions", len(files)):
            table = self.open(path)
            rows = locate(table, self.id_column, ids)
            columns = self._choose(name, table, rows, truth)
            if self.classes:
                values = self._probabilities(table, columns, self.classes)[rows]
            else:
                values = table.numbers(columns[0])[rows]
            values[rows < 0] = np.nan
            self.abstentions[name] = int((~answered(values)).sum())
            if self.abstentions[name]:
                table.notes.append(
                    f"{path}: no prediction for {self.abstentions[name]:,} of {len(ids):,} rows, "
                    "on which that model abstains."
                )
            if n_spare := len(table) - int((rows >= 0).sum()):
                table.notes.append(f"{path}: left out {plural(n_spare, 'row')} with no truth.")
            stack.put(names.index(name), values)
            self.notes += table.notes
        return stack

    def _others(self, table: Table) -> list[str]:
        """The columns that may be predictions, apart from one named after the target."""
        taken = {fold(name) for name in (self.id_column, self.target, *self.ignored)}
        columns = [name for name in table.names if fold(name) not in taken]
        remarks = table.remarks(columns)
        return [name for name in columns if name not in remarks]

    def _choose(self, model: str, table: Table, rows: Integers, truth: Any) -> list[str]:
        """A column named after the target may hold the truth, or else the prediction."""
        columns, namesake = self._others(table), table.match(self.target)
        if self.classes and len(columns) > 1:
            return columns
        if truth is None and (earlier := table.match(self.chosen.get(model, ""))):
            return [earlier]
        is_wanted = namesake and fold(namesake) not in map(fold, self.ignored)
        if namesake and is_wanted and not _is_truth(table.cells(namesake), rows, truth):
            columns.append(namesake)
        if not columns:
            raise ValueError(f"{table.path} has no column of predictions")
        if len(columns) > 1:
            raise ValueError(
                f"{table.path} must have one column of predictions, not {listed(columns)}; "
                "leave the others out with --ignore"
            )
        self.chosen[model] = columns[0]
        return columns

    def _probabilities(self, table: Table, columns: list[str], classes: list[str]) -> Floats:
        values = np.zeros((len(table), len(classes)))
        if len(columns) == 1 and len(classes) == 2:
            k = self._positive(table, columns[0], classes)
            values[:, k] = table.numbers(columns[0])
            values[:, 1 - k] = 1 - values[:, k]
            for row in np.flatnonzero((values < 0).any(axis=1))[:1]:
                raise table.fault(row, columns[0], "is not a probability (are these logits?)")
            return values
        places = _places(table, columns, classes)
        for name, k in zip(columns, places, strict=True):
            values[:, k] = table.numbers(name)
        missing = np.isnan(values)[:, places]
        for row, j in np.argwhere(missing & ~missing.all(axis=1, keepdims=True))[:1]:
            raise table.fault(row, columns[j], "is missing; to abstain, leave the whole row empty")
        values[missing.all(axis=1)] = np.nan
        absent = [label for k, label in enumerate(classes) if k not in places]
        if fault := find_improbable(values):
            (row,), reason = fault
            hint = f"; there is no column for {listed(absent)}" if absent else ""
            if "sum to" in reason and not absent:
                hint = " (are they logits or scores?)"
            raise ValueError(f"{table.place(row)}: the probabilities {reason}{hint}")
        if absent:
            table.notes.append(
                f"{table.path}: no column for {listed(absent)}, taken as probability 0."
            )
        values /= values.sum(axis=1, keepdims=True)
        return values

    def _positive(self, table: Table, column: str, classes: list[str]) -> int:
        """The class whose probability a single column holds."""
        named = find_named(column, classes)
        given = None if self.positive is None else find_name(self.positive, classes)
        # A frame of one unnamed column is saved under the header 0, whatever it holds.
        if named is not None and column != "0":
            if given not in {None, named}:
                raise ValueError(
                    f"{table.path} has the column {column!r}, but --positive is {self.positive!r}"
                )
            return named
        if given is not None:
            return given
        usual = find_name(find_yes(classes) or "", classes)
        if named is None and usual is not None:
            return usual
        raise ValueError(
            f"{table.path} has one column of probabilities, {column!r}; "
            f"say with --positive which of the classes {listed(classes)} it is for"
        )


def _is_truth(cells: Any, rows: Integers, truth: Any) -> bool:
    """Whether the first cells all repeat the truth, or are all empty."""
    sample = np.flatnonzero(rows >= 0)[:1000]
    given = cells.take(rows[sample]).to_pylist()
    known = [] if truth is None else truth.take(sample).to_pylist()
    return not any(given) or list(map(name_key, given)) == list(map(name_key, known))


def _places(table: Table, columns: list[str], classes: list[str]) -> list[int]:
    """Each column's class."""
    places = [find_name(name, classes) for name in without_prefix(columns, classes)]
    if unknown := [name for name, k in zip(columns, places, strict=True) if k is None]:
        raise ValueError(
            f"{table.path}: unknown class {listed(unknown)}; the classes are {listed(classes)}. "
            "Leave other columns out with --ignore"
        )
    if len(set(places)) < len(places):
        raise ValueError(f"{table.path}: two of the columns {listed(columns)} are the same class")
    return [k for k in places if k is not None]
