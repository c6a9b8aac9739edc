"""A server is struck in the middle of uploads, of closing and of scoring, and loses nothing."""

import os
import resource
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import httpx
import psycopg
import pytest
from hosted import answers_to, truth_of
from live import Server, wait_for
from postgresql import Cluster

NAMES = [f"model {n}" for n in range(24)]
TRUTHS = [truth_of("number", 1500, n) for n in range(2)]


def csv(table):
    return table.to_csv(index=False)


class Run:
    """Two rounds. `fault` strikes three times in the second."""

    def __init__(self, server, cluster=None):
        self.server, self.cluster, self.receipts, self.statuses = server, cluster, [], set()
        self.tokens = server.contest("c", NAMES)

    def play(self, fault=None):
        for n, truth in enumerate(TRUTHS):
            strike = (fault and n and getattr(self, fault)) or None
            self.server.open_round("c", f"r{n}", csv(truth[["id"]]))
            self.upload(n, strike)
            self.insist("POST", f"/c/rounds/r{n}/close")
            if strike:
                self.catch_worker(strike, "SELECT 1 FROM server_round WHERE published IS NULL")
            wait_for(lambda: self.insist("GET", "/c/standings").json()["current"])
            self.insist("POST", f"/c/rounds/r{n}/truth", file=csv(truth))
            if strike:
                self.catch_worker(strike, "SELECT 1 WHERE revision > scored_revision")
            wait_for(lambda: self.insist("GET", "/c/standings").json()["current"])
        return [self.insist("GET", it).text for it in ("/c/rounds/r1/market.csv", "/c/standings")]

    def upload(self, n, strike):
        def send(k):
            file = csv(answers_to(TRUTHS[n], "number", 1 + k / 10, k))
            told = self.insist("POST", f"/c/rounds/r{n}/submissions", self.tokens[k], file)
            self.receipts.append(told.json()["receipt"])

        with ThreadPoolExecutor(6) as pool:
            sent = pool.map(send, range(len(NAMES)))
            if strike:
                while len(self.receipts) < len(NAMES) + 3:
                    time.sleep(0.001)
                assert len(self.receipts) < 2 * len(NAMES)
                strike()
            list(sent)

    def insist(self, *request, **body):
        """As an entrant's script would."""

        def attempt():
            with suppress(httpx.TransportError):
                answer = self.server.ask(*request, **body)
                self.statuses.add(answer.status_code)
                assert answer.is_success or answer.status_code == 503, answer.text
                if answer.is_success:
                    return answer
            time.sleep(0.5)
            return None

        return wait_for(attempt)

    def catch_worker(self, strike, undone):
        """It is held while it has the job, so that the blow cannot come too late."""
        worker, end = wait_for(self.server.find_worker), time.monotonic() + 60
        at_work = f"SELECT 1 FROM server_contest WHERE worker <> '' AND EXISTS ({undone})"
        with closing(self.connect()) as database:
            while not database.execute(at_work).fetchall():
                assert time.monotonic() < end
            os.kill(worker, signal.SIGSTOP)
            assert database.execute(at_work).fetchall()
        strike(lambda: os.kill(worker, signal.SIGCONT))

    def connect(self):
        if self.cluster:
            return psycopg.connect(self.cluster.address, autocommit=True)
        return sqlite3.connect(self.server.data / "parimutuel.sqlite3")

    def kill_web(self, release=lambda: None):
        self.server.kill()
        release()
        self.server.start()

    def kill_worker(self, release=None):
        os.kill(worker := wait_for(self.server.find_worker), signal.SIGKILL)
        wait_for(lambda: self.server.find_worker() not in {None, worker})

    def kill_postgresql(self, release=lambda: None):
        self.cluster.kill()
        release()
        assert self.server.http.get("/health").json() == {"status": "no database"}
        self.cluster.start()

    def fill_disk(self, release=lambda: None):
        """Every write to a file fails. Unlike a small file system, this needs no privilege."""
        processes = self.server.process.pid, self.server.find_worker()
        for it in processes:
            resource.prlimit(it, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        release()
        time.sleep(3)
        for it in processes:
            resource.prlimit(it, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("clean"), database=[]) as server:
        return Run(server).play()


@pytest.mark.parametrize(
    ("database", "fault"),
    [
        *(("sqlite", it) for it in ("kill_web", "kill_worker", "fill_disk")),
        *(("postgresql", it) for it in ("kill_web", "kill_worker", "kill_postgresql")),
    ],
)
def test_the_end_is_that_of_a_clean_run(database, fault, clean, tmp_path):
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster()) if database == "postgresql" else None
        server = Server(tmp_path, database=["--database", cluster.address] if cluster else [])
        stack.callback(server.kill)
        run = Run(server, cluster)
        assert run.play(fault) == clean
        with closing(run.connect()) as stored:
            uploads = stored.execute("SELECT receipt, is_counted FROM server_submission").fetchall()
            log = [it for (it,) in stored.execute("SELECT text FROM server_logentry")]
    kept = {str(receipt).replace("-", "") for receipt, _ in uploads}
    assert {it.replace("-", "") for it in run.receipts} <= kept
    assert sum(is_counted for _, is_counted in uploads) == 2 * len(NAMES)
    assert sum(it.startswith("Published") for it in log) == 2
    assert 503 in run.statuses or fault in {"kill_web", "kill_worker"}
