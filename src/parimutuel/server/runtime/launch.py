"""`parimutuel serve`: the data folder, the web server, and a worker that is kept alive.

Models can be imported only once Django has its settings, hence the imports inside functions.
"""

import logging
import multiprocessing
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection

from parimutuel.core.errors import InputError
from parimutuel.server.refusal import Refusal
from parimutuel.server.runtime import upgrades
from parimutuel.server.runtime.settings import Site, configure
from parimutuel.server.runtime.web import WebServer
from parimutuel.server.worker import arrivals

logger = logging.getLogger(__name__)


def serve(site: Site, tell: Callable[[str], None], *, demo: bool) -> None:
    """Returns when interrupted. `tell` is given what the person at the terminal should know."""
    with _listen(site) as listener:
        site = replace(site, port=listener.getsockname()[1])
        with prepared(site) as path:
            from parimutuel.server.api import health
            from parimutuel.server.worker import heartbeats

        server, name = WebServer(site, listener), f"{socket.gethostname()} {site.local_address}"
        worker_name = f"{name} worker"
        try:
            with heartbeats.beating(name, arrivals.settled), _Worker(site, worker_name):
                tell(_greeting(site, path))
                if demo:
                    from parimutuel.server.runtime.demo import fill

                    health.filling_demo.set()
                    _in_background(fill, site, tell)
                server.run()
        finally:
            heartbeats.forget(name, worker_name)


@contextmanager
def prepared(site: Site) -> Iterator[str | None]:
    """With its tables and its first organiser. Gives the path that claims that account, if any."""
    with _opened(site, may_be_new=True):
        from parimutuel.server.runtime import first_organiser

        with upgrades.one_at_a_time():
            upgrades.migrate(connection)
            _load_signing_key()
            path = first_organiser.prepare(site.data)
        yield path


@contextmanager
def in_use(site: Site) -> Iterator[None]:
    """For a command that only reads."""
    with _opened(site):
        if not upgrades.is_current(connection):
            raise InputError("an earlier release runs this database; use that one, or upgrade it")
        yield


def link_to_reset(site: Site, username: str) -> str:
    """For whoever runs the server, when no organiser can do it."""
    with _opened(site):
        from parimutuel.server.models import Person
        from parimutuel.server.people.membership import reset_password

        _load_signing_key()
        if not (person := Person.objects.filter(username=username).first()):
            raise InputError(f"there is no account named {username!r}")
        return site.address + reset_password(person)


def back_up(site: Site, file: Path) -> None:
    with in_use(site):
        from parimutuel.server.runtime import backups

        backups.back_up(file)


def restore(site: Site, file: Path) -> None:
    with _opened(site, may_be_new=True), upgrades.one_at_a_time():
        from parimutuel.server.runtime import backups

        upgrades.migrate(connection)
        backups.restore(file, site.data)


def _listen(site: Site) -> socket.socket:
    family = socket.AF_INET6 if ":" in site.host else socket.AF_INET
    try:
        return socket.create_server((site.host, site.port), family=family)
    except OSError as error:
        text = f"cannot listen on {site.host}, port {site.port} ({error.strerror})"
        raise InputError(text, advice="see {host} and {port}") from None


@contextmanager
def _opened(site: Site, *, may_be_new: bool = False) -> Iterator[None]:
    unused = InputError("no server has run here", advice="see {data} and {database}")
    if may_be_new:
        site.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    elif not site.database and not site.sqlite_file.exists():
        raise unused
    os.umask(0o077)  # The database and its backups hold sealed predictions.
    configure(site)
    try:
        if not may_be_new and not upgrades.has_tables(connection):
            raise unused
        yield
    except Refusal as refusal:
        raise InputError(f"{refusal.field}: " * bool(refusal.field) + str(refusal)) from None
    except DatabaseError as error:
        raise InputError(f"cannot use the database: {' '.join(str(error).split())}") from None


def _load_signing_key() -> None:
    from parimutuel.server.models import SigningKey

    key, _ = SigningKey.objects.get_or_create(pk=1, defaults={"text": secrets.token_urlsafe(48)})
    settings.SECRET_KEY = key.text


def _greeting(site: Site, first_path: str | None) -> str:
    lines = [
        f"The market is at {site.address}/ and keeps its data in {site.data}. Ctrl-C stops it."
    ]
    if first_path:
        lines += ["", "To make the first organiser's account, open this one-time link:"]
        lines += [f"  {site.address}{first_path}"]
    if (token := Path(site.data, "organiser.token")).exists():
        lines += [f"For scripts, see {site.address}/api/docs and the token in {token}"]
    if not site.is_loopback and not site.is_secure:
        lines += [
            "",
            "Passwords and tokens cross the network unencrypted. The manual shows how to add TLS.",
        ]
    return "\n".join(lines)


def _in_background(function: Callable[..., Any], *arguments: Any) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


class _Worker:
    """A process that is started again whenever it dies."""

    def __init__(self, site: Site, name: str) -> None:
        self._name, self._site, self._lock, self._is_wanted = name, site, threading.Lock(), True

    def __enter__(self) -> None:
        self._process = self._start()
        _in_background(self._watch)

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            self._is_wanted = False
            self._process.kill()  # Its work can be cut off anywhere.
        self._process.join()

    def _start(self) -> Any:
        process = multiprocessing.get_context("spawn").Process(
            target=_work, args=(self._site, self._name)
        )
        process.start()
        return process

    def _watch(self) -> None:
        while True:
            time.sleep(1)
            with self._lock:
                if self._is_wanted and not self._process.is_alive():
                    logger.error("The worker ended (%s); starting another", self._process.exitcode)
                    self._process = self._start()


def _work(site: Site, name: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server stops it.
    _in_background(_end_with_server)
    configure(site)
    from parimutuel.server.worker import heartbeats

    with heartbeats.beating(name):
        from parimutuel.server.worker.loop import keep_working

        keep_working(name)


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
