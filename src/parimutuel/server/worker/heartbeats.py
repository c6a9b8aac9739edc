"""Signs of life, by which the worker knows that no upload from before a deadline is under way."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from django import db
from django.db.models import Min, QuerySet
from django.utils import timezone

from parimutuel.server.models import Heartbeat, Round

# Seconds between beats: usually, and while a round is waiting to be frozen.
_SLOW_BEAT = 3.0
_QUICK_BEAT = 0.1
_PRESUMED_DEAD = timedelta(seconds=20)
# A request can be stuck for good, behind a download that its client never reads.
_LONGEST_WAIT = timedelta(minutes=10)

logger = logging.getLogger(__name__)


@contextmanager
def beating(name: str, settled: Callable[[], datetime] | None = None) -> Iterator[None]:
    """A web process passes `settled`, and beats quickly while the worker waits for it."""
    ended = threading.Event()

    def beat_once() -> None:
        beat(name, settled() if settled else None)

    def is_awaited() -> bool:
        overdue = Round.objects.filter(is_frozen=False, closes__lte=timezone.now())
        return settled is not None and overdue.exists()

    def keep_beating() -> None:
        last_beat = time.monotonic()
        while not ended.wait(_QUICK_BEAT):
            try:
                if time.monotonic() - last_beat >= _SLOW_BEAT or is_awaited():
                    beat_once()
                    last_beat = time.monotonic()
            except db.Error as error:
                logger.error("Cannot reach the database: %s", error)
                db.connection.close()
                ended.wait(_SLOW_BEAT)

    beat_once()
    db.connection.close()  # This thread may not need it again until it has gone stale.
    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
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
    Heartbeat(name=name, at=timezone.now(), settled=settled).save()


def settled_until() -> datetime:
    """Every upload that arrived before this moment has been stored or refused."""
    now = timezone.now()
    earliest = _living().aggregate(earliest=Min("settled"))["earliest"] or now
    given_up_until = now - _LONGEST_WAIT
    return min(now, max(earliest, given_up_until))


def has_worker() -> bool:
    return _living().filter(settled=None).exists()  # Only web processes set it.


def is_alive(name: str) -> bool:
    return _living().filter(name=name).exists()


def _living() -> QuerySet[Heartbeat]:
    return Heartbeat.objects.filter(at__gt=timezone.now() - _PRESUMED_DEAD)
