"""What is known of a table of predictions before it is read, and what reading it gives.

Whether a table is accepted depends on itself and the schema alone: not on any other model's table,
and not on any row's truth.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from parimutuel.core.arrays import Floats
from parimutuel.tables.table import Table

if TYPE_CHECKING:
    from parimutuel.targets.target import Target


@dataclass(frozen=True)
class Schema:
    target: "Target"
    id: str  # The name of the ids' column,
    truth: str = ""  # and of the truth's, which a model's table may repeat.
    ignored: list[str] = field(default_factory=list)
    is_held_out: bool = False  # If so, a table may add classes that the truth never holds.
    takes_labels: bool = False  # Whether an entrant may give labels in place of probabilities.

    def ignoring(self, columns: list[str]) -> "Schema":
        return replace(self, ignored=[*self.ignored, *columns])


class Reading(NamedTuple):
    """How a model's table was read, and so how its next one will be."""

    column: str | None = None  # If it had only one.
    form: str | None = None  # Such as numbers, probabilities, logits or labels.
    is_reordered: bool = False  # Whether its named columns stood otherwise than an array's would.


class ModelTable(NamedTuple):
    """`values` has a prediction for each of the table's rows, and NaN for an abstention."""

    values: Floats
    columns: list[str]  # Those that it came from.
    reading: Reading
    wider_target: "Target | None" = None  # If the table has added classes.


@dataclass(frozen=True)
class Evidence:
    """What shows a target's classes, labels or levels, where nobody has listed them."""

    table: Table  # That of the truth,
    names: list[str]  # and its columns there.
    model_columns: Callable[[], list[str]] = list  # Reads those of the first model's table.
    # The options of the same names.
    positive: str | None = None
    grades: list[str] = field(default_factory=list)
    quantiles: list[float] | None = None
    is_ordered: bool = False  # Whether the metric takes classes for grades.
    if_numbers: str = ""  # The advice for classes that look like measurements.
