"""From a blend's predictions to the columns that are written."""

from dataclasses import dataclass, fields
from typing import Protocol, Self

import numpy as np

from parimutuel.blending.decisions import Decision
from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.core.state import State
from parimutuel.tables.labels import without_prefix
from parimutuel.tables.names import find_name
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column


class Sample(Protocol):
    """A sample submission, whose columns are to be filled."""

    @property
    def table(self) -> Table: ...

    @property
    def columns(self) -> list[str]: ...

    def placeholders(self, name: str) -> list[str]: ...


@dataclass(frozen=True)
class Submission:
    """A column for each of a prediction's numbers. Kinds that write labels extend this."""

    targets: list[str]  # The columns' names.

    def columns(self, predictions: Floats, sample: Sample | None = None) -> list[Column]:
        values = predictions.reshape(len(predictions), -1)
        if sample is None:
            return list(map(Column, self.targets, values.T))
        if len(sample.columns) == len(self.targets) == 1:
            return [Column(sample.columns[0], values[:, 0])]
        filled = fill_by_name(sample, self.targets, values)
        if filled is None:
            raise unlike_sample(sample, self.targets, "see {target}")
        return filled

    def check(self, sample: Sample | None) -> list[Note]:
        """Refuse, before any fitting, what cannot be written; and say what had to be assumed."""
        self.columns(np.ones((1, len(self.targets))), sample)
        return []

    def deciding(self, decision: Decision | None) -> Self:
        """The same, choosing labels in this way if it writes any."""
        return self

    def describe(self) -> tuple[list[Note], State]:
        """How labels are chosen, in words and as data."""
        return [], {}

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**{field.name: state[field.name] for field in fields(cls)})


def find_places(sample: Sample, outcomes: list[str]) -> list[int] | None:
    """Each column's outcome, if the sample has one column for each."""
    names = without_prefix(sample.columns, outcomes)
    found = [find_name(name, outcomes) for name in names]
    places = [place for place in found if place is not None]
    return places if len(names) == len(set(places)) == len(outcomes) else None


def fill_by_name(sample: Sample, outcomes: list[str], values: Floats) -> list[Column] | None:
    places = find_places(sample, outcomes)
    if places is None:
        return None
    return [Column(name, values[:, k]) for name, k in zip(sample.columns, places, strict=True)]


def unlike_sample(sample: Sample, outcomes: list[str], advice: str) -> InputError:
    names = listed(sample.columns)
    text = f"the columns to fill, {names}, are not one for each of {listed(outcomes)}"
    return sample.table.fault(text, advice=advice)
