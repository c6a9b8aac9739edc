"""Steps that `classify` and `blend` share."""

from dataclasses import dataclass

import numpy as np

from parimutuel.core.arrays import Integers, Mask
from parimutuel.core.checks import listed, plural
from parimutuel.evaluation.comparison import Comparison
from parimutuel.evaluation.folds import Folds
from parimutuel.tables.table import Table


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named."""

    target: str
    id: str | None
    group: str | None
    time: str | None
    ignored: list[str]

    def __post_init__(self) -> None:
        if self.group and self.time:
            raise ValueError("give --group or --time, not both")
        if self.target in {self.id, self.group, self.time}:
            raise ValueError(f"the target {self.target!r} cannot also be the id, group or time")

    @property
    def named(self) -> list[str]:
        return [name for name in (self.target, self.id, self.group, self.time) if name]


def rows_with_truth(table: Table, target: str, known: Mask) -> Integers:
    if not known.any():
        raise ValueError(f"{table.path}: column {target!r} is empty")
    if not known.all():
        table.notes.append(
            f"{table.path}: left out {plural((~known).sum(), 'row')} with no {target!r}, "
            f"the first in line {table.lines[np.argmin(known)]}."
        )
    return np.flatnonzero(known)


def check_classes(table: Table, target: str, classes: list[str], y: Integers) -> None:
    if len(classes) < 2:
        raise ValueError(f"{table.path}: column {target!r} has only the class {listed(classes)}")
    counts = np.bincount(y[y >= 0], minlength=len(classes))
    if rare := [label for label, count in zip(classes, counts, strict=True) if 0 < count < 5]:
        table.notes.append(
            f"{table.path}: fewer than five rows have the class {listed(rare)}, "
            "so the scores say little about it."
        )


def read_folds(table: Table, roles: Roles, rows: Integers) -> Folds:
    if roles.group:
        groups = table.filled(roles.group).combine_chunks().dictionary_encode().indices
        return Folds(groups=np.asarray(groups)[rows])
    return Folds(times=table.known_times(roles.time)[rows] if roles.time else None)


def describe(n_rows: int, about: str, comparison: Comparison, folds: Folds) -> str:
    """The line under the title, which says what the scores rest on."""
    n_folds, n_compared = comparison.fold.max() + 1, len(comparison.y)
    part = "" if n_compared == n_rows else f", on {n_compared:,} of the rows"
    return f"{n_rows:,} rows, {about}. Scores are from {n_folds}-fold {folds.describe()}{part}."
