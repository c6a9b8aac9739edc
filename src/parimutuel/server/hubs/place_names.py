"""The names of places, or of any other ids, that a hub's own tables give."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.archive_record import NAMES, RECORDS, contest_record
from parimutuel.inputs.hub.submissions import read_hub_table
from parimutuel.inputs.id_names import Cells, Names, name_column, names_beside, read_name_table
from parimutuel.server.contests import name_changes
from parimutuel.server.hubs.archived_tables import Paths, key_of, read_kept_table, read_paths
from parimutuel.server.models import Contest, Hub, read_bytes
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source

_FOLDERS = ("auxiliary-data", "target-data")  # In the order in which they are searched.
_SUFFIXES = (".csv", ".tsv", ".parquet")


def for_archive(contests: Iterable[Contest]) -> Paths:
    """A contest that never had names is not listed, so that a later import may find some."""
    paths = {}
    for contest in contests:
        if contest.hub_terms and (contest.id_names_id or contest.imported_id_names_id):
            path = contest_record(contest.name, NAMES)
            paths[key_of(contest.hub_terms)] = path if contest.id_names_id else None
    return paths


def follow_import(hub: Hub) -> list[str]:
    """Take the names of an archive, or else of the hub's own tables. Returns remarks."""
    contests = list(hub.contests.order_by("pk"))
    asked = name_changes.asked_cells(contests)
    found, faults = _search(hub, asked)
    for contest in contests:
        try:
            archived = _archived(hub, contest, asked)
        except InputError as error:
            faults.append(error)
        else:
            name_changes.follow(contest, found if archived is None else archived)
    return [f"took no names from a faulty table: {faults[0]}."] if faults else []


def _archived(hub: Hub, contest: Contest, asked: Cells) -> Names | None:
    paths = read_paths(hub, "names")
    terms = contest.hub_terms
    if terms is None or key_of(terms) not in paths:
        return None
    path = paths[key_of(terms)]
    return read_name_table(read_kept_table(hub, path, list(asked)), asked) if path else {}


def _search(hub: Hub, asked: Cells) -> tuple[Names, list[InputError]]:
    """For each column, from the first table that names any of its asked cells."""
    found: Names = {}
    faults = []
    for path, data in _kept_tables(hub):
        # A hub may have hundreds of snapshots, and this spares parsing those that have no names.
        wanted = [key for key in asked if key not in found and name_column(key).encode() in data]
        if wanted:
            try:
                table = read_hub_table(Source(path, data), wanted, ReadOptions())
                found |= names_beside(table, {column: asked[column] for column in wanted})
            except InputError as error:
                faults.append(error)
    return found, faults


def _kept_tables(hub: Hub) -> Iterator[tuple[str, bytes]]:
    """Those nearest the top of a folder first, and then by the shortest name."""
    for folder in _FOLDERS:
        kept = hub.files.filter(path__startswith=f"{folder}/").exclude(path__startswith=RECORDS)
        hashes = dict(kept.values_list("path", "file"))
        for path in sorted(hashes, key=lambda path: (path.count("/"), len(path), path)):
            if PurePosixPath(path).suffix.lower() in _SUFFIXES:
                yield path, read_bytes(hashes[path])
