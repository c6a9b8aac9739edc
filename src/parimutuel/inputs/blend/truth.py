"""A table that holds the truth, for rows that come in no order."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parimutuel.blending.weights import Weights, weights_at
from parimutuel.core.arrays import Floats, Integers, Mask, Truths, answered
from parimutuel.core.checks import plural
from parimutuel.core.errors import InputError
from parimutuel.evaluation.folds import Folds
from parimutuel.tables.table import Table
from parimutuel.targets.reading.schema import Evidence
from parimutuel.targets.target import Target

_NEXT_TO_NOTHING = 1e-100  # Of the greatest weight.
_ROWS_TO_SHARE = 20  # Among so many, no row may have most of the weight.


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named. Each field is the option of the same name."""

    target: str
    id: str | None
    group: str | None
    time: str | None
    ignore: list[str]
    more_targets: list[str] = field(default_factory=list)
    weight: str | None = None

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
        return [
            name for name in (*self.targets, self.id, self.group, self.time, self.weight) if name
        ]


class Truth(NamedTuple):
    """For the table's `rows` that have one."""

    target: Target
    y: Truths
    rows: Integers
    folds: Folds
    weight: Weights = None

    def take(self, places: Integers) -> "Truth":
        return Truth(
            self.target,
            self.y[places],
            self.rows[places],
            self.folds.take(places),
            weights_at(self.weight, places),
        )


def read_truth(kind: type[Target], evidence: Evidence, roles: Roles) -> Truth:
    table = evidence.table
    target, y = kind.discover(evidence)
    rows = _rows_with_truth(table, answered(y), evidence.names)
    weight = None
    if roles.weight:
        rows, weight = _read_weights(table, table.find(roles.weight, "weight"), rows)
    y = y[rows]
    if target.is_bounded and y.ndim == 1:  # As whole numbers, classes are spread over the folds.
        y = y.astype(np.intp)
    return Truth(target, y, rows, _read_folds(table, roles, rows), weight)


def find_truth_columns(table: Table, roles: Roles) -> list[str]:
    """As the table spells them. All the columns that have a role must be there."""
    _require_columns(table, roles)
    return [table.find(name, "target") for name in roles.targets]


def _require_columns(table: Table, roles: Roles) -> None:
    named = {"target": roles.target, "id": roles.id, "group": roles.group, "time": roles.time}
    for option, name in named.items():
        if name:
            table.find(name, option)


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


def _read_weights(table: Table, column: str, rows: Integers) -> tuple[Integers, Floats]:
    """Those of the rows that have any weight, and their weights."""
    weight = np.zeros(len(table))
    weight[rows] = table.numbers(column)[rows]
    table.refuse(np.isnan(weight), column, "is no weight; a row that should not count has 0")
    table.refuse(weight < 0, column, "is negative, and so is no weight")
    if not weight.any():
        raise table.fault("every weight is 0", column=column)
    weight /= weight.max()
    kept = np.flatnonzero(weight > _NEXT_TO_NOTHING)
    if np.count_nonzero(weight) >= _ROWS_TO_SHARE:
        reason = "outweighs all the other rows together, so a blend would learn from one row"
        table.refuse(weight > weight.sum() / 2, column, reason)
    if len(kept) < len(rows):
        table.note(f"left out {plural(len(rows) - len(kept), 'row')} of weight 0.")
    return kept, weight[kept]


def _read_folds(table: Table, roles: Roles, rows: Integers) -> Folds:
    if roles.group:
        groups = table.filled(roles.group).combine_chunks().dictionary_encode().indices
        return Folds(groups=np.asarray(groups)[rows])
    if roles.time:
        return Folds(times=table.known_times(roles.time).values[rows])
    return Folds()
