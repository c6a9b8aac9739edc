"""A release's market on PostgreSQL: upgraded where it stands, or restored from its backup."""

import os
import subprocess

import pytest
from live import Server, new_database, serve_command
from release import contests, visits
from release.databases import rebuild_in_postgresql
from release.promises import assert_promises_are_kept
from release.recorded import WITH_A_SERVER, assert_holds, read_topic, unpack_server

assert os.environ.get("TEST_DATABASE"), "These need PostgreSQL: run `make test-deployed`."


@pytest.mark.parametrize("source", ["database", "backup"])
@pytest.mark.parametrize("release", WITH_A_SERVER, ids=lambda release: release.name)
def test_it_is_all_there_and_goes_on(release, source, folder, django_db_blocker):
    unpack_server(release, folder)
    database = new_database()
    if source == "database":
        with django_db_blocker.unblock():
            rebuild_in_postgresql(folder / "data/parimutuel.sqlite3", database[1])
    else:
        options = ["--data", folder / "data", *database, "--restore", folder / "backup.sqlite3"]
        subprocess.run(serve_command(*options), check=True)

    secrets = read_topic(release, "secrets")
    with Server(folder, database=database) as server:
        server.token = secrets["organiser"]
        assert_promises_are_kept(release, server, folder / "released")
        for contest, released in read_topic(release, "contests").items():
            seen = visits.view(server, contest, secrets["entrants"][contest])
            assert_holds(seen, released, contest)
        contests.go_on(server, secrets)
        for contest, released in read_topic(release, "final-scores").items():
            assert_holds(visits.scores(server, contest), released, contest)
