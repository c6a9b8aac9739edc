"""Reading the files of `hub-config`."""

import json
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.config import (
    ADDITIONAL,
    ADMIN,
    DEADLINES,
    OPTIONAL_IDS,
    TARGET_DATA,
    TASKS,
    Hub,
    Output,
    Round,
    Task,
    as_list,
    as_text,
    is_date,
    last_day_before,
    listed_values,
    required_values,
    target_keys_of,
)
from parimutuel.inputs.hub.samples import Sampling
from parimutuel.inputs.hub.terms import Values
from parimutuel.targets.output_type import OUTPUT_TYPES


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
    if not isinstance(target_keys_of(entry), dict):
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
