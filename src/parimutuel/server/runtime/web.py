"""The web server, which answers the requests that it has before it stops."""

import select
import signal
import socket
import threading
import time
from typing import Any

import waitress
from django.core.wsgi import get_wsgi_application
from waitress import wasyncore
from waitress.task import ThreadedTaskDispatcher

from parimutuel.server import limits
from parimutuel.server.runtime.settings import Site
from parimutuel.server.worker import arrivals

_CONNECTIONS = 900
_THREADS = {"pages": 8, "uploads": 3, "large uploads": 1}
_LARGE = 5 * 10**6  # bytes
_TURN, _LONGEST_STOP = 0.2, 30  # seconds


class _Queues:
    """A page waits behind no upload, and a small upload behind no large one."""

    def __init__(self) -> None:
        self._queues = {name: ThreadedTaskDispatcher() for name in _THREADS}
        for name, queue in self._queues.items():
            queue.set_thread_count(_THREADS[name])

    def add_task(self, channel: Any) -> None:
        request, name = channel.requests[0], "pages"
        if request.headers.get("CONTENT_TYPE", "").startswith("multipart/"):
            name = "large uploads" if request.body_bytes_received > _LARGE else "uploads"
        self._queues[name].add_task(channel)


class WebServer:
    """From the moment it is made, SIGINT and SIGTERM ask it to stop; a second one insists."""

    def __init__(self, site: Site, listener: socket.socket) -> None:
        proxy: dict[str, Any] = {}
        # Only a proxy on this machine can be speaking for others.
        if site.url and site.is_loopback:
            headers = {"x-forwarded-for", "x-forwarded-proto"}
            proxy = {"trusted_proxy": "*", "trusted_proxy_headers": headers}
        self._sockets: dict[int, Any] = {}
        self._server = waitress.create_server(
            get_wsgi_application(),
            map=self._sockets,
            sockets=[listener],
            threads=0,  # The queues have them.
            connection_limit=_CONNECTIONS,
            recv_bytes=2**18,
            max_request_body_size=limits.UPLOAD_BYTES + 10**6,  # With room for the form around it.
            # Unless a proxy says otherwise, so that one that says nothing causes no redirect.
            url_scheme="https" if site.is_secure else "http",
            ident="parimutuel",
            **proxy,
        )
        self._server.channel_class, self._server.task_dispatcher = arrivals.TimedChannel, _Queues()
        self._stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._ask_to_stop)

    def run(self) -> None:
        while not self._stopping.is_set():
            self._take_turn()
        for _ in range(_CONNECTIONS):  # Those that the system has taken, and we have not.
            if select.select([self._server.socket], [], [], 0)[0]:
                self._server.handle_accept()
        wasyncore.dispatcher.close(self._server)  # The listener alone.
        end, channels = time.monotonic() + _LONGEST_STOP, self._server.active_channels
        while channels and time.monotonic() < end:
            # A connection's next request is read only once it is idle, so it gets one more turn.
            idle = list(filter(_is_idle, channels.values()))
            self._take_turn()
            for it in filter(_is_idle, idle):
                it.will_close = True

    def _take_turn(self) -> None:
        wasyncore.loop(_TURN, use_poll=True, map=self._sockets, count=1)

    def _ask_to_stop(self, number: int, _: Any) -> None:
        self._stopping.set()
        signal.signal(number, signal.SIG_DFL)


def _is_idle(channel: Any) -> bool:
    return not (channel.request or channel.requests or channel.total_outbufs_len)
