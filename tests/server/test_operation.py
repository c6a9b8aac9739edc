"""Restoring backups, the log, and Django's checks of a deployment."""

import itertools
import logging
import secrets
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import OperationalError, connection, transaction
from django.test import Client, override_settings
from django.utils import timezone
from hosted import Hosted, answers_to, browser, content, truth_of
from release.recorded import WITH_A_SERVER, unpack_server

from parimutuel import InputError
from parimutuel.server.models import Contest, Invitation, Person, Round
from parimutuel.server.pages import accounts
from parimutuel.server.people import credentials, membership
from parimutuel.server.runtime import backups
from parimutuel.server.runtime.logs import Redacting
from parimutuel.server.runtime.settings import Site, settings_of
from parimutuel.server.worker import loop


def unpacked(release, folder):
    return unpack_server(release, folder / "stored") / "backup.sqlite3"


@pytest.mark.parametrize("release", WITH_A_SERVER, ids=lambda release: release.name)
def test_a_releases_backup_is_restored_once_and_left_as_it_was(release, tmp_path):
    """`tests/release` checks all that it holds. This also runs on PostgreSQL."""
    file = unpacked(release, tmp_path)
    before = file.read_bytes()
    backups.restore(file, tmp_path)
    assert file.read_bytes() == before
    assert "Höhen" in content(browser().get("/contests/heights/"))

    hosted = Hosted("number", name="new")  # Its keys follow the old ones.
    truth = truth_of("number", 3)
    hosted.play("r1", truth, {"a": answers_to(truth, "number", 1, 0)})
    with pytest.raises(InputError, match="restore into a new one"):
        backups.restore(file, tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("DELETE FROM django_migrations", "not a backup"),
        ("DROP TABLE server_truth", "nothing was restored"),
        ("INSERT INTO django_migrations VALUES (999, 'server', '9999', '2100-01-01')", "upgrade"),
        (None, "nothing was restored"),
    ],
)
def test_a_wrong_backup_restores_nothing(damage, message, tmp_path):
    file = unpacked(WITH_A_SERVER[-1], tmp_path)
    if damage:
        with closing(sqlite3.connect(file)) as database:
            database.executescript(damage)
    else:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(InputError, match=message):
        backups.restore(file, tmp_path)
    assert not any(it.objects.exists() for it in (Person, Contest, Round))


def test_a_backup_replaces_no_file(tmp_path):
    with pytest.raises(InputError, match="already such a file"):
        backups.back_up(unpacked(WITH_A_SERVER[-1], tmp_path))


def test_a_failure_is_logged_without_the_secret_in_its_address(monkeypatch, caplog):
    hosted = Hosted(entrants="")
    invitation = credentials.issue(Invitation, contest=hosted.contest)
    monkeypatch.setattr(credentials, "find", lambda model, secret: {}[secret])
    monkeypatch.setattr(accounts.Welcome, "get_user", lambda *_: 1 / 0)
    (formatter,) = [
        it.formatter for it in logging.root.handlers if isinstance(it.formatter, Redacting)
    ]
    for path in (f"/join/{invitation}/", membership.welcome_path(hosted.organiser)):
        assert Client(raise_request_exception=False).get(path).status_code == 500
        logged = formatter.format(caplog.records[-1])
        assert ("Traceback" in logged, path.split("/")[-2] in logged) == (True, False)


def test_djangos_deployment_checks():
    behind_tls = settings_of(Site(Path("unused"), url="https://market.example.org"))
    del behind_tls["DATABASES"], behind_tls["INSTALLED_APPS"], behind_tls["AUTH_USER_MODEL"]
    with override_settings(**behind_tls, SECRET_KEY=secrets.token_urlsafe(48)):
        call_command("check", deploy=True, fail_level="DEBUG")


def test_the_database_may_fail_at_any_statement_of_closing_and_scoring():
    hosted, truth = Hosted("number"), truth_of("number", 3)
    hosted.open("r1", truth[["id"]])
    for k, who in enumerate("abc"):
        hosted.submit(who, "r1", answers_to(truth, "number", 1, k))
    hosted.truth("r1", truth)
    hosted.must("post", "rounds/r1/close")
    ends = []
    for n_good in itertools.count():
        left = [n_good]

        def failing(execute, sql, *rest, left=left):
            left[0] -= "SAVEPOINT" not in sql
            if left[0] < 0 and "SAVEPOINT" not in sql:
                raise OperationalError("it is gone")
            return execute(sql, *rest)

        with transaction.atomic():
            with connection.execute_wrapper(failing), suppress(OperationalError):
                loop.work()
            connection.needs_rollback = False  # Outside a test, each statement stands alone.
            Contest.objects.update(retry_at=timezone.now())
            hosted.work()
            published = hosted.contest.entries.filter(text__startswith="Published").count()
            ends.append((hosted.market("r1").to_csv(), hosted.standings(), published))
            transaction.set_rollback(True)
        if left[0] >= 0:
            break
    assert len(ends) > 30
    assert ends == [ends[-1]] * len(ends)
    assert (ends[-1][1]["current"], ends[-1][2]) == (True, 1)
