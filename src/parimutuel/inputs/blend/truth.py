"""A table that holds the truth, for rows that come in no order."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Integers
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.evaluation.folds import Folds
from parimutuel.inputs.blend.label_sets import LabelSets, read_label_sets
from parimutuel.inputs.labels import read_labels
from parimutuel.tables.table import Table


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

    y: Any
    classes: list[str] | None
    rows: Integers
    folds: Folds
    sets: LabelSets | None = None  # If a row has several labels; `y` then holds their columns.


def read_truth(table: Table, roles: Roles, *, kind: str, if_numbers: str = "") -> Truth:
    """`if_numbers` is the advice for classes that look like measurements."""
    for option in ("target", "id", "group", "time"):
        if name := getattr(roles, option):
            table.find(name, option)
    target, classes = table.find(roles.target), None
    y: Any
    sets, has_classes = None, kind == "classes"
    if has_classes:
        classes, y = read_labels(table, target, if_numbers)
    elif kind == "labels":
        y = (sets := read_label_sets(table, roles.targets)).y
    else:
        y = np.column_stack([table.numbers(table.find(it, "target")) for it in roles.targets])
        y = y if roles.more_targets else y[:, 0]
    known = y >= 0 if has_classes else ~np.isnan(y).reshape(len(y), -1).any(axis=1)
    if not known.any():
        raise table.fault(f"column {target!r} is empty", column=target)
    if not known.all():
        named = " or no ".join(map(repr, [target, *roles.more_targets]))
        table.note(
            f"left out {plural((~known).sum(), 'row')} with no {named}, "
            f"the first in line {table.lines[np.argmin(known)]}."
        )
    rows = np.flatnonzero(known)
    if classes is not None:
        counts = np.bincount(y[rows], minlength=len(classes))
        if rare := [label for label, count in zip(classes, counts, strict=True) if count < 5]:
            text = f"fewer than five rows have the class {listed(rare)}"
            table.note(f"{text}, so the scores say little about it.")
    return Truth(y[rows], classes, rows, _read_folds(table, roles, rows), sets)


def require_two_classes(source: str, target: str, classes: list[str]) -> None:
    if len(classes) < 2:
        text = f"column {target!r} has only the class {listed(classes)}"
        raise InputError(text, source=source, column=target)


def _read_folds(table: Table, roles: Roles, rows: Integers) -> Folds:
    if roles.group:
        groups = table.filled(roles.group).combine_chunks().dictionary_encode().indices
        return Folds(groups=np.asarray(groups)[rows])
    return Folds(times=table.known_times(roles.time).values[rows] if roles.time else None)
