"""What a hub asks for, from `hub-config`. Every value of a task is text, with "" for NA."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parimutuel.inputs.hub.samples import Sampling
from parimutuel.inputs.hub.terms import Values
from parimutuel.tables.header import is_horizon_name

TASKS = "hub-config/tasks.json"
ADMIN = "hub-config/admin.json"
TARGET_DATA = "hub-config/target-data.json"
# An export keeps here what the schemas cannot say: exact deadlines, and which ids were optional.
ADDITIONAL = "additional_metadata"
DEADLINES = "parimutuel_deadlines"
OPTIONAL_IDS = "parimutuel_optional_ids"
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
ORIGINS = ("origin_date", "reference_date", "forecast_date", "nowcast_date")
DAYS_IN = {"day": 1, "week": 7}
LONGEST_HORIZON = 10_000  # In any unit. Many more weeks would overflow a span of time.


class Output(NamedTuple):
    """One output type of a task. `ids` are levels, categories or thresholds.

    A mean or a median has "", and samples have the columns of their prediction.
    """

    ids: tuple[str, ...]
    required_ids: frozenset[str]
    is_required: bool
    values: Values
    sampling: Sampling | None = None


@dataclass(frozen=True, eq=False)
class Task:
    """An entry of `model_tasks`: for each column the values that it may, and must, take."""

    allowed: dict[str, list[Any]]
    required: dict[str, list[Any]]
    outputs: dict[str, Output]
    targets: list[dict[str, Any]]  # Its `target_metadata`.

    def about(self, target_keys: dict[str, str]) -> dict[str, Any]:
        """The metadata of the target that has these keys, if there is any."""
        for target in self.targets:
            if target_keys_of(target) == target_keys:
                return target
        return {}


@dataclass(frozen=True, eq=False)
class Round:
    id: str
    id_column: str | None
    date: np.datetime64
    first_day: np.datetime64
    last_day: np.datetime64  # It closes as this day ends, in the hub's time zone.
    tasks: list[Task]
    file_formats: tuple[str, ...] = ()  # Those that the hub takes for it, if it says.
    derived_columns: tuple[str, ...] = ()  # Those whose cells follow from the others'.
    closes: datetime | None = None  # In an export, a deadline that is not the end of its window.

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for task in self.tasks for name in task.allowed))


@dataclass(frozen=True, eq=False)
class Hub:
    folder: Path
    name: str
    timezone: str
    output_folder: Path
    rounds: dict[str, Round]  # In time order.
    config: dict[str, Any]  # Its `tasks.json`.
    truth_date: str | None  # The `date_col` of `target-data.json`.
    admin: dict[str, Any]

    @cached_property
    def tasks(self) -> list[Task]:
        return list(dict.fromkeys(task for round in self.rounds.values() for task in round.tasks))

    @cached_property
    def values(self) -> dict[str, dict[str, Any]]:
        """For each column, from the text of each listed value to the value."""
        found: dict[str, dict[str, Any]] = {}
        for task in self.tasks:
            for name, values in task.allowed.items():
                found.setdefault(name, {}).update({as_text(value): value for value in values})
        return found

    @cached_property
    def date_columns(self) -> list[str]:
        """Those that list only dates; or that list nothing, and are called a date."""

        def holds_dates(name: str) -> bool:
            cells = [cell for cell in self.values[name] if cell]
            return all(map(ISO_DATE.fullmatch, cells)) if cells else "date" in name

        return list(filter(holds_dates, self.values))

    @cached_property
    def origin_columns(self) -> set[str]:
        """Those that say when a forecast is made."""
        named = {round.id_column for round in self.rounds.values() if round.id_column}
        return named | (set(ORIGINS) & set(self.values))

    @cached_property
    def horizon_origin(self) -> str | None:
        """The column of the date that a horizon counts from, unless the round's id gives it."""
        if any(round.id_column in self.date_columns for round in self.rounds.values()):
            return None
        return next((name for name in ORIGINS if name in self.date_columns), None)

    @cached_property
    def target_date(self) -> str | None:
        """The column of the date that is forecast."""
        names = [name for name in self.date_columns if name not in self.origin_columns]
        if self.truth_date in names:
            return self.truth_date
        called_target = [name for name in names if "target" in name]
        return next(iter(called_target or names), None)

    @cached_property
    def horizon(self) -> str:
        """The horizon's column. Another name than the usual one must be borne out by the dates."""
        if "horizon" in self.values:
            return "horizon"
        names = [name for name in self.values if self._leads_to_target_dates(name)]
        return names[0] if len(names) == 1 else "horizon"

    def _leads_to_target_dates(self, name: str) -> bool:
        """Whether its values, as steps from the rounds' dates, give listed dates.

        Unless its name says what it is, they must give them all.
        """
        reached = set()
        listed = set()
        for round in self.rounds.values():
            for task in round.tasks:
                steps = task.allowed.get(name, [])
                dates = task.allowed.get(self.target_date or "", [])
                if not dates:
                    continue
                unit = next((str(target.get("time_unit")) for target in task.targets), "")
                are_steps = all(isinstance(n, int) and abs(n) <= LONGEST_HORIZON for n in steps)
                if unit not in DAYS_IN or not are_steps:
                    return False
                reached |= {str(round.date + np.timedelta64(n * DAYS_IN[unit], "D")) for n in steps}
                listed |= set(map(as_text, dates))
        return bool(reached) and (reached <= listed if is_horizon_name(name) else reached == listed)

    @cached_property
    def target_columns(self) -> list[str]:
        targets = [target for task in self.tasks for target in task.targets]
        named = list(dict.fromkeys(name for target in targets for name in target_keys_of(target)))
        # Where a hub describes one target that has no keys, such a column is an id like any other.
        is_one_target = len({target.get("target_id") for target in targets}) == 1
        is_id = is_one_target and len(self.values.get("target", [])) > 1
        if not named and not is_id:
            named = ["target"]
        return [name for name in named if name in self.values]

    def file_formats(self, round_id: str | None) -> list[str]:
        """Such as "csv", for this round or else the last. None at all if the hub does not say."""
        round = self.rounds.get(round_id or "") or list(self.rounds.values())[-1]
        return list(map(str, round.file_formats))

    def spell(self, column: str, cell: str) -> str:
        """A cell as the hub writes it: `1.0` is horizon 1, but `6` is not the location `06`."""
        values = self.values.get(column, {})
        if cell in values:
            return cell
        with suppress(ValueError):
            number = as_text(float(cell))
            is_listed_as_number = number in values and not isinstance(values[number], str)
            if is_listed_as_number:
                return number
        if cell == "" and "NA" in values:  # R writes it to Parquet as a null.
            return "NA"
        return "" if cell == "NA" else cell


def target_keys_of(target: dict[str, Any]) -> dict[str, str]:
    """Since version 5, a target can have only one key of its own."""
    return (target.get(ADDITIONAL) or {}).get("target_keys") or target.get("target_keys") or {}


def as_text(value: object) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(round(value, 6))
    return "" if value is None else str(value)


def is_date(text: str) -> bool:
    """As a hub writes one."""
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def last_day_before(closes: datetime) -> date:
    return (closes - timedelta(microseconds=1)).date()


def required_values(listing: dict[str, Any]) -> list[Any]:
    return as_list(listing.get("required"))


def listed_values(listing: dict[str, Any]) -> list[Any]:
    return required_values(listing) + as_list(listing.get("optional"))


def as_list(values: object) -> list[Any]:
    """A hub may write a lone value without its brackets."""
    if values is None:
        return []
    return values if isinstance(values, list) else [values]
