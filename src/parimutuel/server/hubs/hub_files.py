"""The files of a hub's folder that are kept as they came."""

from collections.abc import Collection, Iterator
from pathlib import Path

from django.db import transaction
from django.db.models import Q

from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.archive_record import GIVEN_TRUTH
from parimutuel.inputs.hub.folder import Contents
from parimutuel.inputs.hub.models import NOT_FORECASTS, list_files, round_in_name
from parimutuel.server.models import Blob, Hub, Submission
from parimutuel.server.naming import file_name
from parimutuel.tables.source import parquet_parts

_KEPT_FOLDERS = ("hub-config", "model-metadata", "target-data", "auxiliary-data")
_KEPT_AT_TOP = ("licen", "readme", "citation", "copying", "notice")  # How their names start.


def keep_folder(hub: Hub, described: config.Hub) -> None:
    """What a team has uploaded here stays."""
    uploaded = set(hub.files.filter(is_uploaded=True).values_list("path", flat=True))
    for name, path in _kept_paths(described):
        if name not in uploaded:
            keep(hub, name, path.read_bytes())


@transaction.atomic
def keep_given_truth(hub: Hub, table: Path) -> None:
    """A file, or a folder of Parquet parts. It replaces all of an earlier one of that name."""
    place = f"{GIVEN_TRUTH}/{table.resolve().name if table.is_dir() else table.name}"
    hub.files.filter(Q(path=place) | Q(path__startswith=f"{place}/")).delete()
    if table.is_dir():
        for part in parquet_parts(table):
            keep(hub, f"{place}/{part.relative_to(table).as_posix()}", part.read_bytes())
    else:
        keep(hub, place, table.read_bytes())


def keep_unscored(hub: Hub, contents: Contents, rounds: Collection[str]) -> None:
    """The models' files for these rounds of which no contest took anything."""
    stored = Submission.objects.filter(round__contest__hub=hub, round__name__in=rounds)
    scored = set(stored.values_list("entrant__name", "file_name"))
    described = contents.hub
    for model in contents.models:
        for path in list_files(described, model):
            is_wanted = round_in_name(path.name, described.rounds) in rounds
            is_scored = (model, file_name(path.name)) in scored
            if is_wanted and not is_scored and _is_file_in(described.folder, path):
                keep(hub, f"model-output/{model}/{path.name}", path.read_bytes())


@transaction.atomic
def keep(hub: Hub, path: str, data: bytes, *, is_uploaded: bool = False) -> None:
    fields = {"file": Blob.of(data).store(), "is_uploaded": is_uploaded}
    hub.files.update_or_create(path=path, defaults=fields)


def is_notice(path: str) -> bool:
    """Whether it is the hub's licence, or another such file at the top of its folder."""
    return "/" not in path and path.lower().startswith(_KEPT_AT_TOP)


def _kept_paths(described: config.Hub) -> Iterator[tuple[str, Path]]:
    """Each with its name in an archive. No link is followed out, since they can be downloaded."""
    folder = described.folder
    paths = [path for path in folder.iterdir() if is_notice(path.name)]
    paths += [path for name in _KEPT_FOLDERS for path in (folder / name).rglob("*")]
    named = {path.relative_to(folder).as_posix(): path for path in paths}
    for path in described.output_folder.glob("*/*"):
        if path.name.lower().startswith(NOT_FORECASTS):  # Such as a model's own licence.
            named[f"model-output/{path.parent.name}/{path.name}"] = path
    for name, path in sorted(named.items()):
        is_hidden = any(part.startswith(".") for part in name.split("/"))
        if _is_file_in(folder, path) and not is_hidden:
            yield name, path


def _is_file_in(folder: Path, path: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(folder.resolve())
