"""Timing each request by its last byte, however long it then waits for a thread."""

import threading
from datetime import datetime
from weakref import WeakKeyDictionary

from django.http import HttpRequest
from django.utils import timezone
from waitress.parser import HTTPRequestParser
from waitress.task import WSGITask

KEY = "parimutuel.arrived"

_lock = threading.Lock()
# Its keys are weak, since a request whose client hangs up is never closed, only dropped.
_under_way: WeakKeyDictionary[HTTPRequestParser, datetime] = WeakKeyDictionary()


def arrival(request: HttpRequest) -> datetime:
    return request.META.get(KEY) or timezone.now()


def settled() -> datetime:
    """Every upload that reached this process before this moment has had its answer."""
    with _lock:
        return min(_under_way.values(), default=timezone.now())


class TimedRequest(HTTPRequestParser):
    arrived: datetime | None = None

    def received(self, data: bytes) -> int:
        n_used = super().received(data)
        if self.completed and getattr(self, "command", "") == "POST":
            with _lock:
                self.arrived = timezone.now()
                _under_way[self] = self.arrived
        return int(n_used)


class TimedTask(WSGITask):
    def get_environment(self) -> dict[str, object]:
        environment = super().get_environment()
        environment[KEY] = self.request.arrived
        return environment

    def build_response_header(self) -> bytes:
        # From here on, a client that reads slowly must not hold up the close.
        with _lock:
            _under_way.pop(self.request, None)
        return bytes(super().build_response_header())
