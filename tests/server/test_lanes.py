"""The worker runs contests side by side, and only so many large ones."""

import queue
import threading
from datetime import timedelta

import pytest
from django.utils import timezone
from hosted import Hosted
from live import wait_for

from parimutuel.server.models import Contest, Round
from parimutuel.server.worker import loop
from parimutuel.server.worker.lanes import Lanes


class HeldWorker:
    """Its jobs do nothing, and last until they are let go."""

    def __init__(self):
        self.lanes = Lanes()
        self.started = queue.Queue()
        self.ends = {}
        self.threads = {}

    def attempt(self, contest, name):
        end = self.ends[contest.name] = threading.Event()
        self.threads[contest.name] = threading.current_thread()
        self.started.put(contest.name)
        end.wait()

    def take_turn(self):
        """The contests whose jobs it starts, with every wait for a retry over."""
        Contest.objects.update(retry_at=timezone.now())
        before = dict(Contest.objects.values_list("name", "attempts"))
        loop.start_jobs("worker", self.lanes)
        claimed = [row for row in Contest.objects.all() if row.attempts > before[row.name]]
        return {self.started.get(timeout=10) for _ in claimed}

    def finish(self, name):
        Round.objects.filter(contest__name=name).update(published=timezone.now())
        Contest.objects.filter(name=name).update(worker="", revision=0, scored_revision=0)
        self.ends[name].set()
        wait_for(lambda: not self.threads[name].is_alive())


@pytest.fixture
def worker(monkeypatch):
    held = HeldWorker()
    monkeypatch.setattr(loop, "_attempt", held.attempt)
    yield held
    for end in held.ends.values():
        end.set()


def make_due(name, round="r1", hosted=None):
    hosted = hosted or Hosted("number", name)
    hosted.open(round, "id\np\n")
    n_questions = 2_000_000 if name.startswith("large") else 1
    passed = timezone.now() - timedelta(seconds=1)
    hosted.contest.rounds.filter(name=round).update(closes=passed, n_questions=n_questions)
    return hosted


def test_a_job_under_way_holds_up_no_other_and_no_freezing(worker):
    large = make_due("large")
    assert worker.take_turn() == {"large"}
    make_due("small")
    make_due("large", "r2", large)
    assert worker.take_turn() == {"small"}
    assert not Round.objects.filter(is_frozen=False).exists()


def test_large_contests_leave_room_for_small_ones(worker):
    for name in ("large-1", "large-2"):
        make_due(name)
    assert worker.take_turn() == {"large-1", "large-2"}
    for name in ("large-3", "small-1", "small-2"):
        make_due(name)
    assert worker.take_turn() == {"small-1", "small-2"}
    make_due("small-3")
    assert worker.take_turn() == set()
    worker.finish("small-1")
    assert worker.take_turn() == {"small-3"}
    worker.finish("large-1")
    assert worker.take_turn() == {"large-3"}


def test_large_contests_that_were_cut_off_take_turns(worker):
    for name in ("large-1", "large-2", "small"):
        make_due(name)
    Contest.objects.update(worker="worker")
    (first,) = worker.take_turn() - {"small"}
    assert "small" in worker.threads
    make_due("large-3")
    assert worker.take_turn() == set()
    worker.finish(first)
    assert len(worker.take_turn()) == 1
