"""The web server, which answers the requests that it has before it stops."""

import select
import signal
import socket
import threading
import time
from types import FrameType

import waitress
from django.core.wsgi import get_wsgi_application
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.task import ThreadedTaskDispatcher

from parimutuel.server import limits
from parimutuel.server.runtime import bodies, connections
from parimutuel.server.runtime.settings import Site

_THREADS = {"pages": 8, "uploads": 3, "large uploads": 1}
_LARGE_UPLOAD = 5 * 10**6  # bytes
_TURN = 0.2  # Seconds that one turn of the loop waits for its sockets.
_LONGEST_STOP = 30  # Seconds that requests under way are given to finish.


class _Queues:
    """A page waits behind no upload, and a small upload behind no large one."""

    def __init__(self) -> None:
        self._queues = {name: ThreadedTaskDispatcher() for name in _THREADS}
        for name, queue in self._queues.items():
            queue.set_thread_count(_THREADS[name])

    def add_task(self, channel: HTTPChannel) -> None:
        request = channel.requests[0]
        is_upload = request.headers.get("CONTENT_TYPE", "").startswith("multipart/")
        if not is_upload:
            name = "pages"
        elif request.body_bytes_received > _LARGE_UPLOAD:
            name = "large uploads"
        else:
            name = "uploads"
        self._queues[name].add_task(channel)


class WebServer:
    """From the moment it is made, SIGINT and SIGTERM ask it to stop; a second one insists."""

    def __init__(self, site: Site, listener: socket.socket) -> None:
        proxy: dict[str, object] = {}
        # Only a proxy on this machine can be speaking for others.
        if site.url and site.is_loopback:
            headers = {"x-forwarded-for", "x-forwarded-proto"}
            proxy = {"trusted_proxy": "*", "trusted_proxy_headers": headers}
        self._sockets: dict[int, wasyncore.dispatcher] = {}
        self._server = waitress.create_server(
            get_wsgi_application(),
            map=self._sockets,
            sockets=[listener],
            threads=0,  # The queues have them.
            connection_limit=connections.make_room(),
            recv_bytes=2**18,
            max_request_body_size=limits.UPLOAD_BYTES + 10**6,  # With room for the form around it.
            # Unless a proxy says otherwise, so that one that says nothing causes no redirect.
            url_scheme="https" if site.is_secure else "http",
            ident="parimutuel",
            **proxy,
        )
        self._server.adj.bodies_folder = bodies.emptied(site.data / "incoming")
        self._server.channel_class = connections.Channel
        self._server.task_dispatcher = _Queues()
        self._stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._ask_to_stop)

    def run(self) -> None:
        while not self._stopping.is_set():
            self._take_turn()
        self._stop_listening()
        self._finish_requests()

    def _stop_listening(self) -> None:
        # First take the connections that the system has accepted, and we have not.
        for _ in range(self._server.adj.connection_limit - len(self._sockets)):
            waiting = select.select([self._server.socket], [], [], 0)[0]
            if waiting:
                self._server.handle_accept()
        wasyncore.dispatcher.close(self._server)  # The listener alone.

    def _finish_requests(self) -> None:
        give_up_at = time.monotonic() + _LONGEST_STOP
        channels = self._server.active_channels
        while channels and time.monotonic() < give_up_at:
            # A connection's next request is read only once it is idle, so it gets one more turn.
            were_idle = [channel for channel in channels.values() if _is_idle(channel)]
            self._take_turn()
            for channel in were_idle:
                if _is_idle(channel):
                    channel.will_close = True

    def _take_turn(self) -> None:
        wasyncore.loop(_TURN, use_poll=True, map=self._sockets, count=1)

    def _ask_to_stop(self, number: int, _frame: FrameType | None) -> None:
        self._stopping.set()
        signal.signal(number, signal.SIG_DFL)


def _is_idle(channel: HTTPChannel) -> bool:
    return not (channel.request or channel.requests or channel.total_outbufs_len)
