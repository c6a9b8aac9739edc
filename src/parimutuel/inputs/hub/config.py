"""What a hub asks for, from `hub-config`. Every value of a task is text, with "" for NA."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.terms import Values

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
ORIGINS = ("origin_date", "reference_date", "forecast_date", "nowcast_date")


class Output(NamedTuple):
    """One output type of a task. `ids` are levels or categories; a mean or a median has ""."""

    ids: tuple[str, ...]
    required_ids: frozenset[str]
    is_required: bool
    values: Values
    has_text_ids: bool


@dataclass(frozen=True, eq=False)
class Task:
    """An entry of `model_tasks`: for each column the values that it may, and must, take."""

    allowed: dict[str, list[Any]]
    required: dict[str, list[Any]]
    outputs: dict[str, Output]
    targets: list[dict[str, Any]]  # Its `target_metadata`.

    def about(self, target_keys: dict[str, str]) -> dict[str, Any]:
        return next((it for it in self.targets if (it.get("target_keys") or {}) == target_keys), {})


@dataclass(frozen=True, eq=False)
class Round:
    id: str
    id_column: str | None
    date: np.datetime64
    first_day: np.datetime64
    last_day: np.datetime64  # It closes as this day ends, in the hub's time zone.
    tasks: list[Task]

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
    id_type: str  # Its `output_type_id_datatype`.
    truth_date: str | None  # The `date_col` of `target-data.json`.
    admin: dict[str, Any]

    @cached_property
    def tasks(self) -> list[Task]:
        return list(dict.fromkeys(task for it in self.rounds.values() for task in it.tasks))

    @cached_property
    def values(self) -> dict[str, dict[str, Any]]:
        """For each column, from the text of each listed value to the value."""
        found: dict[str, dict[str, Any]] = {}
        for task in self.tasks:
            for name, values in task.allowed.items():
                found.setdefault(name, {}).update({as_text(it): it for it in values})
        return found

    @cached_property
    def date_columns(self) -> list[str]:
        return [
            name
            for name, values in self.values.items()
            if (
                all(map(ISO_DATE.fullmatch, filter(None, values)))
                if any(values)
                else "date" in name
            )
        ]

    @cached_property
    def origin_columns(self) -> set[str]:
        """Those that say when a forecast is made."""
        named = {it.id_column for it in self.rounds.values() if it.id_column}
        return named | (set(ORIGINS) & set(self.values))

    @cached_property
    def horizon_origin(self) -> str | None:
        """The column of the date that a horizon counts from, unless the round's id gives it."""
        if any(it.id_column in self.date_columns for it in self.rounds.values()):
            return None
        return next((name for name in ORIGINS if name in self.date_columns), None)

    @cached_property
    def target_date(self) -> str | None:
        """The column of the date that is forecast."""
        names = [name for name in self.date_columns if name not in self.origin_columns]
        return min(names, key=lambda name: "target" not in name, default=None)

    @cached_property
    def target_columns(self) -> list[str]:
        keys = (it.get("target_keys") or {} for task in self.tasks for it in task.targets)
        named = dict.fromkeys(name for it in keys for name in it) or ["target"]
        return [name for name in named if name in self.values]

    def spell(self, column: str, cell: str) -> str:
        """A cell as the hub writes it: `1.0` is horizon 1, but `6` is not the location `06`."""
        values = self.values.get(column, {})
        if cell in values:
            return cell
        with suppress(ValueError):
            if not isinstance(values.get(number := as_text(float(cell)), ""), str):
                return number
        return "" if cell == "NA" else cell


def as_text(value: Any) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(round(value, 6))
    return "" if value is None else str(value)


def read_hub(folder: Path) -> Hub:
    admin, truth = (_read_json(folder, name, {}) for name in ("admin.json", "target-data.json"))
    config = _read_json(folder, "tasks.json", None)
    source = str(folder / "hub-config" / "tasks.json")
    try:
        rounds = [it for entry in config["rounds"] for it in _read_rounds(entry)]
    except KeyError as error:
        raise InputError(f"it lacks {error}, which a hub must give", source=source) from None
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"it does not describe a hub's rounds: {error}", source=source) from None
    if not rounds:
        raise InputError("it lists no rounds", source=source)
    return Hub(
        folder=folder,
        name=str(admin.get("name") or folder.resolve().name),
        timezone=str(admin.get("timezone") or "UTC"),
        output_folder=folder / str(admin.get("model_output_dir") or "model-output"),
        rounds={it.id: it for it in sorted(rounds, key=lambda it: it.date)},
        id_type=config.get("output_type_id_datatype") or "auto",
        truth_date=truth.get("date_col"),
        admin=admin,
    )


def _read_json(folder: Path, name: str, default: Any) -> Any:
    path = folder / "hub-config" / name
    if not path.is_file():
        if default is None:
            raise InputError("no such file, which a hub must have", source=str(path))
        return default
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"the file is not JSON: {error}", source=str(path)) from None
    if not isinstance(content, dict):
        raise InputError("the file must hold a JSON object", source=str(path))
    return content


def _read_rounds(entry: dict[str, Any]) -> list[Round]:
    tasks, due = list(map(_read_task, entry["model_tasks"])), entry.get("submissions_due") or {}
    column = entry["round_id"] if entry["round_id_from_variable"] else None
    ids = [it for task in tasks for it in task.allowed[column]] if column else [entry["round_id"]]
    rounds = []
    for name in dict.fromkeys(map(as_text, ids)):
        end, relative_to = due.get("end", 0), due.get("relative_to")
        dates = [name] if ISO_DATE.fullmatch(name) else []
        if not column:
            dates = [it for task in tasks for it in task.allowed.get(relative_to or "", [])] + dates
        if not dates and not isinstance(end, str):
            raise ValueError(f"the round {name!r} has no date")
        date = np.datetime64(dates[0] if dates else end, "D")
        first_day, last_day = _day(due.get("start", end), date), _day(end, date)
        rounds.append(Round(name, column, date, first_day, last_day, tasks))
    return rounds


def _day(given: str | int, date: np.datetime64) -> np.datetime64:
    """A date, or a number of days after the round's."""
    if isinstance(given, str):
        return np.datetime64(given, "D")
    return date + np.timedelta64(int(given), "D")


def _read_task(entry: dict[str, Any]) -> Task:
    return Task(
        allowed={name: _listed(it) for name, it in entry["task_ids"].items()},
        required={name: _listed(it, "required") for name, it in entry["task_ids"].items()},
        outputs={name: _read_output(name, it) for name, it in entry["output_type"].items()},
        targets=list(map(dict, entry.get("target_metadata") or [])),
    )


def _read_output(kind: str, entry: dict[str, Any]) -> Output:
    given, value = entry.get("output_type_id") or {}, entry.get("value") or {}
    ids, required = _listed(given), _listed(given, "required")
    # Before version 4 of the schema, a type was required by having a required id.
    samples = entry.get("output_type_id_params") or {}
    older = samples.get("is_required", bool(required))
    if kind == "quantile":
        ids, required = sorted(map(float, ids)), list(map(float, required))
    elif kind in {"mean", "median"}:
        ids = required = [""]
    return Output(
        ids=tuple(dict.fromkeys(map(as_text, ids))),
        required_ids=frozenset(map(as_text, required)),
        is_required=bool(entry.get("is_required", older)),
        values=Values.of(value),
        has_text_ids=samples.get("type") == "character"
        or any(it and isinstance(it, str) for it in ids),
    )


def _listed(entry: dict[str, Any], *which: str) -> list[Any]:
    lists = [entry.get(name) for name in which or ("required", "optional")]
    return [
        it for one in lists if one is not None for it in (one if isinstance(one, list) else [one])
    ]
