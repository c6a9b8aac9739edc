"""A real server under load: a deadline, a long season, and a submission of a million rows.

python benchmarks/rush.py [deadline] [season] [million] [--kinds classes number quantiles]
    [--beside OTHER_CHECKOUT/src]

It uses SQLite, or PostgreSQL if TEST_DATABASE names a server. It needs Linux's /proc.
"""

import argparse
import hashlib
import io
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from harness import print_table
from scipy.special import ndtri, softmax

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from live import Server, wait_for

OURS = Path(__file__).resolve().parents[1] / "src"
LEVELS = [0.01, 0.025, *(np.arange(1, 20) / 20).tolist(), 0.975, 0.99]
TARGETS = {
    "number": {},
    "classes": {"classes": list("abcdefghij")},
    "quantiles": {"levels": LEVELS},
}
TITLES = {"number": "a number", "classes": "10 classes", "quantiles": "23 quantiles"}
AT_ONCE, READERS, READERS_PAUSE = 50, 5, 0.5


def as_csv(n_rows, **columns):
    table = pa.table({"id": np.arange(n_rows)} | columns)
    pyarrow.csv.write_csv(table, file := io.BytesIO())
    return file.getvalue()


def simulate(kind, n_entrants, n_rows, seed):
    """The questions, the truth and each entrant's file. Part of their error is shared."""
    random = np.random.default_rng(seed)
    y = random.integers(10, size=n_rows) if kind == "classes" else random.normal(100, 20, n_rows)
    signal = 2.0 * (y[:, None] == np.arange(10)) if kind == "classes" else y[:, None]
    signal = signal + random.normal(size=signal.shape)

    def answers(error):
        guess = signal + error * random.normal(size=signal.shape)
        if kind == "classes":
            names, values = TARGETS[kind]["classes"], softmax(guess, axis=1)
        elif kind == "quantiles":
            names, values = map(str, LEVELS), guess + np.hypot(1, error) * ndtri(LEVELS)
        else:
            names, values = ["guess"], guess
        return as_csv(n_rows, **dict(zip(names, values.round(6).T, strict=True)))

    truth = np.array(TARGETS[kind]["classes"])[y] if kind == "classes" else y
    files = [answers(it) for it in np.linspace(0.5, 3, n_entrants)]
    return as_csv(n_rows), as_csv(n_rows, truth=truth), files


@contextmanager
def reading(server, contest):
    """Gives a list, which fills with the seconds that each page of standings took."""
    times, ended = [], threading.Event()

    def read(n):
        path = f"/contests/{contest}/standings/" if n % 2 else f"/api/contests/{contest}/standings"
        while not ended.wait(READERS_PAUSE):
            times.append(timed(lambda: server.http.get(path).raise_for_status())[0])

    with ThreadPoolExecutor(READERS) as pool:
        readers = pool.map(read, range(READERS))
        try:
            yield times
        finally:
            ended.set()
        list(readers)


def timed(function):
    start, result = time.perf_counter(), function()
    return time.perf_counter() - start, result


def play(server, contest, name, tokens, data):
    """Seconds: for all the uploads, for each, from close to market, and from truth to standings."""
    (questions, truth, files), round = data, f"/{contest}/rounds/{name}"
    server.open_round(contest, name, questions)

    def upload(token, file):
        return timed(lambda: server.ask("POST", f"{round}/submissions", token, file))

    def close():
        server.ask("POST", f"{round}/close").raise_for_status()
        wait_for(lambda: server.ask("GET", f"{round}/market.csv").status_code == 200, 900)

    def score():
        server.ask("POST", f"{round}/truth", file=truth).raise_for_status()
        return server.standings(contest, 900)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        rush, uploads = timed(lambda: list(pool.map(upload, tokens, files)))
    closing, (scoring, standings) = timed(close)[0], timed(score)
    receipts = {it.raise_for_status().json()["receipt"] for _, it in uploads}
    stored = server.ask("GET", f"{round}/submissions").json()
    assert sorted(it["receipt"] for it in stored) == sorted(receipts)
    assert {it["sha256"] for it in stored} == {hashlib.sha256(it).hexdigest() for it in files}
    assert [it["coverage"] for it in standings["entrants"]] == [1] * len(tokens)
    return rush, [it for it, _ in uploads], closing, scoring


def enrol(server, contest, kind, n_entrants):
    names = [f"model {n}" for n in range(n_entrants)]
    return server.contest(contest, names, kind=kind, public=True, **TARGETS[kind])


def deadline(server, kind, n_entrants=700, n_rows=5000):
    """The second round, so that there are standings to read and a history to learn from."""
    tokens = enrol(server, kind, kind, n_entrants)
    play(server, kind, "first", tokens, simulate(kind, n_entrants, n_rows, 0))
    data = simulate(kind, n_entrants, n_rows, 1)
    with reading(server, kind) as pages:
        rush, uploads, closing, scoring = play(server, kind, "second", tokens, data)
    seconds = [np.quantile(uploads, 0.99), np.quantile(pages, 0.99), closing, scoring]
    return [f"{rush:.0f} s", f"{n_entrants / rush:.0f}", *(f"{it:.1f} s" for it in seconds)]


def season(server, kind, n_entrants=20, n_rows=100):
    """The worker's processor time for a round: the mean of three, and then one in a new process."""
    tokens, times = enrol(server, kind, kind, n_entrants), []
    for n in range(101):
        if n == 100:
            server.kill()
            server.start()
        start = worker_seconds(server)
        play(server, kind, f"r{n}", tokens, simulate(kind, n_entrants, n_rows, n))
        times.append(worker_seconds(server) - start)
    tenth, hundredth = np.mean(times[8:11]), np.mean(times[97:100])
    return [
        f"{tenth:.2f} s",
        f"{hundredth:.2f} s",
        f"{hundredth / tenth:.1f}",
        f"{times[100]:.0f} s",
    ]


def worker_seconds(server):
    fields = (
        Path(f"/proc/{wait_for(server.find_worker)}/stat").read_text().rpartition(")")[2].split()
    )
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def million(server, kind, n_rows=10**6):
    questions, _, (file,) = simulate(kind, 1, n_rows, 0)
    if len(file) > 10**8:
        return [f"{len(file) / 1e6:.0f} MB, past the limit", "", "", ""]
    (token,) = enrol(server, kind, kind, 1)
    server.open_round(kind, "r1", questions)
    server.kill()
    server.start()  # So that the peak is this upload's.
    with reading(server, kind) as pages:
        seconds, answer = timed(
            lambda: server.ask("POST", f"/{kind}/rounds/r1/submissions", token, file)
        )
    assert answer.raise_for_status().json()["answered"] == n_rows
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())
    sizes = f"{len(file) / 1e6:.0f} MB", f"{int(peak[1]) / 1e3:,.0f} MB"
    return [*sizes, f"{seconds:.1f} s", f"{max(pages):.2f} s"]


TABLES = {
    deadline: [
        *("All 700", "Uploads a second", "Slowest upload in 100", "Slowest page in 100"),
        *("Close to market", "Truth to standings"),
    ],
    season: ["Round 10", "Round 100", "Ratio", "Round 101, after a restart"],
    million: ["File", "Server's peak memory", "Upload", "Slowest page meanwhile"],
}


def measure(table, kind, source):
    """A row of the table, from a new server that runs this source."""
    os.environ["PYTHONPATH"] = str(source.resolve())
    os.environ["PARIMUTUEL_COMPILE"] = "always"
    # Else some early round would pay for compiling.
    subprocess.run([sys.executable, "-m", "parimutuel", "compile"], check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        return table(server, kind)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=[table.__name__ for table in TABLES])
    parser.add_argument("--kinds", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--beside", type=Path, help="the source of another release")
    options = parser.parse_args()
    sources = {"This release": OURS}
    if options.beside:
        # Python would fall back on the installed package, and compare it with itself.
        if not (options.beside / "parimutuel").is_dir():
            parser.error(f"{options.beside} holds no folder parimutuel; give a checkout's src")
        sources["The other"] = options.beside
    for table, header in TABLES.items():
        if table.__name__ in options.tables:
            rows = [
                [TITLES[kind], release, *measure(table, kind, source)]
                for kind in options.kinds
                for release, source in sources.items()
            ]
            print_table(table.__name__, ["", "Release", *header], rows)


if __name__ == "__main__":
    main()
