"""`parimutuel serve` as a process of its own, with the client and `parimutuel submit`."""

import contextlib
import hashlib
import itertools
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import polars as pl
import pytest
from commands import refusal, run
from live import Server, wait_for

from parimutuel import Client, InputError, ServerError

pytestmark = pytest.mark.xdist_group("serve")
QUESTIONS = "id\n007\nNA\n=x\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("serve")) as running:
        yield running


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def contest(server, name, entrants):
    """The entrants' tokens, for a contest with one round."""
    tokens = server.contest(name, entrants)
    open_round(server, name, "week 1", 3600)
    return tokens


def open_round(server, contest, name, seconds):
    server.open_round(contest, name, QUESTIONS, seconds)


def test_the_client_takes_and_returns_frames(server):
    (token,) = contest(server, "frames", "a")
    client = Client(f"{server.address}/contests/frames/standings/", token=token)
    table = client.template()
    assert table.id.tolist() == ["007", "NA", "=x"]
    with pytest.raises(InputError, match="'9' is not one of") as raised:
        client.submit(table.assign(id=["9", "NA", "8"], prediction=1.5))
    assert (raised.value.line, raised.value.column, len(raised.value.__notes__)) == (1, "id", 1)
    assert client.submit(pl.from_pandas(table.assign(prediction=9)), check=True)["answered"] == 3
    receipt = client.submit(table.assign(prediction=[1.5, 0.1, 3]).set_index("id"))["receipt"]
    assert client.receipts().receipt.tolist() == [receipt]
    server.ask("POST", "/frames/rounds/week 1/close").raise_for_status()
    truth = "id,truth\n007,3.5\n"
    server.ask("POST", "/frames/rounds/week 1/truth", file=truth).raise_for_status()
    assert client.market().equals(table.assign(prediction=[1.5, 0.1, 3]))
    wait_for(lambda: server.ask("GET", "/frames/standings").json()["current"])
    assert client.standings().score.tolist() == [4]
    with pytest.raises(ServerError, match="has closed") as closed:
        client.submit(table.assign(prediction=1), "week 1")
    assert closed.value.status == 409
    assert server.http.get("/health").status_code == 200


def test_the_command(server, folder, monkeypatch):
    (token,) = contest(server, "command", "a")
    Path("mine.csv").write_text("id,x\n007,1\n")
    command = f"submit mine.csv --to {server.address}/contests/command"
    monkeypatch.delenv("PARIMUTUEL_TOKEN", raising=False)
    assert "PARIMUTUEL_TOKEN" in refusal(command)
    monkeypatch.setenv("PARIMUTUEL_TOKEN", token)
    assert "has not been submitted" in run(f"{command} --check")
    assert hashlib.sha256(Path("mine.csv").read_bytes()).hexdigest() in run(command)
    open_round(server, "command", "week 2", 3600)
    assert "choose with --round" in refusal(command)
    Path("mine.csv").write_text("id,x\n007,1O\n")
    assert "mine.csv, line 2, column 'x'" in refusal(f"{command} --round 'week 2'")


def test_the_client_needs_none_of_the_servers_dependencies():
    code = "import sys, parimutuel.cli.main; parimutuel.Client; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"django", "ninja", "waitress", "numba"} & set(loaded.stdout.split())


def test_an_upload_is_timed_by_its_last_byte(server):
    (token,) = contest(server, "slow", "a")
    files, headers = {"file": ("t.csv", "id,x\n007,1\n")}, {"Authorization": f"Bearer {token}"}
    path = "/api/contests/slow/rounds/week 1/submissions"
    whole = server.http.build_request("POST", path, files=files, headers=headers)

    def slowly():
        yield whole.read()[:-1]
        server.ask("POST", "/slow/rounds/week 1/close").raise_for_status()
        yield whole.read()[-1:]

    assert server.http.post(path, content=slowly(), headers=whole.headers).status_code == 409


def test_a_huge_upload_is_refused_from_its_header(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(
            b"POST /api/contests HTTP/1.1\r\nHost: localhost\r\nContent-Length: 200000000\r\n\r\n"
        )
        assert b" 413 " in connection.recv(100)


def test_a_stop_first_answers_an_upload_under_way(server):
    (token,) = contest(server, "stop", "a")
    files, headers = {"file": ("t.csv", "id,x\n007,1\n")}, {"Authorization": f"Bearer {token}"}
    path = "/api/contests/stop/rounds/week 1/submissions"
    whole = server.http.build_request("POST", path, files=files, headers=headers)

    def is_refusing():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    def slowly():
        yield whole.read()[:-1]
        server.process.terminate()
        wait_for(is_refusing)
        yield whole.read()[-1:]

    assert server.http.post(path, content=slowly(), headers=whole.headers).status_code == 201
    assert server.process.wait(20) == 0
    server.start()


def test_killing_the_server_loses_no_receipt_and_misses_no_deadline(server):
    tokens, receipts = contest(server, "crash", "abcd"), {}

    def upload_until_it_dies(token):
        with contextlib.suppress(httpx.TransportError):
            for n in itertools.count():
                file = f"id,x\n007,{n}\n"
                answer = server.ask("POST", "/crash/rounds/week 1/submissions", token, file)
                if answer.status_code == 201:
                    receipts[answer.json()["receipt"]] = token, answer.json()["sha256"]

    open_round(server, "crash", "brief", 3600)
    server.ask(
        "POST", "/crash/rounds/brief/submissions", tokens[0], "id,x\n007,5\n"
    ).raise_for_status()
    for n_more in (3, 20):
        with ThreadPoolExecutor() as pool:
            target = len(receipts) + n_more
            uploaders = pool.map(upload_until_it_dies, tokens)
            wait_for(lambda: len(receipts) >= target)  # noqa: B023
            open_round(server, "crash", f"unwatched {n_more}", 3)
            server.ask("POST", "/crash/rounds/brief/close")
            server.kill()
            list(uploaders)
        time.sleep(3)
        server.start()
    kept = {
        it["receipt"]: (token, it["sha256"])
        for token in tokens
        for it in server.ask("GET", "/crash/rounds/week 1/submissions", token).json()
    }
    assert receipts.items() <= kept.items()
    wait_for(lambda: server.ask("GET", "/crash/standings").json()["current"])
    states = [it["state"] for it in server.ask("GET", "/crash/rounds").json()]
    assert states == ["closed", "closed", "closed", "open"]
    assert "007,5\n" in server.ask("GET", "/crash/rounds/brief/market.csv").text
