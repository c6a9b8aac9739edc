"""The files of a hub's folder that are kept as they came."""

from collections.abc import Iterator
from pathlib import Path

from django.db import transaction

from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.models import NOT_FORECASTS
from parimutuel.server.models import Blob, Hub

_KEPT_FOLDERS = ("hub-config", "model-metadata", "target-data", "auxiliary-data")
_KEPT_AT_TOP = ("licen", "readme", "citation", "copying", "notice")  # How their names start.


def keep_folder(hub: Hub, described: config.Hub) -> None:
    """What a team has uploaded here stays."""
    uploaded = set(hub.files.filter(is_uploaded=True).values_list("path", flat=True))
    for name, path in _kept_paths(described):
        if name not in uploaded:
            keep(hub, name, path.read_bytes())


@transaction.atomic
def keep(hub: Hub, path: str, data: bytes, *, is_uploaded: bool = False) -> None:
    fields = {"file": Blob.of(data).store(), "is_uploaded": is_uploaded}
    hub.files.update_or_create(path=path, defaults=fields)


def _kept_paths(described: config.Hub) -> Iterator[tuple[str, Path]]:
    """Each with its name in an archive. No link is followed out, since they can be downloaded."""
    folder = described.folder
    paths = [path for path in folder.iterdir() if path.name.lower().startswith(_KEPT_AT_TOP)]
    paths += [path for name in _KEPT_FOLDERS for path in (folder / name).rglob("*")]
    named = {path.relative_to(folder).as_posix(): path for path in paths}
    for path in described.output_folder.glob("*/*"):
        if path.name.lower().startswith(NOT_FORECASTS):  # Such as a model's own licence.
            named[f"model-output/{path.parent.name}/{path.name}"] = path
    for name, path in sorted(named.items()):
        is_hidden = any(part.startswith(".") for part in name.split("/"))
        is_inside = path.resolve().is_relative_to(folder.resolve())
        if path.is_file() and is_inside and not is_hidden:
            yield name, path
