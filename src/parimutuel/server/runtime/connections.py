"""How many connections the web server takes at once, and how each is handled."""

import sys
from contextlib import suppress

from waitress.channel import HTTPChannel

from parimutuel.server.runtime.bodies import Body
from parimutuel.server.worker.arrivals import TimedRequest, TimedTask

_MOST_CONNECTIONS = 900
# For the database's files and those of the requests that are being answered.
_OTHER_FILES = 124
# Downloads that are read slowly also need files, so more are asked for than are counted on.
_WANTED_FILES = 4096


def make_room() -> int:
    """Raise the limit on open files if that is allowed. Gives the connections that then fit."""
    if sys.platform == "win32":  # It counts no sockets among them.
        return _MOST_CONNECTIONS
    import resource

    def as_number(limit: int) -> int:
        return sys.maxsize if limit == resource.RLIM_INFINITY else limit

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = min(_WANTED_FILES, as_number(hard))
    n_files = as_number(soft)
    if n_files < allowed:
        with suppress(ValueError, OSError):  # The system may have a lower limit of its own.
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            n_files = allowed
    return min(_MOST_CONNECTIONS, max(n_files - _OTHER_FILES, n_files // 4))


class _Request(TimedRequest):
    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = Body(self.adj.bodies_folder)


class _Task(TimedTask):
    def build_response_header(self) -> bytes:
        # In a rush, a client that has its answer must not keep a place that another waits for.
        server = self.channel.server
        if len(server.active_channels) > server.adj.connection_limit // 2:
            self.set_close_on_finish()
        return super().build_response_header()


class Channel(HTTPChannel):
    """The server's settings, `adj`, must have been given a `bodies_folder`."""

    parser_class = _Request
    task_class = _Task
