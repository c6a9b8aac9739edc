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
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import waitress
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import DatabaseError

from parimutuel.core.errors import InputError
from parimutuel.server import arrivals, limits
from parimutuel.server.private_files import write_private
from parimutuel.server.settings import Site, configure

_THREADS, _CONNECTIONS = 12, 900

logger = logging.getLogger(__name__)


def serve(site: Site, tell: Callable[[str], None], *, demo: bool) -> None:
    """Returns when interrupted. `tell` is given what the person at the terminal should know."""
    with _listen(site) as listener:
        site = replace(site, port=listener.getsockname()[1])
        _open(site)
        from parimutuel.server import first_organiser, health, heartbeats
        from parimutuel.server.models import Heartbeat

        path = first_organiser.prepare(site.data)
        server, name = _web_server(site, listener), f"{socket.gethostname()}:{site.port}"
        heartbeats.beat(name, arrivals.settled())
        _in_background(heartbeats.keep_beating, name, arrivals.settled)
        worker = _Worker(site, f"{name} worker")
        tell(_greeting(site, path))
        if demo:
            from parimutuel.server.demo import fill

            health.filling_demo.set()
            _in_background(fill, site, tell)
        try:
            server.run()
        finally:
            worker.stop()
            Heartbeat.objects.filter(name__in=[name, worker.name]).delete()


def link_to_reset(site: Site, username: str) -> str:
    """For whoever runs the server, when no organiser can do it."""
    if not (site.data / "secret.key").exists():
        raise InputError("no server has run here", source=str(site.data), advice="see {data}")
    _open(site)
    from parimutuel.server.models import Person
    from parimutuel.server.people import reset_password

    if not (person := Person.objects.filter(username=username).first()):
        raise InputError(f"there is no account named {username!r}")
    return site.address + reset_password(person)


def _listen(site: Site) -> socket.socket:
    family = socket.AF_INET6 if ":" in site.host else socket.AF_INET
    try:
        return socket.create_server((site.host, site.port), family=family)
    except OSError as error:
        text = f"cannot listen on {site.host}, port {site.port} ({error.strerror})"
        raise InputError(text, advice="see {host} and {port}") from None


def _open(site: Site) -> None:
    site.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.umask(0o077)  # The database holds sealed predictions.
    if not (key := site.data / "secret.key").exists():
        write_private(key, secrets.token_urlsafe(48))
    try:
        _configure(site)
        call_command("migrate", verbosity=0)
    except ImproperlyConfigured as error:
        raise InputError(f"{error}; PostgreSQL needs: pip install 'psycopg[binary]'") from None
    except DatabaseError as error:
        raise InputError(f"cannot open the database: {error}") from None


def _configure(site: Site) -> None:
    configure(site, (site.data / "secret.key").read_text().strip())


def _web_server(site: Site, listener: socket.socket) -> Any:
    proxy: dict[str, Any] = {}
    if site.url and site.is_loopback:  # Only a proxy on this machine can be speaking for others.
        headers = {"x-forwarded-for", "x-forwarded-proto"}
        proxy = {"trusted_proxy": "*", "trusted_proxy_headers": headers}
    server = waitress.create_server(
        get_wsgi_application(),
        sockets=[listener],
        threads=_THREADS,
        connection_limit=_CONNECTIONS,
        asyncore_use_poll=True,
        recv_bytes=2**18,
        max_request_body_size=limits.UPLOAD_BYTES + 10**6,  # With room for the form around it.
        ident="parimutuel",
        **proxy,
    )
    server.channel_class = arrivals.TimedChannel
    return server


def _greeting(site: Site, first_path: str | None) -> str:
    lines = [
        f"The market is at {site.address}/ and keeps its data in {site.data}. Ctrl-C stops it."
    ]
    if first_path:
        lines += ["", "To make the first organiser's account, open this one-time link:"]
        lines += [f"  {site.address}{first_path}"]
    if (token := Path(site.data, "organiser.token")).exists():
        lines += [f"For scripts, see {site.address}/api/docs and the token in {token}"]
    if not site.is_loopback and not site.address.startswith("https:"):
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
        self.name, self._site, self._lock, self._is_wanted = name, site, threading.Lock(), True
        self._process = self._start()
        _in_background(self._watch)

    def stop(self) -> None:
        with self._lock:
            self._is_wanted = False
            self._process.kill()  # Its work can be cut off anywhere.
        self._process.join()

    def _start(self) -> Any:
        process = multiprocessing.get_context("spawn").Process(
            target=_work, args=(self._site, self.name)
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
    _configure(site)
    from parimutuel.server import heartbeats

    _in_background(heartbeats.keep_beating, name)
    from parimutuel.server.worker import keep_working

    keep_working()


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
