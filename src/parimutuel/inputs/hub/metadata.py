"""What a hub's `model-metadata` says of each model."""

from collections.abc import Callable
from typing import Any

import yaml

SCHEMA = "hub-config/model-metadata-schema.json"
IS_ENSEMBLE = "ensemble_of_hub_models"
IS_DESIGNATED = "designated_model"
IS_DISQUALIFIED = "disqualified"  # Only an export says so.

Metadata = dict[str, Any]


def paths_of(model: str) -> list[str]:
    """Within the hub's folder. The first is the usual one."""
    return [f"model-metadata/{model}.{ending}" for ending in ("yml", "yaml")]


def read_metadata(read_file: Callable[[str], bytes | None], model: str) -> Metadata:
    """Empty if the model has none that can be read."""
    files = filter(None, map(read_file, paths_of(model)))
    return next(filter(None, map(parse_metadata, files)), {})


def parse_metadata(data: bytes) -> Metadata:
    try:
        metadata = yaml.safe_load(data)
    except (ValueError, RecursionError, yaml.YAMLError):
        return {}
    return metadata if isinstance(metadata, dict) else {}


def says(metadata: Metadata, key: str) -> bool | None:
    """None if it does not say either way."""
    value = metadata.get(key)
    return value if isinstance(value, bool) else None


def is_designated(metadata: Metadata) -> bool:
    """Many hubs do not use the key, so a model is designated unless it says that it is not."""
    return says(metadata, IS_DESIGNATED) is not False


def may_be_used(metadata: Metadata) -> bool:
    """An ensemble of the hub's models would bring them into the market twice."""
    return is_designated(metadata) and not says(metadata, IS_ENSEMBLE)
