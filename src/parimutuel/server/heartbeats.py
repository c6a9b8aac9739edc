"""Signs of life, by which the worker knows that no upload from before a deadline is under way."""

import logging
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NoReturn

from django.db import DatabaseError, connection
from django.db.models import Min
from django.utils import timezone

from parimutuel.server.models import Heartbeat, Round

_EVERY, _WHEN_DUE = 3.0, 0.1  # seconds
_PRESUMED_DEAD = timedelta(seconds=20)
# A request can be stuck for good, behind a download that its client never reads.
_LONGEST_WAIT = timedelta(minutes=10)

logger = logging.getLogger(__name__)


def keep_beating(name: str, settled: Callable[[], datetime] | None = None) -> NoReturn:
    """A web process passes `settled`, and beats quickly while the worker waits for it."""
    last = -_EVERY
    while True:
        try:
            due = Round.objects.filter(is_frozen=False, closes__lte=timezone.now())
            if time.monotonic() - last >= _EVERY or (settled and due.exists()):
                beat(name, settled() if settled else None)
                last = time.monotonic()
        except DatabaseError:
            logger.exception("Cannot reach the database")
            connection.close()
            time.sleep(_EVERY)
        time.sleep(_WHEN_DUE)


def beat(name: str, settled: datetime | None) -> None:
    Heartbeat(name, timezone.now(), settled).save()


def settled_until() -> datetime:
    """Every upload that arrived before this moment has been stored or refused."""
    now = timezone.now()
    living = Heartbeat.objects.filter(at__gt=now - _PRESUMED_DEAD)
    earliest = living.aggregate(earliest=Min("settled"))["earliest"] or now
    return min(now, max(earliest, now - _LONGEST_WAIT))


def has_worker() -> bool:
    return bool(Heartbeat.objects.filter(settled=None, at__gt=timezone.now() - _PRESUMED_DEAD))
