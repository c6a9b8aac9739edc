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


def model_metadata(model: str, *, is_ensemble: bool) -> dict[str, Any]:
    return dict(zip(_METADATA, [*model.split("-"), is_ensemble], strict=True))


def admin(terms: HubTerms, title: str, zone: str) -> dict[str, Any]:
    """What only a hub's owner knows is left empty, unless the contest came from a hub."""
    unknown = {
        "maintainer": "",
        "contact": {"name": "", "email": ""},
        "repository": {"host": "github", "owner": "", "name": ""},
    }
    kept = {name: terms.admin.get(name, it) for name, it in unknown.items()}
    own = {"file_format": ["parquet", "csv"], "timezone": zone}
    return {"schema_version": _SCHEMA.format("admin"), "name": title} | kept | own


def tasks(terms: HubTerms, rounds: list[dict[str, Any]]) -> dict[str, Any]:
    id_type = "double" if terms.output_type == "quantile" else "character"
    return {
        "schema_version": _SCHEMA.format("tasks"),
        "rounds": rounds,
        "output_type_id_datatype": id_type,
    }


def column_types(rounds: Iterable[Cells]) -> dict[str, Any]:
    """Text, except for dates and a horizon, which a hub's tools expect in their own types."""
    cells: dict[str, set[str]] = {}
    for round in rounds:
        for name, given in round.items():
            cells.setdefault(name, set()).update(given)
    types = dict.fromkeys(cells, pa.string())
    for name, own in cells.items():
        if own and all(map(ISO_DATE.fullmatch, own)):
            with suppress(pa.ArrowInvalid):
                types[name] = pa.array(list(own)).cast(pa.date32()).type
        elif name == "horizon" and all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", it) for it in own):
            types[name] = pa.int32()
    return types


def round_entry(
    terms: HubTerms, title: str, cells: Cells, types: dict[str, Any], due: tuple[date, date]
) -> dict[str, Any]:
    listed: dict[str, Any] = {
        name: list(map(int, it)) if types[name] == pa.int32() else it for name, it in cells.items()
    }
    task = {
        "task_ids": {
            name: {"required": None, "optional": it or None} for name, it in listed.items()
        },
        "output_type": {terms.output_type: _output(terms)},
        "target_metadata": [_target(terms, title)],
    }
    return {
        "round_id_from_variable": True,
        "round_id": terms.round_column,
        "model_tasks": [task],
        "submissions_due": {"start": due[0].isoformat(), "end": due[1].isoformat()},
    }


def _output(terms: HubTerms) -> dict[str, Any]:
    """The values may have fractions even if the hub's had none, since levels were filled in."""
    return {
        "output_type_id": {"required": terms.typed_ids.drop_null().to_pylist() or None},
        "is_required": True,
        "value": terms.value | {"type": "double"},
    }


def _target(terms: HubTerms, title: str) -> dict[str, Any]:
    return {
        "target_id": (terms.target or title)[:30],
        "target_name": title[:100],
        "target_units": "unknown",
        "target_type": "nominal" if terms.output_type == "pmf" else "continuous",
        "target_keys": terms.target_keys or None,
        "is_step_ahead": False,
    } | terms.about
