"""The names of places, or of any other ids, that a hub's own tables give."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from django.db import transaction

from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.archive_record import RECORDS
from parimutuel.inputs.hub.submissions import read_hub_table
from parimutuel.inputs.id_names import Names, name_column, read_column_names
from parimutuel.server.contests import id_names
from parimutuel.server.models import Contest, Hub, read_bytes
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table

_FOLDERS = ("auxiliary-data", "target-data")  # In the order in which they are searched.
_SUFFIXES = (".csv", ".tsv", ".parquet")


def follow_import(hub: Hub) -> list[str]:
    """Give each contest the names that the hub's files have now. Returns remarks."""
    contests = list(hub.contests.order_by("pk"))
    found, remarks = _search(hub, id_names.asked_cells(contests))
    for contest in contests:
        _take(contest, {column: found[column] for column in contest.id_columns if column in found})
    return remarks


def _search(hub: Hub, asked: dict[str, list[str]]) -> tuple[Names, list[str]]:
    """For each column, from the first table that names any of its asked cells."""
    found: Names = {}
    remarks = []
    for path, data in _kept_tables(hub):
        # A hub may have hundreds of snapshots, and this spares parsing those that have no names.
        wanted = [key for key in asked if key not in found and name_column(key).encode() in data]
        if wanted:
            try:
                table = read_hub_table(Source(path, data), wanted, ReadOptions())
                found |= _names_in(table, {column: asked[column] for column in wanted})
            except InputError as error:
                remarks.append(f"took no names from a table of the hub's: {error}.")
    return found, remarks[:1]


def _names_in(table: Table, asked: dict[str, list[str]]) -> Names:
    found = {}
    for column, cells in asked.items():
        if table.match(column) and table.match(name_column(column)):
            names = read_column_names(table, column, name_column(column), cells)
            if not names.keys().isdisjoint(cells):
                found[column] = names
    return found


def _kept_tables(hub: Hub) -> Iterator[tuple[str, bytes]]:
    """Those nearest the top of a folder first, and then by the shortest name."""
    for folder in _FOLDERS:
        kept = hub.files.filter(path__startswith=f"{folder}/").exclude(path__startswith=RECORDS)
        hashes = dict(kept.values_list("path", "file"))
        for path in sorted(hashes, key=lambda path: (path.count("/"), len(path), path)):
            if PurePosixPath(path).suffix.lower() in _SUFFIXES:
                yield path, read_bytes(hashes[path])


@transaction.atomic
def _take(contest: Contest, found: Names) -> None:
    """A column whose names an organiser has changed or removed stays as it is."""
    contest.lock()
    contest.refresh_from_db(fields=["id_names", "imported_id_names"])
    names = id_names.stored_in(contest.id_names_id)
    imported = id_names.stored_in(contest.imported_id_names_id)
    names |= {key: found[key] for key in found if names.get(key) == imported.get(key)}
    contest.id_names = id_names.as_blob(names)
    contest.imported_id_names = id_names.as_blob(imported | found)
    contest.save(update_fields=["id_names", "imported_id_names"])
