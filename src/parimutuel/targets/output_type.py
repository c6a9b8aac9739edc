"""How a hub gives forecasts of one kind of target. Each kind's own file enrols its output types."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask, Moments
from parimutuel.tables.table import Table
from parimutuel.targets.target import Target

Ids = Sequence[str]  # The `output_type_id` of each of a forecast's numbers, as text.


class OutputType(ABC):
    """Forecasts here have the shape (forecasts, ids), and NaN for a number that is not given."""

    name: ClassVar[str]
    place: ClassVar[int]  # A summary is about the first that a hub has.
    metric: ClassVar[str | None] = None  # For `forecast`, if it is not its kind's usual one,
    contest_metric: ClassVar[str | None] = None  # and likewise for a contest.
    # Whether its contests' names always hold its own, and so never change those of the others.
    is_always_named: ClassVar[bool] = False
    stand_in: ClassVar[str | None] = None  # What a contest outside a hub takes in its place.
    has_optional_ids: ClassVar[bool] = False  # Whether the others can fill in for those.
    is_marked: ClassVar[bool] = False  # Whether an oracle has a row of 0 or 1 for each id,
    is_cumulative: ClassVar[bool] = False  # and whether it has 1 from the truth's on.

    @property
    def is_in_units(self) -> bool:
        """Whether its values are in the truth's units. Otherwise they are probabilities."""
        return not self.is_marked

    def ids_of(self, listed: list[Any]) -> list[Any]:
        """From those that `tasks.json` lists, in the order of a forecast's numbers."""
        return listed

    def order_of(self, ids: Ids, target_type: str | None) -> list[str] | None:
        """The ids from low to high, if only a hub's `target_type` can say that they have one."""
        return None

    @abstractmethod
    def target(self, ids: Ids, *, is_ordered: bool = False) -> Target: ...

    def target_in(self, table: Table, task_columns: list[str]) -> Target:
        """The one that a file's rows show, which are all of this output type."""
        return self.target(self.ids_of(table.filled("output_type_id").unique().to_pylist()))

    def has_numeric_ids(self, ids: Ids) -> bool:
        return False

    def is_about_number(self, ids: Ids) -> bool:
        """Whether a time series' observation is its truth."""
        return True

    def truths_at(self, ids: Ids, places: Integers) -> Floats:
        """From the first id that an oracle marks with 1. If it marks none, that is past the end."""
        return places.astype(float)

    def find_faults(self, forecasts: Floats) -> dict[str, Mask]:
        """For each fault of its own that a hub refuses, where it is."""
        return {}

    def tidied(self, forecasts: Floats, ids: Ids) -> Floats:
        """Forecasts that a hub takes, with all their numbers and without errors of rounding."""
        return forecasts

    def filled(self, forecasts: Floats) -> Floats:
        """With the number that a row stands for by being left out, if it does."""
        return forecasts


OUTPUT_TYPES: dict[str, OutputType] = {}
Enrolled = TypeVar("Enrolled", bound=type[OutputType])


def output_type(cls: Enrolled) -> Enrolled:
    """Enrol an output type under its name."""
    OUTPUT_TYPES[cls.name] = cls()
    return cls


def output_type_names() -> list[str]:
    return sorted(OUTPUT_TYPES, key=lambda name: OUTPUT_TYPES[name].place)


def as_numbers(ids: Sequence[Any]) -> Floats | None:
    """None unless they are all numbers."""
    try:
        numbers = np.array(list(map(float, ids)))
    except (TypeError, ValueError):
        return None
    return numbers if np.isfinite(numbers).all() else None


def as_dates(ids: Sequence[Any]) -> Moments | None:
    """None unless they are all dates such as 2024-01-31."""
    try:
        dates = np.array(list(map(str, ids)), "M8[D]")
    except ValueError:
        return None
    are_written_so = np.datetime_as_string(dates).tolist() == list(ids)
    return dates if are_written_so and not np.isnat(dates).any() else None


def in_rising_order(ids: list[Any]) -> list[Any]:
    """Numbers and dates by their value. Any other text is as it was listed."""
    for values in (as_numbers(ids), as_dates(ids)):
        if values is not None:
            return [ids[place] for place in np.argsort(values, kind="stable")]
    return ids
