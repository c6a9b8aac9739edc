"""The `model-metadata` of an export: each model's own, and that of the server's models."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from parimutuel import __version__
from parimutuel.core.errors import InputError
from parimutuel.inputs.hub import metadata
from parimutuel.inputs.hub.archive_record import SERVERS_MODELS
from parimutuel.inputs.hub.config.reading import parse_json
from parimutuel.inputs.hub.metadata import IS_DESIGNATED, IS_DISQUALIFIED, IS_ENSEMBLE, Metadata
from parimutuel.server.models import Entrant
from parimutuel.server.transfer.exporting.archives import File, json_file
from parimutuel.server.transfer.exporting.kept_files import KeptFiles, set_aside

_FLAGS = {key: {"type": "boolean"} for key in (IS_ENSEMBLE, IS_DESIGNATED, IS_DISQUALIFIED)}
_USUAL_SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema",
    "type": "object",
    "properties": {"team_abbr": {"type": "string"}, "model_abbr": {"type": "string"}} | _FLAGS,
}
_METHODS = {
    "market": "The designated models, weighted by what was known of their skill at each deadline.",
    "mean": "The plain mean of the designated models.",
    "median": "The plain median of the designated models.",
}


def metadata_files(
    kept: KeptFiles,
    entrants: Sequence[Entrant],
    model_ids: dict[str, str],
    published: Sequence[str],
    admin: dict[str, Any],
) -> Iterator[File]:
    """`published` names those of the server's models that the export has."""
    described = {}
    for entrant in entrants:
        model = model_ids[entrant.name]
        stored = kept.metadata_path(entrant.name, model)
        data = kept.take(stored) if stored else None
        given = metadata.parse_metadata(data or b"")
        described[model] = (given or _named(model)) | _role(entrant, given)
        if stored and data and given and described[model] == given:
            yield File(f"model-metadata/{model}{Path(stored).suffix}", [data])
        else:
            yield _as_yaml(model, described[model])
            if stored and data:
                yield set_aside(stored, data)
        yield from kept.licences(entrant.name, model)

    schema = _read_schema(kept)
    for name in published:
        described[SERVERS_MODELS[name]] = _describe_own(name, schema, described, admin)
        yield _as_yaml(SERVERS_MODELS[name], described[SERVERS_MODELS[name]])
    yield from _schema_files(kept, schema, described)


def _named(model: str) -> Metadata:
    team, name = model.split("-")
    return {"team_abbr": team, "model_abbr": name}


def _role(entrant: Entrant, given: Metadata) -> Metadata:
    """Where the server treats a model otherwise than its metadata would have it."""
    role = {}
    if not given or entrant.is_benchmark:
        role[IS_ENSEMBLE] = entrant.is_benchmark
    if not entrant.is_benchmark and entrant.is_designated != metadata.is_designated(given):
        role[IS_DESIGNATED] = entrant.is_designated
    if entrant.is_disqualified or IS_DISQUALIFIED in given:
        role[IS_DISQUALIFIED] = entrant.is_disqualified
    return role


def _describe_own(
    name: str, schema: dict[str, Any], others: dict[str, Metadata], admin: dict[str, Any]
) -> Metadata:
    """With whichever of the usual keys the hub's schema has."""
    owner, repository = (admin["repository"][key] for key in ("owner", "name"))
    contact = {"name": "", "affiliation": admin["maintainer"], "email": ""} | admin["contact"]
    usual = {
        "team_name": "parimutuel",
        "model_name": f"The hub's {name}",
        "model_version": __version__,
        "model_contributors": [contact],
        "website_url": f"https://github.com/{owner}/{repository}",
        "license": _hubs_licence(list(others.values())),
        "data_inputs": "The hub's model output and target data.",
        "methods": _METHODS[name],
        "methods_long": _METHODS[name],
        "team_model_designation": "ensemble",
        "ensemble_of_models": True,
        IS_DESIGNATED: False,
    }
    wanted = {key: usual[key] for key in schema.get("properties", {}) if usual.get(key) is not None}
    return _named(SERVERS_MODELS[name]) | wanted | {IS_ENSEMBLE: True}


def _hubs_licence(models: list[Metadata]) -> str | None:
    """That of most of its own ensembles, or else of most of its models."""
    licensed = [model for model in models if isinstance(model.get("license"), str)]
    ensembles = [model for model in licensed if metadata.says(model, IS_ENSEMBLE)]
    counts = Counter(model["license"] for model in ensembles or licensed)
    return max(counts, key=counts.__getitem__, default=None)


def _read_schema(kept: KeptFiles) -> dict[str, Any]:
    try:
        return parse_json(kept.read(metadata.SCHEMA), Path(metadata.SCHEMA)) or _USUAL_SCHEMA
    except InputError:
        return _USUAL_SCHEMA


def _schema_files(
    kept: KeptFiles, schema: dict[str, Any], described: dict[str, Metadata]
) -> Iterator[File]:
    """The hub's schema, with any of the server's flags that it would refuse."""
    if schema.get("additionalProperties") is False:
        keys = {key for model in described.values() for key in model}
        used = {key: rule for key, rule in _FLAGS.items() if key in keys}
        schema = schema | {"properties": used | schema.get("properties", {})}
    yield from kept.replaced_by(json_file(metadata.SCHEMA, schema))


def _as_yaml(model: str, described: Metadata) -> File:
    text = yaml.safe_dump(described, sort_keys=False, allow_unicode=True)
    return File(metadata.paths_of(model)[0], [text.encode()])
