"""A release's database, read and rebuilt row by row, with none of today's models."""

import sqlite3
from contextlib import closing

import dj_database_url
import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.postgresql.base import DatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

_ALIAS = "released"


def read_tables(file):
    """Every row of a SQLite file, by its table."""
    with closing(sqlite3.connect(file)) as database:
        database.row_factory = sqlite3.Row
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        return {
            name: list(map(dict, database.execute(f"SELECT * FROM {name} ORDER BY 1")))
            for (name,) in database.execute(tables).fetchall()
        }


def rebuild_in_postgresql(file, address):
    """As the release would have left it there: without the migrations that have come since."""
    tables = read_tables(file)
    applied = tables.pop("django_migrations")
    _migrate(address, [(row["app"], row["name"]) for row in applied])
    with psycopg.connect(address) as database:
        database.execute("SET TIME ZONE 'UTC'")
        for name, rows in tables.items():
            if rows:
                _fill(database, name, rows)


def _migrate(address, migrations):
    given = {DEFAULT_DB_ALIAS: dj_database_url.parse(address)}
    database = DatabaseWrapper(connections.configure_settings(given)[DEFAULT_DB_ALIAS], _ALIAS)
    connections[_ALIAS] = database
    try:
        last_of_each_app = dict(migrations)
        MigrationExecutor(database).migrate(list(last_of_each_app.items()))
    finally:
        database.close()
        del connections[_ALIAS]


def _fill(database, table, rows):
    columns = ", ".join(f'"{name}"' for name in rows[0])
    with database.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(list(row.values()))
    if "id" in rows[0]:
        sequence = f"pg_get_serial_sequence('{table}', 'id')"
        database.execute(f"SELECT setval({sequence}, max(id)) FROM {table}")
