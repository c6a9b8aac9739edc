"""The files of `hub-config` for a contest, by version 5 of the hubverse's schemas."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import Any

import pyarrow as pa

from parimutuel.inputs.hub.config import ISO_DATE
from parimutuel.inputs.hub.terms import HubTerms

Cells = dict[str, list[str]]  # The different cells of each of a round's task columns.

_SCHEMA = "https://raw.githubusercontent.com/hubverse-org/schemas/main/v5.0.0/{}-schema.json"
_METADATA = {"team_abbr": "string", "model_abbr": "string", "ensemble_of_hub_models": "boolean"}
METADATA_SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema",
    "type": "object",
    "properties": {name: {"type": kind} for name, kind in _METADATA.items()},
    "required": ["team_abbr", "model_abbr"],
}
_R_TYPES = {pa.string(): "character", pa.float64(): "double", pa.int32(): "integer"}
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,8}")  # Short enough for 32 bits.
# The lengths that the schema allows.
_MAX_TARGET_ID = 30
_MAX_TARGET_NAME = 100


def model_metadata(model: str, *, is_ensemble: bool) -> dict[str, Any]:
    team, name = model.split("-")
    return {"team_abbr": team, "model_abbr": name, "ensemble_of_hub_models": is_ensemble}


def admin(terms: HubTerms, title: str, zone: str) -> dict[str, Any]:
    """What only a hub's owner knows is left empty, unless the contest came from a hub."""
    unknown = {
        "maintainer": "",
        "contact": {"name": "", "email": ""},
        "repository": {"host": "github", "owner": "", "name": ""},
    }
    kept = {name: terms.admin.get(name, empty) for name, empty in unknown.items()}
    own = {"file_format": ["parquet", "csv"], "timezone": zone}
    return {"schema_version": _SCHEMA.format("admin"), "name": title} | kept | own


def tasks(terms: HubTerms, rounds: list[dict[str, Any]]) -> dict[str, Any]:
    id_type = _R_TYPES[terms.id_type]
    return {
        "schema_version": _SCHEMA.format("tasks"),
        "rounds": rounds,
        "output_type_id_datatype": id_type,
    }


def column_types(rounds: Iterable[Cells]) -> dict[str, pa.DataType]:
    """Text, except for dates and a horizon, which a hub's tools expect in their own types."""
    cells: dict[str, set[str]] = {}
    for round in rounds:
        for name, given in round.items():
            cells.setdefault(name, set()).update(given)
    return {name: _column_type(name, own) for name, own in cells.items()}


def _column_type(name: str, cells: set[str]) -> pa.DataType:
    if cells and all(map(ISO_DATE.fullmatch, cells)):
        with suppress(pa.ArrowInvalid):  # Such as the 31st of February.
            return pa.array(list(cells)).cast(pa.date32()).type
    elif name == "horizon" and all(map(_WHOLE_NUMBER.fullmatch, cells)):
        return pa.int32()
    return pa.string()


def round_entry(
    terms: HubTerms, title: str, cells: Cells, types: dict[str, pa.DataType], due: tuple[date, date]
) -> dict[str, Any]:
    first_day, last_day = due
    task_ids = {}
    for name, own in cells.items():
        values = list(map(int, own)) if types[name] == pa.int32() else own
        task_ids[name] = {"required": None, "optional": values or None}
    task = {
        "task_ids": task_ids,
        "output_type": {terms.output_type: _output(terms)},
        "target_metadata": [_target(terms, title)],
    }
    return {
        "round_id_from_variable": True,
        "round_id": terms.round_column,
        "model_tasks": [task],
        "submissions_due": {"start": first_day.isoformat(), "end": last_day.isoformat()},
    }


def _output(terms: HubTerms) -> dict[str, Any]:
    """The values may have fractions even if the hub's had none, since levels were filled in."""
    if terms.sampling:
        ids = {"output_type_id_params": terms.sampling}
    else:
        ids = {"output_type_id": {"required": terms.typed_ids.drop_null().to_pylist() or None}}
    return ids | {"is_required": True, "value": terms.value | {"type": "double"}}


def _target(terms: HubTerms, title: str) -> dict[str, Any]:
    defaults = {
        "target_id": (terms.target or title)[:_MAX_TARGET_ID],
        "target_name": title[:_MAX_TARGET_NAME],
        "target_units": "unknown",
        "target_type": terms.target_type,
        "target_keys": terms.target_keys or None,
        "is_step_ahead": False,
    }
    return defaults | terms.about
