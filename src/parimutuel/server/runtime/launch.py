"""`parimutuel serve`: the data folder, the web server, and a worker that is kept alive.

Models can be imported only once Django has its settings, hence the imports inside functions.
"""

import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection

from parimutuel.core.errors import InputError
from parimutuel.server.refusal import Refusal
from parimutuel.server.runtime import upgrades
from parimutuel.server.runtime.settings import Site, configure
from parimutuel.server.runtime.web import WebServer
from parimutuel.server.runtime.worker_process import WorkerProcess
from parimutuel.server.worker import arrivals


def serve(site: Site, tell: Callable[[str], None], *, demo: bool) -> None:
    """Returns when interrupted. `tell` is given what the person at the terminal should know."""
    with _listen(site) as listener:
        site = replace(site, port=listener.getsockname()[1])
        with prepared(site) as welcome_path:
            from parimutuel.server.api import health
            from parimutuel.server.worker import heartbeats

        server = WebServer(site, listener)
        name = f"{socket.gethostname()} {site.local_address}"
        worker_name = f"{name} worker"
        try:
            with heartbeats.beating(name, arrivals.settled), WorkerProcess(site, worker_name):
                tell(_greeting(site, welcome_path))
                if demo:
                    from parimutuel.server.runtime.demo.filling import fill

                    health.filling_demo.set()
                    threading.Thread(target=fill, args=(site, tell), daemon=True).start()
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
        person = Person.objects.filter(username=username).first()
        if not person:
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
        text = f"{refusal.field}: {refusal}" if refusal.field else str(refusal)
        raise InputError(text) from None
    except DatabaseError as error:
        on_one_line = " ".join(str(error).split())
        raise InputError(f"cannot use the database: {on_one_line}") from None


def _load_signing_key() -> None:
    from parimutuel.server.models import SigningKey

    key, _ = SigningKey.objects.get_or_create(pk=1, defaults={"text": secrets.token_urlsafe(48)})
    settings.SECRET_KEY = key.text


def _greeting(site: Site, welcome_path: str | None) -> str:
    lines = [
        f"The market is at {site.address}/ and keeps its data in {site.data}. Ctrl-C stops it."
    ]
    if welcome_path:
        lines += ["", "To make the first organiser's account, open this one-time link:"]
        lines += [f"  {site.address}{welcome_path}"]
    token_file = site.data / "organiser.token"
    if token_file.exists():
        lines += [f"For scripts, see {site.address}/api/docs and the token in {token_file}"]
    if not site.is_loopback and not site.is_secure:
        lines += [
            "",
            "Passwords and tokens cross the network unencrypted. The manual shows how to add TLS.",
        ]
    return "\n".join(lines)
