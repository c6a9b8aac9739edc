"""The jobs that a worker runs side by side, each for one contest and in a thread of its own."""

import threading
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from django.db.models import Sum
from django.utils import timezone

from parimutuel.server.models import Contest

_MOST_JOBS = 4
# Fewer, to bound the memory, and so that a small contest never waits for a large one.
_MOST_LARGE_JOBS = 2
_LARGE = 5_000_000  # Numbers, which take some ten seconds to combine and score.
_BASELINES = 3  # The market, the mean and the median are each as large as an entrant.


class _Size(Enum):
    SMALL = auto()
    LARGE = auto()
    # Large, and cut off at its last attempt. Memory may have run out, so it has no large neighbour.
    ALONE = auto()


class _Job(NamedTuple):
    size: _Size
    thread: threading.Thread


class Lanes:
    """For use by one thread. The jobs end with the process, wherever they are."""

    def __init__(self) -> None:
        self._jobs: dict[int, _Job] = {}

    def has_room_for(self, contest: Contest) -> bool:
        self._jobs = {key: job for key, job in self._jobs.items() if job.thread.is_alive()}
        if contest.pk in self._jobs or len(self._jobs) >= _MOST_JOBS:
            return False
        size = _size_of(contest)
        large = [job.size for job in self._jobs.values() if job.size is not _Size.SMALL]
        if size is _Size.SMALL or not large:
            return True
        return len(large) < _MOST_LARGE_JOBS and _Size.ALONE not in [size, *large]

    def start(self, contest: Contest, job: Callable[[], None]) -> None:
        size = _size_of(contest)
        thread = threading.Thread(target=job, daemon=True)
        thread.start()
        self._jobs[contest.pk] = _Job(size, thread)


def _size_of(contest: Contest) -> _Size:
    """Both closing and scoring may read every round so far."""
    opened = contest.rounds.filter(opens__lte=timezone.now())
    n_questions = opened.aggregate(total=Sum("n_questions", default=0))["total"]
    n_columns = len(contest.target.columns)
    if n_questions * n_columns * (contest.entrants.count() + _BASELINES) < _LARGE:
        return _Size.SMALL
    # An attempt that ends, well or badly, clears its claim.
    return _Size.ALONE if contest.worker else _Size.LARGE
