"""Bringing a database's tables up to this release."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

from parimutuel.core.errors import InputError

_START_UP_LOCK = 0x7061_7269  # The number of a lock in PostgreSQL; any would do.


def migrate(database: BaseDatabaseWrapper) -> None:
    executor = _executor(database)
    executor.migrate(executor.loader.graph.leaf_nodes())


def has_tables(database: BaseDatabaseWrapper) -> bool:
    return any(app == "server" for app, _ in _executor(database).loader.applied_migrations)


def is_current(database: BaseDatabaseWrapper) -> bool:
    executor = _executor(database)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Servers that start together on PostgreSQL take turns to set it up."""
    if connection.vendor == "postgresql":
        connection.cursor().execute("SELECT pg_advisory_lock(%s)", [_START_UP_LOCK])
    try:
        yield
    finally:
        connection.close()  # Which gives up the lock.


def _executor(database: BaseDatabaseWrapper) -> MigrationExecutor:
    executor = MigrationExecutor(database)
    unknown = executor.loader.applied_migrations.keys() - executor.loader.disk_migrations.keys()
    if any(app == "server" for app, _ in unknown):
        raise InputError("a later release of parimutuel wrote this database; upgrade to open it")
    return executor
