"""The worker's loop. Its work is what the database shows to be undone, so a crash loses none."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import NoReturn

from django import db
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from parimutuel.core.parallel import one_blas_thread
from parimutuel.core.progress import counted
from parimutuel.server.contests.damage import DamagedUploadError
from parimutuel.server.dashboard.preparing import prepare_pages
from parimutuel.server.models import Contest, Round
from parimutuel.server.scoring import ranking
from parimutuel.server.worker import closing, freezing, heartbeats
from parimutuel.server.worker.lanes import Lanes

# In seconds.
_PAUSE = 0.2
_PAUSE_WITHOUT_DATABASE = 3
_LONGEST_RETRY_WAIT = 60

_LONGEST_FAILURE = 500  # characters
_CUT_OFF = "the worker was stopped in the middle of it, by a restart or for lack of memory."

logger = logging.getLogger(__name__)


def keep_working(name: str) -> NoReturn:
    """This thread only freezes rounds and starts jobs, so that no job can hold those up."""
    lanes = Lanes()
    # The limit is the whole process's, so a job that set it for itself would lift it for others.
    with one_blas_thread():
        while True:
            with _outliving_the_database():
                start_jobs(name, lanes)
            time.sleep(_PAUSE)


def start_jobs(name: str, lanes: Lanes) -> None:
    _freeze_rounds()
    for contest in list(_due()):
        if lanes.has_room_for(contest) and _claim(contest, name):
            lanes.start(contest, partial(_attempt_in_thread, contest, name))


def work(name: str = "worker") -> None:
    """All that is due, one contest after another, in this thread."""
    _freeze_rounds()
    for contest in list(_due()):
        if _claim(contest, name):
            _attempt(contest, name)


@contextmanager
def _outliving_the_database() -> Iterator[None]:
    try:
        yield
    except db.Error as error:
        logger.error("Cannot use the database: %s", error)
        db.connection.close()
        time.sleep(_PAUSE_WITHOUT_DATABASE)


def _freeze_rounds() -> None:
    settled = heartbeats.settled_until()
    # With their contests, one of which may be deleted before its turn comes.
    rounds = Round.objects.select_related("contest")
    for round in list(rounds.filter(is_frozen=False, closes__lte=settled)):
        freezing.freeze(round, settled)


def _due() -> QuerySet[Contest]:
    """Those that have waited longest since their last turn come first."""
    unpublished = Round.objects.filter(is_frozen=True, published=None).values("contest")
    needs_publishing = Q(pk__in=unpublished)
    needs_scoring = Q(revision__gt=F("scored_revision"))
    due = Contest.objects.filter(needs_publishing | needs_scoring, retry_at__lte=timezone.now())
    return due.order_by("retry_at")


def _claim(contest: Contest, name: str) -> bool:
    """This only spares workers from doing the same job, which would be safe.

    The next try is put off first, so that a job that kills the worker holds up no other.
    """
    is_claimed_by_another = contest.worker not in {"", name}
    if is_claimed_by_another and heartbeats.is_alive(contest.worker):
        return False
    was_cut_off = bool(contest.worker)  # An attempt that ends, well or badly, clears its claim.
    wait = timedelta(seconds=min(2**contest.attempts, _LONGEST_RETRY_WAIT))
    unchanged = _due().filter(pk=contest.pk, worker=contest.worker, attempts=contest.attempts)
    n_claimed = unchanged.update(
        worker=name,
        attempts=F("attempts") + 1,
        retry_at=timezone.now() + wait,
        failure=_CUT_OFF if was_cut_off else contest.failure,
    )
    return n_claimed > 0


def _attempt_in_thread(contest: Contest, name: str) -> None:
    with _outliving_the_database():
        _attempt(contest, name)
    db.connection.close()  # Each thread has its own.


def _attempt(contest: Contest, name: str) -> None:
    claimed = Contest.objects.filter(pk=contest.pk, worker=name)
    try:
        rounds = list(contest.rounds.filter(is_frozen=True, published=None))
        for round in counted(rounds, f"Combining {contest.name}", len(rounds)):
            closing.publish_round(round)
        with suppress(DamagedUploadError):  # The next turn scores the contest without it.
            ranking.score(contest)
    except Exception as error:
        logger.exception("Could not bring the contest %r up to date", contest.name)
        failure = f"{type(error).__name__}: {error}"
        claimed.update(worker="", failure=failure[:_LONGEST_FAILURE])
    else:
        _try_to_prepare_pages(contest)
        claimed.update(worker="", attempts=0, retry_at=timezone.now(), failure="")


def _try_to_prepare_pages(contest: Contest) -> None:
    """A failure is only logged, since a page makes for itself what is not prepared."""
    try:
        prepare_pages(contest)
    except Exception:
        logger.exception("Could not prepare the pages of %r", contest.name)
