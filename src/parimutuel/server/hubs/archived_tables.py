"""The tables that a hub's archive keeps for each contest, such as its ceilings."""

from pathlib import Path

from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.archive_record import HUB_RECORD
from parimutuel.inputs.hub.config.reading import parse_json
from parimutuel.inputs.hub.submissions import read_hub_table
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.server.models import Hub
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table

Paths = dict[str, str | None]  # By `key_of` each contest. None says that it is to have no table.


def key_of(terms: HubTerms) -> str:
    """What a contest asks for, since its name may not move with it."""
    return f"{terms.target} ({terms.output_type})"


def read_paths(hub: Hub, field: str) -> Paths:
    """From a field of the archive's record. There are none if the hub came from no archive."""
    data = hub.read_file(HUB_RECORD)
    paths = parse_json(data, Path(HUB_RECORD)).get(field) if data else None
    if not isinstance(paths, dict):
        return {}
    return {key: str(path) if path else None for key, path in paths.items()}


def read_kept_table(hub: Hub, path: str, id_columns: list[str]) -> Table:
    return read_hub_table(kept_source(hub, path), id_columns, ReadOptions())


def kept_source(hub: Hub, path: str) -> Source:
    data = hub.read_file(path)
    if data is None:
        raise InputError("no such file", source=path)
    return Source(path, data)
