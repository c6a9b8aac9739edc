"""Files of predictions, lined up by id and by class."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import find_improbable, listed
from parimutuel.core.progress import counted
from parimutuel.tables.header import fold
from parimutuel.tables.ids import locate, read_ids
from parimutuel.tables.labels import find_yes, without_prefix
from parimutuel.tables.names import find_name
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.stack import Stack
from parimutuel.tables.table import Table


@dataclass
class PredictionReader:
    """Reads class probabilities, or one number a row if `classes` is None.

    `ignored` names columns that are no prediction, such as the truth.
    """

    id_column: str
    classes: list[str] | None
    positive: str | None
    ignored: list[str]
    options: ReadOptions
    notes: list[str] = field(default_factory=list)
    abstentions: dict[str, int] = field(default_factory=dict)

    def open(self, path: Path) -> Table:
        return Table(path, [self.id_column, *(self.classes or [])], self.options)

    def all_ids(self, paths: Sequence[Path]) -> Any:
        """Every id in these files, in order of first appearance."""
        ids = None
        for path in paths:
            own = read_ids(self.open(path), self.id_column, ids)
            ids = own if ids is None or own is ids else pa.concat_arrays([ids, own]).unique()
        return ids

    def add_unseen_classes(self, paths: Sequence[Path]) -> None:
        """A class that never occurs in the truth still counts, if every model predicts it."""
        classes, unseen = self.classes or [], None
        for path in paths:
            table = self.open(path)
            columns = self._columns(table)
            own = [name for name in columns if find_name(name, classes) is None]
            unseen = [it for it in (own if unseen is None else unseen) if table.match(it)]
            if not unseen or len(columns) - len(own) < len(classes):
                return
        if unseen and not find_improbable(np.column_stack([table.numbers(it) for it in columns])):
            self.classes = classes + unseen
            self.notes.append(f"The models predict {listed(unseen)}, which the truth never holds.")

    def read(self, files: dict[str, Path], names: Sequence[str], ids: Any) -> Stack:
        """Shape (ids, names, classes) or (ids, names), with NaN where a model has no row."""
        stack = Stack((len(ids), len(names), *([len(self.classes)] if self.classes else [])))
        for name, path in counted(files.items(), "Reading predictions", len(files)):
            table = self.open(path)
            rows = locate(table, self.id_column, ids)
            values = (
                self._probabilities(table, self.classes) if self.classes else self._points(table)
            )
            values = values[rows]
            values[rows < 0] = np.nan
            self.abstentions[name] = int(np.isnan(values.reshape(len(ids), -1)[:, 0]).sum())
            if self.abstentions[name]:
                table.notes.append(
                    f"{path}: no prediction for {self.abstentions[name]:,} of {len(ids):,} rows, "
                    "on which that model abstains."
                )
            if n_spare := len(table) - int((rows >= 0).sum()):
                table.notes.append(f"{path}: left out {n_spare:,} rows that have no truth.")
            stack.put(names.index(name), values)
            self.notes += table.notes
        return stack

    def _columns(self, table: Table) -> list[str]:
        columns = [name for name in table.names if name != table.find(self.id_column)]
        kept = [name for name in columns if fold(name) not in map(fold, self.ignored)]
        remarks = table.remarks(kept)
        kept = [name for name in kept if name not in remarks]
        # Competitions name the one column of predictions after the target.
        kept = kept or [name for name in columns if fold(name) in map(fold, self.ignored[:1])]
        if not kept:
            raise ValueError(f"{table.path} has no column of predictions")
        return kept

    def _points(self, table: Table) -> Floats:
        columns = self._columns(table)
        if len(columns) > 1:
            raise ValueError(
                f"{table.path} must have one column of predictions, not {listed(columns)}; "
                "leave the others out with --ignore"
            )
        return table.numbers(columns[0])

    def _probabilities(self, table: Table, classes: list[str]) -> Floats:
        columns = self._columns(table)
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
        named = find_name(column, classes)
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
