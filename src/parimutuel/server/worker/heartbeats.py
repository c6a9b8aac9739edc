"""Signs of life, by which the worker knows that no upload from before a deadline is under way."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from django import db
from django.db.models import Min
from django.utils import timezone

from parimutuel.server.models import Heartbeat, Round

_EVERY, _WHEN_DUE = 3.0, 0.1  # seconds
_PRESUMED_DEAD = timedelta(seconds=20)
# A request can be stuck for good, behind a download that its client never reads.
_LONGEST_WAIT = timedelta(minutes=10)

logger = logging.getLogger(__name__)


@contextmanager
def beating(name: str, settled: Callable[[], datetime] | None = None) -> Iterator[None]:
    """A web process passes `settled`, and beats quickly while the worker waits for it."""
    ended = threading.Event()

    def keep_beating() -> None:
        last = time.monotonic()
        while not ended.wait(_WHEN_DUE):
            try:
                due = Round.objects.filter(is_frozen=False, closes__lte=timezone.now())
                if time.monotonic() - last >= _EVERY or (settled and due.exists()):
                    beat(name, settled() if settled else None)
                    last = time.monotonic()
            except db.Error as error:
                logger.error("Cannot reach the database: %s", error)
                db.connection.close()
                ended.wait(_EVERY)

    beat(name, settled() if settled else None)
    db.connection.close()  # This thread may not need it again until it has gone stale.
    (thread := threading.Thread(target=keep_beating, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def forget(*names: str) -> None:
    """So that no other server waits for these processes to be presumed dead."""
    with suppress(db.Error):
        Heartbeat.objects.filter(name__in=names).delete()


def beat(name: str, settled: datetime | None) -> None:
    Heartbeat(name, timezone.now(), settled).save()


def settled_until() -> datetime:
    """Every upload that arrived before this moment has been stored or refused."""
    now = timezone.now()
    earliest = _living().aggregate(earliest=Min("settled"))["earliest"] or now
    return min(now, max(earliest, now - _LONGEST_WAIT))


def has_worker() -> bool:
    return bool(_living().filter(settled=None))


def is_alive(name: str) -> bool:
    return bool(_living().filter(name=name))


def _living() -> Any:
    return Heartbeat.objects.filter(at__gt=timezone.now() - _PRESUMED_DEAD)
