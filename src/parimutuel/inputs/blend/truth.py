"""A table that holds the truth, for rows that come in no order."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.evaluation.folds import Folds
from parimutuel.inputs.blend.label_sets import LabelSets, read_label_sets
from parimutuel.inputs.labels import read_labels
from parimutuel.tables.table import Table

_FEW_ROWS = 5  # A class with fewer is noted.


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named. Each field is the option of the same name."""

    target: str
    id: str | None
    group: str | None
    time: str | None
    ignore: list[str]
    more_targets: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.group and self.time:
            raise InputError(advice="give {group} or {time}, not both")
        for target in {self.id, self.group, self.time}.intersection(self.targets):
            text = f"the target {target!r} cannot also be the id, group or time"
            raise InputError(text, advice="see {target}")

    @property
    def targets(self) -> list[str]:
        return [self.target, *self.more_targets]

    @property
    def named(self) -> list[str]:
        return [name for name in (*self.targets, self.id, self.group, self.time) if name]


class Truth(NamedTuple):
    """For the table's `rows` that have one. `y` holds numbers, or positions among `classes`."""

    y: NDArray[Any]
    classes: list[str] | None
    rows: Integers
    folds: Folds
    sets: LabelSets | None = None  # If a row has several labels; `y` then holds their columns.


def read_truth(table: Table, roles: Roles, *, kind: str, if_numbers: str = "") -> Truth:
    """`if_numbers` is the advice for classes that look like measurements."""
    _require_columns(table, roles)
    target = table.find(roles.target)
    classes = None
    sets = None
    y: NDArray[Any]
    if kind == "classes":
        classes, y = read_labels(table, target, if_numbers)
        is_known = y >= 0
    elif kind == "labels":
        sets = read_label_sets(table, roles.targets)
        y = sets.y
        is_known = _has_no_gap(y)
    else:
        y = _read_numbers(table, roles)
        is_known = _has_no_gap(y)

    rows = _rows_with_truth(table, is_known, [target, *roles.more_targets])
    if classes is not None:
        _note_rare_classes(table, classes, y[rows])
    return Truth(y[rows], classes, rows, _read_folds(table, roles, rows), sets)


def require_two_classes(source: str, target: str, classes: list[str]) -> None:
    if len(classes) < 2:
        text = f"column {target!r} has only the class {listed(classes)}"
        raise InputError(text, source=source, column=target)


def _require_columns(table: Table, roles: Roles) -> None:
    named = {"target": roles.target, "id": roles.id, "group": roles.group, "time": roles.time}
    for option, name in named.items():
        if name:
            table.find(name, option)


def _read_numbers(table: Table, roles: Roles) -> Floats:
    """Shape (rows,), or (rows, targets) if there are several."""
    y = np.column_stack([table.numbers(table.find(name, "target")) for name in roles.targets])
    return y if roles.more_targets else y[:, 0]


def _has_no_gap(y: Floats) -> Mask:
    gaps = np.isnan(y).reshape(len(y), -1)
    return np.asarray(~gaps.any(axis=1))


def _rows_with_truth(table: Table, is_known: Mask, targets: list[str]) -> Integers:
    """There must be some, and the others are noted."""
    if not is_known.any():
        raise table.fault(f"column {targets[0]!r} is empty", column=targets[0])
    if not is_known.all():
        named = " or no ".join(map(repr, targets))
        table.note(
            f"left out {plural((~is_known).sum(), 'row')} with no {named}, "
            f"the first in line {table.lines[np.argmin(is_known)]}."
        )
    return np.flatnonzero(is_known)


def _note_rare_classes(table: Table, classes: list[str], y: NDArray[Any]) -> None:
    counts = np.bincount(y, minlength=len(classes))
    rare = [label for label, count in zip(classes, counts, strict=True) if count < _FEW_ROWS]
    if rare:
        text = f"fewer than five rows have the class {listed(rare)}"
        table.note(f"{text}, so the scores say little about it.")


def _read_folds(table: Table, roles: Roles, rows: Integers) -> Folds:
    if roles.group:
        groups = table.filled(roles.group).combine_chunks().dictionary_encode().indices
        return Folds(groups=np.asarray(groups)[rows])
    if roles.time:
        return Folds(times=table.known_times(roles.time).values[rows])
    return Folds()
