"""A model's metadata and licence, as its team uploads them."""

import json
from pathlib import Path
from typing import Any

import jsonschema
import referencing
import referencing.exceptions
import yaml
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import Q

from parimutuel.core.errors import MOST_FAULTS, InputError
from parimutuel.inputs.hub import metadata
from parimutuel.inputs.hub.config.reading import parse_json
from parimutuel.inputs.hub.metadata import Metadata
from parimutuel.server.contests import submissions
from parimutuel.server.hubs import designation, hub_files, hub_names
from parimutuel.server.models import Entrant, Hub
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Fault, Refusal

_MOST_BYTES = 100_000
_LONGEST_FAULT = 300  # In characters. It may quote the file.


def model_id(entrant: Entrant) -> str:
    """Its name in the hub's folder."""
    names = entrant.contest.entrants.values_list("name", flat=True)
    return hub_names.model_ids(names)[entrant.name]


def stored_path(hub: Hub, name: str, model_id: str) -> str | None:
    """Of a model's metadata: that which was uploaded, or else that which was imported."""
    under_id = Q(path__in=metadata.paths_of(model_id))
    # An upload goes under its model's id, which may be the name of another.
    under_name = Q(path__in=metadata.paths_of(name), is_uploaded=False)
    files = hub.files.filter(under_id | under_name).order_by("-is_uploaded", "-path")
    return files.values_list("path", flat=True).first()


def read_own(scope: Scope) -> bytes | None:
    path = stored_path(scope.hub, scope.entrant.name, model_id(scope.entrant))
    return scope.hub.read_file(path) if path else None


def upload(scope: Scope, file: UploadedFile, licence: UploadedFile | None) -> list[str]:
    """Returns notes. Nothing is stored unless both files are taken."""
    hub = scope.hub
    entrant = scope.entrant
    submissions.spend_rate(entrant)
    own_id = model_id(entrant)
    data = _read_text(file, "file")
    given = _parse(data)
    faults = _misnamed(given, entrant.name, own_id) + _against_schema(hub, given)
    if faults:
        raise Refusal(422, faults[:MOST_FAULTS], "file")
    files = {metadata.paths_of(own_id)[0]: data}
    if licence:
        files[f"model-output/{own_id}/LICENSE.txt"] = _read_text(licence, "licence")

    with transaction.atomic():
        hub.lock()
        for path, content in files.items():
            hub_files.keep(hub, path, content, is_uploaded=True)
        scope.contest.log_in_group(scope.person, f"Uploaded the metadata of {entrant.name!r}.")
        designation.follow_metadata(entrant, metadata.may_be_used(given), scope.person)
    entrant.refresh_from_db()
    return _describe_role(entrant, given)


def _describe_role(entrant: Entrant, given: Metadata) -> list[str]:
    if entrant.is_benchmark:
        return ["It is a benchmark, so it is scored and ranked, and the market leaves it out."]
    if entrant.is_designated != metadata.may_be_used(given):
        state = "designated" if entrant.is_designated else "not designated"
        return [f"An organiser has decided that it is {state}, and that stays."]
    if not entrant.is_designated:
        return ["It is not designated, so it is scored and ranked, and the market leaves it out."]
    return []


def _read_text(file: UploadedFile, field: str) -> bytes:
    if file.size > _MOST_BYTES:
        raise Refusal(413, f"The file is larger than the limit of {_MOST_BYTES // 1000} kB.", field)
    data: bytes = file.read()
    try:
        data.decode()
    except UnicodeDecodeError:
        raise Refusal(422, "The file is not text. Save it as plain text in UTF-8.", field) from None
    return data


def _parse(data: bytes) -> Metadata:
    try:
        for event in yaml.parse(data, yaml.SafeLoader):
            if isinstance(event, yaml.AliasEvent):  # A few of them can stand for gigabytes.
                raise _not_yaml("it has an alias; write the value out", event.start_mark)
        # As JSON has it, with dates as text, since that is what a schema describes.
        given = json.loads(json.dumps(yaml.safe_load(data), default=str))
    except yaml.MarkedYAMLError as error:
        raise _not_yaml(str(error.problem), error.problem_mark) from None
    except (TypeError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise _not_yaml(str(error), None) from None
    if not isinstance(given, dict):
        raise Refusal(
            422, "The file must be YAML, with lines such as 'license: CC-BY-4.0'.", "file"
        )
    return given


def _not_yaml(reason: str, mark: Any) -> Refusal:
    text = f"the file cannot be read as YAML: {reason[:_LONGEST_FAULT]}"
    return Refusal(422, [Fault(text, mark.line + 1 if mark else None)], "file")


def _misnamed(given: Metadata, name: str, own_id: str) -> list[Fault]:
    """A team with several models can easily send the wrong file."""
    names = [given["model_id"]] if "model_id" in given else []
    if "team_abbr" in given and "model_abbr" in given:
        names.append(f"{given['team_abbr']}-{given['model_abbr']}")
    return [
        Fault(f"the file describes {str(other)[:_LONGEST_FAULT]!r}, but this model is {own_id!r}")
        for other in names
        if other not in (name, own_id)
    ]


def _against_schema(hub: Hub, given: Metadata) -> list[Fault]:
    faults = [
        Fault(f"{key} must be true or false")
        for key in (metadata.IS_DESIGNATED, metadata.IS_ENSEMBLE)
        if key in given and metadata.says(given, key) is None
    ]
    try:
        schema = parse_json(hub.read_file(metadata.SCHEMA), Path(metadata.SCHEMA))
        validator = jsonschema.validators.validator_for(schema, jsonschema.Draft7Validator)
        validator.check_schema(schema)
        # With a registry of its own, it fetches nothing that the schema refers to.
        errors = list(validator(schema, registry=referencing.Registry()).iter_errors(given))
    except (InputError, jsonschema.SchemaError, referencing.exceptions.Unresolvable):
        text = f"The hub's {metadata.SCHEMA} is faulty or refers to other files. Tell an organiser."
        raise Refusal(409, text) from None
    for error in errors:
        place = ".".join(map(str, error.absolute_path))
        text = f"{place}: {error.message}" if place else error.message
        faults.append(Fault(f"by the hub's schema, {text[:_LONGEST_FAULT]}"))
    return faults
