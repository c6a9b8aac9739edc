"""The files of a hub's folder that are kept as they came, and what its `hub-config` says."""

from collections.abc import Iterator
from pathlib import Path

from django.db import transaction

from parimutuel.inputs.hub import config
from parimutuel.server.models import Blob, Hub

_KEPT_FOLDERS = ("hub-config", "model-metadata", "target-data", "auxiliary-data")
_KEPT_AT_TOP = ("licen", "readme", "citation", "copying", "notice")  # How their names start.


def keep_folder(hub: Hub, described: config.Hub) -> None:
    for path in _kept_paths(described.folder):
        keep(hub, path.relative_to(described.folder).as_posix(), path.read_bytes())


@transaction.atomic
def keep(hub: Hub, path: str, data: bytes) -> None:
    hub.files.update_or_create(path=path, defaults={"file": Blob.of(data).store()})


def read_config(hub: Hub) -> config.Hub | None:
    """None for a hub that release 0.1.0 imported, until it is imported again."""
    if not hub.files.filter(path=config.TASKS).exists():
        return None
    return config.describe_hub(hub.read_file, Path(hub.name))


def _kept_paths(folder: Path) -> Iterator[Path]:
    """No link is followed out of the folder, since all of these can be downloaded."""
    paths = [path for path in folder.iterdir() if path.name.lower().startswith(_KEPT_AT_TOP)]
    paths += [path for name in _KEPT_FOLDERS for path in (folder / name).rglob("*")]
    for path in sorted(paths):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        is_inside = path.resolve().is_relative_to(folder.resolve())
        if path.is_file() and is_inside and not is_hidden:
            yield path
