"""A backup is a SQLite file, whichever database it came from or goes to."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from django.apps import apps
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.sqlite3.base import DatabaseWrapper

from parimutuel.core.errors import InputError
from parimutuel.core.files import replacing
from parimutuel.server.models import (
    Blob,
    BlobPart,
    Contest,
    Heartbeat,
    Person,
    Prepared,
    SentForm,
    SigningKey,
    read_packed,
)
from parimutuel.server.runtime import upgrades

_ALIAS = "backup"  # Django's name for the connection to the file.
_ROWS_AT_ONCE = 500


def back_up(path: Path) -> None:
    """The database as it was at one instant. Nobody has to wait for it."""
    if path.exists():
        raise InputError("there is already such a file; choose a new name", source=str(path))
    with replacing(path) as draft, _opened(draft) as file:
        upgrades.migrate(file)
        with _one_instant():
            _copy(connection, file)


def restore(path: Path, scratch: Path) -> None:
    """Whole or not at all. The file may be from an earlier release, and is left as it is."""
    if not path.is_file():
        raise InputError("no such file", source=str(path))
    if Person.objects.exists() or Contest.objects.exists():
        raise InputError("a server has already used this database; restore into a new one")
    with (
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        _opened(Path(folder, "copy")) as file,
    ):
        try:
            # Unlike a copy of the file, this also takes what a live database has in its log.
            read_only = f"{path.resolve().as_uri()}?mode=ro"
            with closing(sqlite3.connect(read_only, uri=True)) as given:
                file.ensure_connection()
                given.backup(file.connection)
            if not upgrades.has_tables(file):
                raise InputError("this is not a backup of a market", source=str(path))
            upgrades.migrate(file)
            _copy(file, connection)
        except (sqlite3.Error, DatabaseError) as error:
            raise InputError(f"nothing was restored: {error}", source=str(path)) from None


def _copy(source: BaseDatabaseWrapper, target: BaseDatabaseWrapper) -> None:
    """Without sessions or the signing key, so that nobody can sign in by reading a backup."""
    models = apps.get_app_config("server").get_models(include_auto_created=True)
    left_out = {Heartbeat, Prepared, SentForm, SigningKey}
    kept = [model for model in models if model not in {*left_out, Blob, BlobPart}]
    with transaction.atomic(target.alias):  # Foreign keys are checked at its end.
        # One at a time, in parts that the target can take. A damaged one is copied as it is.
        for sha256 in Blob.objects.using(source.alias).values_list("pk", flat=True):
            Blob(sha256=sha256, packed=read_packed(sha256, source.alias)).store(target.alias)
        for model in kept:
            rows = model.objects.using(source.alias).order_by("pk").iterator(_ROWS_AT_ONCE)
            while batch := list(islice(rows, _ROWS_AT_ONCE)):
                model.objects.using(target.alias).bulk_create(batch)
        for statement in target.ops.sequence_reset_sql(no_style(), kept):
            target.cursor().execute(statement)


@contextmanager
def _one_instant() -> Iterator[None]:
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        connection.transaction_mode = "DEFERRED"  # The usual mode would lock out writers.
    with transaction.atomic():
        if connection.vendor == "postgresql":
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


@contextmanager
def _opened(path: Path) -> Iterator[DatabaseWrapper]:
    # Django fills in a database's other settings only if one is called the default.
    given = {DEFAULT_DB_ALIAS: {"ENGINE": "django.db.backends.sqlite3", "NAME": path}}
    settings = connections.configure_settings(given)[DEFAULT_DB_ALIAS]
    file = DatabaseWrapper(settings, _ALIAS)
    connections[_ALIAS] = file
    try:
        yield file
    finally:
        file.close()
        del connections[_ALIAS]
