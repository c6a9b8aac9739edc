"""What a hub asks for, from `hub-config`. Every value of a task is text, with "" for NA."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.samples import Sampling
from parimutuel.inputs.hub.terms import Values
from parimutuel.targets.output_type import OUTPUT_TYPES

TASKS = "hub-config/tasks.json"
ADMIN = "hub-config/admin.json"
TARGET_DATA = "hub-config/target-data.json"
# An export keeps here what the schemas cannot say: exact deadlines, and which ids were optional.
ADDITIONAL = "additional_metadata"
DEADLINES = "parimutuel_deadlines"
OPTIONAL_IDS = "parimutuel_optional_ids"
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
ORIGINS = ("origin_date", "reference_date", "forecast_date", "nowcast_date")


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
            if _keys_of(target) == target_keys:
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
    def target_columns(self) -> list[str]:
        targets = [target for task in self.tasks for target in task.targets]
        named = list(dict.fromkeys(name for target in targets for name in _keys_of(target)))
        # Where a hub describes one target that has no keys, such a column is an id like any other.
        is_one_target = len({target.get("target_id") for target in targets}) == 1
        is_id = is_one_target and len(self.values.get("target", [])) > 1
        if not named and not is_id:
            named = ["target"]
        return [name for name in named if name in self.values]

    def file_formats(self, round_id: str | None) -> list[str]:
        """Such as "csv", for this round or else the last. None at all if the hub does not say."""
        round = self.rounds.get(round_id or "") or list(self.rounds.values())[-1]
        return list(map(str, round.file_formats or as_list(self.admin.get("file_format"))))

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


def _keys_of(target: dict[str, Any]) -> dict[str, str]:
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


def read_hub(folder: Path) -> Hub:
    return describe_hub(partial(read_if_there, folder), folder)


def read_if_there(folder: Path, name: str) -> bytes | None:
    path = folder / name
    return path.read_bytes() if path.is_file() else None


def describe_hub(read_file: Callable[[str], bytes | None], folder: Path) -> Hub:
    """`read_file` takes a path within the folder, and gives None if there is no such file."""
    source = str(folder / TASKS)
    tasks_file = read_file(TASKS)
    if tasks_file is None:
        raise InputError("no such file, which a hub must have", source=source)
    config = parse_json(tasks_file, folder / TASKS)
    admin = parse_json(read_file(ADMIN), folder / ADMIN)
    truth = parse_json(read_file(TARGET_DATA), folder / TARGET_DATA)
    try:
        not_text = _columns_without_text(config)
        rounds = [
            round
            for entry in config["rounds"]
            for round in _read_rounds(entry, config, admin, not_text)
        ]
    except KeyError as error:
        raise InputError(f"it lacks {error}, which a hub must give", source=source) from None
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"it does not describe a hub's rounds: {error}", source=source) from None
    if not rounds:
        raise InputError("it lists no rounds", source=source)
    rounds.sort(key=lambda round: round.date)
    return Hub(
        folder=folder,
        name=str(admin.get("name") or folder.resolve().name),
        timezone=str(admin.get("timezone") or "UTC"),
        output_folder=folder / str(admin.get("model_output_dir") or "model-output"),
        rounds={round.id: round for round in rounds},
        config=config,
        truth_date=truth.get("date_col"),
        admin=admin,
    )


def parse_json(data: bytes | None, path: Path) -> dict[str, Any]:
    """One of the files of `hub-config`. It is empty if there is none."""
    if data is None:
        return {}
    try:
        content = _parse_with_comments(data)
        json.dumps(content, allow_nan=False)  # Python reads NaN and Infinity, which JSON lacks.
    except (ValueError, RecursionError) as error:
        raise InputError(f"the file is not JSON: {error}", source=str(path)) from None
    if not isinstance(content, dict):
        raise InputError("the file must hold a JSON object", source=str(path))
    return content


def _parse_with_comments(data: bytes) -> object:
    """R, which the hubverse's tools are written in, allows comments."""
    try:
        return json.loads(data)
    except ValueError:
        import json5  # Hundreds of times slower, so it comes second.

        return json5.loads(data.decode("utf-8-sig"))


def _columns_without_text(config: dict[str, Any]) -> set[str]:
    """Those of numbers or dates. There "NA" means no value, but elsewhere it may be Namibia."""
    listed = [
        (name, value)
        for entry in config["rounds"]
        for task in entry["model_tasks"]
        for name, listing in task["task_ids"].items()
        for value in listed_values(listing)
        if value != "NA"
    ]
    with_text = {name for name, value in listed if isinstance(value, str) and not is_date(value)}
    return {name for name, _ in listed} - with_text


def _read_rounds(
    entry: dict[str, Any], config: dict[str, Any], admin: dict[str, Any], not_text: set[str]
) -> list[Round]:
    """An entry of `rounds` is one round, or one for each value of a task column."""
    tasks = [_read_task(task, not_text) for task in entry["model_tasks"]]
    due = entry.get("submissions_due") or {}
    column = entry["round_id"] if entry["round_id_from_variable"] else None
    names = _cells_of(column, tasks) if column else [as_text(entry["round_id"])]
    relative_to = due.get("relative_to") or ""
    origins = _cells_of(relative_to, tasks)
    formats = tuple(as_list(entry.get("file_format") or admin.get("file_format")))
    derived = tuple(as_list(entry.get("derived_task_ids", config.get("derived_task_ids"))))
    deadlines = (entry.get(ADDITIONAL) or {}).get(DEADLINES, {})
    end = due.get("end", 0)

    rounds = []
    for position, name in enumerate(names):
        # The round's date is the one that its deadline counts from, its id, or else its deadline.
        own_tasks = tasks
        if name in origins:
            day = name
        elif len(origins) == len(names) > 1:  # They are listed in step.
            day = origins[position]
            own_tasks = [_with_only(task, relative_to, day) for task in tasks]
        elif origins and not (column and is_date(name)) and 1 in {len(origins), len(names)}:
            day = origins[0]
        elif is_date(name):
            day = name
        elif isinstance(end, str):
            day = end
        else:
            raise ValueError(
                f"the round {name!r} has no date. Give submissions_due in dates, or list one date "
                "for each round in the column that it is relative_to"
            )
        origin = np.datetime64(day, "D")
        first_day = _day(due.get("start", end), origin)
        last_day = _day(end, origin)
        if not is_date(str(first_day)) or not is_date(str(last_day)):
            raise ValueError(f"the round {name!r} would be open from {first_day} to {last_day}")
        round = Round(name, column, origin, first_day, last_day, own_tasks, formats, derived)
        rounds.append(_closing_at(round, deadlines[name]) if name in deadlines else round)
    return rounds


def _cells_of(column: str, tasks: list[Task]) -> list[str]:
    cells = (as_text(value) for task in tasks for value in task.allowed.get(column, []))
    return [cell for cell in dict.fromkeys(cells) if cell]


def _with_only(task: Task, column: str, cell: str) -> Task:
    if not task.allowed.get(column):
        return task
    required = [cell] if task.required[column] else []
    return replace(
        task, allowed=task.allowed | {column: [cell]}, required=task.required | {column: required}
    )


def _closing_at(round: Round, deadline: str) -> Round:
    """`deadline` is written in the hub's time zone."""
    closes = datetime.fromisoformat(deadline)
    if closes.tzinfo is None:
        raise ValueError(f"the deadline {deadline!r} has no time zone")
    last_day = np.datetime64(last_day_before(closes), "D")
    first_day = min(round.first_day, last_day)
    return replace(round, first_day=first_day, last_day=last_day, closes=closes)


def last_day_before(closes: datetime) -> date:
    return (closes - timedelta(microseconds=1)).date()


def _day(given: str | int, origin: np.datetime64) -> np.datetime64:
    """A date, or a number of days after the round's."""
    if isinstance(given, str):
        return np.datetime64(given, "D")
    return origin + np.timedelta64(int(given), "D")


def _read_task(entry: dict[str, Any], not_text: set[str]) -> Task:
    def read(name: str, values: list[Any]) -> list[Any]:
        return [None if value == "NA" and name in not_text else value for value in values]

    columns = entry["task_ids"]
    targets = list(map(_read_target, entry.get("target_metadata") or []))
    additional = (targets[0].get(ADDITIONAL) if targets else None) or {}
    optional_ids = additional.get(OPTIONAL_IDS, {})
    return Task(
        allowed={name: read(name, listed_values(column)) for name, column in columns.items()},
        required={name: read(name, required_values(column)) for name, column in columns.items()},
        outputs={
            kind: _read_output(kind, output, optional_ids.get(kind, []))
            for kind, output in entry["output_type"].items()
        },
        targets=targets,
    )


def _read_target(entry: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(_keys_of(entry), dict):
        raise TypeError("target_keys must be an object, or null")
    if not isinstance(entry.get("time_unit"), str | None):
        raise TypeError("time_unit must be day, week or month")
    return dict(entry)


def _read_output(kind: str, entry: dict[str, Any], optional_ids: list[Any]) -> Output:
    listing = entry.get("output_type_id") or {}
    ids = listed_values(listing)
    required = [value for value in required_values(listing) if value not in optional_ids]
    samples = entry.get("output_type_id_params") or {}
    # Before version 4 of the schema, a type was required by having a required id.
    was_required = samples.get("is_required", bool(required))
    if kind in OUTPUT_TYPES:
        ids = OUTPUT_TYPES[kind].ids_of(ids)
        required = OUTPUT_TYPES[kind].ids_of(required)
    sampling = Sampling.of(samples) if kind == "sample" else None
    if sampling:
        ids = required = sampling.columns
    return Output(
        ids=tuple(dict.fromkeys(map(as_text, ids))),
        required_ids=frozenset(map(as_text, required)),
        is_required=bool(entry.get("is_required", was_required)),
        values=Values.of(entry.get("value") or {}),
        sampling=sampling,
    )


def required_values(listing: dict[str, Any]) -> list[Any]:
    return as_list(listing.get("required"))


def listed_values(listing: dict[str, Any]) -> list[Any]:
    return required_values(listing) + as_list(listing.get("optional"))


def as_list(values: object) -> list[Any]:
    """A hub may write a lone value without its brackets."""
    if values is None:
        return []
    return values if isinstance(values, list) else [values]
