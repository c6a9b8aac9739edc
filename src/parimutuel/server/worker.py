"""The worker's loop. Its work is what the database shows to be undone, so a crash loses none."""

import logging
import time
from datetime import timedelta
from typing import NoReturn

from django.db import DatabaseError, connection
from django.db.models import F, Q
from django.utils import timezone

from parimutuel.server import closing, heartbeats, scoring
from parimutuel.server.models import Contest, Round

_PAUSE, _LONGEST_WAIT = 0.2, 60  # seconds

logger = logging.getLogger(__name__)


def keep_working() -> NoReturn:
    while True:
        try:
            work()
        except DatabaseError:
            logger.exception("Cannot use the database")
            connection.close()
            time.sleep(3)
        time.sleep(_PAUSE)


def work() -> None:
    settled = heartbeats.settled_until()
    for round in list(Round.objects.filter(is_frozen=False, closes__lte=settled)):
        closing.freeze(round, settled)
    unpublished = Round.objects.filter(is_frozen=True, published=None).values("contest")
    undone = Q(pk__in=unpublished) | Q(revision__gt=F("scored_revision"))
    for contest in list(Contest.objects.filter(undone, retry_at__lte=timezone.now())):
        _attempt(contest)


def _attempt(contest: Contest) -> None:
    """The next try is put off first, so that a job that kills the worker holds up no other."""
    itself, wait = Contest.objects.filter(pk=contest.pk), min(2**contest.attempts, _LONGEST_WAIT)
    itself.update(attempts=F("attempts") + 1, retry_at=timezone.now() + timedelta(seconds=wait))
    try:
        for round in list(contest.rounds.filter(is_frozen=True, published=None)):
            closing.publish_round(round)
        scoring.score(contest)
    except Exception as error:
        logger.exception("Could not bring the contest %r up to date", contest.name)
        itself.update(failure=f"{type(error).__name__}: {error}"[:500])
    else:
        itself.update(attempts=0, retry_at=timezone.now(), failure="")
