"""A hub's config, of any version or half written, as version 6 of the hubverse's schemas has it."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from parimutuel.inputs.hub.config import (
    ADDITIONAL,
    OPTIONAL_IDS,
    as_list,
    listed_values,
    required_values,
)
from parimutuel.inputs.hub.terms import UNKNOWN_UNITS

Json = dict[str, Any]

_SCHEMA = "https://raw.githubusercontent.com/hubverse-org/schemas/main/v6.0.0/{}-schema.json"
# The keys that the schemas know, at each level.
_ADMIN_KEYS = {"schema_version", "name", "maintainer", "contact", "repository", "file_format"}
_ADMIN_KEYS |= {"timezone", "zoltar_project_id", "citation", "cloud"}
_TASKS_KEYS = {"schema_version", "rounds", "output_type_id_datatype", "derived_task_ids"}
_ROUND_KEYS = {"round_id_from_variable", "round_id", "round_name", "model_tasks", "file_format"}
_ROUND_KEYS |= {"submissions_due", "last_data_date", "derived_task_ids"}
_TARGET_KEYS = {"target_id", "target_name", "target_units", "target_keys", "target_type"}
_TARGET_KEYS |= {"description", "is_step_ahead", "time_unit"}
_LONGEST_TEXTS = {"target_id": 30, "target_name": 100, "target_units": 100}
_PROBABILITY = {"type": "double", "minimum": 0, "maximum": 1}
_NEWER_THAN_SCHEMA = {"America/Ciudad_Juarez", "America/Coyhaique"}
_ALWAYS_UTC = "Atlantic/Reykjavik"
_YEARS_COMPARED = 5


def schema_version(name: str) -> Json:
    return {"schema_version": _SCHEMA.format(name)}


def upgraded_admin(admin: Json, title: str, zone: str, file_formats: list[str]) -> Json:
    """What only a hub's owner knows is left empty."""
    contact = admin.get("contact") or {}
    known = {"name": title, "maintainer": ""} | admin | schema_version("admin")
    known["contact"] = {key: contact[key] for key in ("name", "email") if key in contact}
    known["repository"] = _repository(admin)
    known["file_format"] = file_formats
    known["timezone"] = listed_zone(zone)
    known.pop("model_output_dir", None)
    return _with_others_apart(known, _ADMIN_KEYS)


def _repository(admin: Json) -> Json:
    """Early versions gave its address."""
    path = urlsplit(str(admin.get("repository_url", ""))).path
    owner, _, name = path.strip("/").partition("/")
    given = admin.get("repository") or {}
    return {"host": "github", "owner": given.get("owner", owner), "name": given.get("name", name)}


def listed_zone(name: str) -> str:
    """The schema lists only places. For a zone such as UTC or CET, a place with the same clock."""
    if _is_listed(name):
        return name
    today = datetime.now(UTC)
    moments = [today + timedelta(weeks=n) for n in range(-52 * _YEARS_COMPARED, 52)]

    def offsets(zone: str) -> list[timedelta]:
        return [moment.astimezone(ZoneInfo(zone)).utcoffset() or timedelta() for moment in moments]

    own = offsets(name)
    if not any(own):
        return _ALWAYS_UTC

    def distance(zone: str) -> timedelta:
        gaps = (abs(one - other) for one, other in zip(own, offsets(zone), strict=True))
        return sum(gaps, timedelta())

    return min(sorted(filter(_is_listed, available_timezones())), key=distance)


def _is_listed(zone: str) -> bool:
    return "/" in zone and not zone.startswith("Etc/") and zone not in _NEWER_THAN_SCHEMA


def upgraded_tasks(config: Json) -> Json:
    known = {key: value for key, value in config.items() if key in _TASKS_KEYS}
    return known | schema_version("tasks") | {"rounds": list(map(_round, config["rounds"]))}


def _round(entry: Json) -> Json:
    due = entry.get("submissions_due") or {}
    if not isinstance(due.get("end"), str):
        end = due.get("end", 0)
        due = {"relative_to": entry["round_id"], "start": end, "end": end} | due
    tasks = list(map(_task, entry["model_tasks"]))
    return _with_others_apart(entry | {"model_tasks": tasks, "submissions_due": due}, _ROUND_KEYS)


def _task(task: Json) -> Json:
    outputs = task["output_type"]
    optional_ids = {
        kind: optional
        for kind, output in outputs.items()
        if (optional := as_list((output.get("output_type_id") or {}).get("optional")))
        and kind not in {"mean", "median"}
    }
    is_categorical = set(outputs) == {"pmf"}
    targets = task.get("target_metadata") or _implied_targets(task)
    return {
        "task_ids": {name: _listing(listing) for name, listing in task["task_ids"].items()},
        "output_type": {kind: _output(kind, output) for kind, output in outputs.items()},
        "target_metadata": [_target(target, is_categorical, optional_ids) for target in targets],
    }


def _implied_targets(task: Json) -> list[Json]:
    names = listed_values(task["task_ids"].get("target", {}))
    return [{"target_keys": {"target": name}} for name in names] or [{}]


def _listing(listing: Json) -> Json:
    """A lone value gets its brackets."""
    return {
        key: None if listing.get(key) is None else list(dict.fromkeys(as_list(listing[key])))
        for key in ("required", "optional")
    }


def _output(kind: str, output: Json) -> Json:
    """Since version 4, no id is optional, and a whole output type says whether it is."""
    listing = output.get("output_type_id") or {}
    samples = dict(output.get("output_type_id_params") or {})
    was_required = samples.pop("is_required", bool(required_values(listing)))
    if samples:
        ids: Json = {"output_type_id_params": samples}
    elif kind in {"mean", "median"}:
        ids = {"output_type_id": {"required": None}}
    else:
        values = list(dict.fromkeys(listed_values(listing)))
        values = list(map(str, values)) if kind == "pmf" else values
        ids = {"output_type_id": {"required": sorted(values) if kind == "quantile" else values}}
    value = {"type": "double"} | (output.get("value") or {})
    return ids | {
        "is_required": output.get("is_required", was_required),
        "value": _PROBABILITY if kind in {"pmf", "cdf"} else value,
    }


def _target(target: Json, is_categorical: bool, optional_ids: Json) -> Json:
    keys = target.get("target_keys") or {}
    name = " ".join(map(str, keys.values())) or "the target"
    defaults = {
        "target_id": name,
        "target_name": name,
        "target_units": UNKNOWN_UNITS,
        "target_type": "nominal" if is_categorical else "continuous",
        "is_step_ahead": "time_unit" in target,
    }
    known = defaults | target
    known |= {key: str(known[key])[:longest] for key, longest in _LONGEST_TEXTS.items()}
    known["target_keys"] = dict(list(keys.items())[:1]) or None

    # What version 6 cannot say is kept, so that the hub is read as it was.
    unsaid: Json = {"target_keys": keys} if len(keys) > 1 else {}
    if optional_ids:
        unsaid[OPTIONAL_IDS] = optional_ids
    if unsaid:
        known[ADDITIONAL] = (target.get(ADDITIONAL) or {}) | unsaid
    return _with_others_apart(known, _TARGET_KEYS)


def _with_others_apart(given: Json, keys: Collection[str]) -> Json:
    known = {key: value for key, value in given.items() if key in keys}
    others = {key: value for key, value in given.items() if key not in keys}
    others |= others.pop(ADDITIONAL, None) or {}
    return known | {ADDITIONAL: others} if others else known
