"""Several servers on one PostgreSQL database, and moving a market into it."""

import itertools
import os
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import psycopg
import pyarrow as pa
import pytest
from live import Server, new_database, serve_command, wait_for
from release.visits import ORGANISER, PASSWORD, Browser

pytestmark = pytest.mark.xdist_group("postgresql")
assert os.environ.get("TEST_DATABASE"), "These need PostgreSQL: run `make test-deployed`."


@pytest.fixture(scope="module")
def database():
    return new_database()


@pytest.fixture(scope="module")
def servers(database, tmp_path_factory):
    """Two, started at the same moment on an empty database, each with its own folder."""
    folders = [tmp_path_factory.mktemp("server") for _ in range(2)]
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        both = list(
            pool.map(lambda it: stack.enter_context(Server(it, database=database)), folders)
        )
        (token,) = [it.token for it in both if it.token]
        for it in both:
            it.token = token
        yield both


def query(database, statement):
    with psycopg.connect(database[1]) as connection:
        return connection.execute(statement).fetchall()


def test_a_link_from_one_server_works_on_the_other(servers):
    link = servers[0].printed(r"/welcome/\S+")[0]
    assert "new_password1" in servers[1].http.get(link, follow_redirects=True).text


def test_uploads_race_the_close_and_two_truths_race_each_other(servers, database):
    names, receipts = "abcdef", {}
    tokens, round = servers[0].contest("race", names), "/race/rounds/r1"
    servers[1].open_round("race", "r1", "id\np\nq\n")

    def upload_until_closed(name, token):
        for n in itertools.count():
            file = f"id,x\np,{n}\nq,{n}\n"
            answer = servers[n % 2].ask("POST", f"{round}/submissions", token, file)
            if answer.status_code == 409:
                return
            assert answer.status_code in {201, 429}
            if answer.status_code == 201:
                receipts[name] = answer.json()["receipt"], n

    with ThreadPoolExecutor(len(names)) as pool:
        uploaders = pool.map(upload_until_closed, names, tokens)
        wait_for(lambda: len(receipts) == len(names))
        servers[0].ask("POST", f"{round}/close").raise_for_status()
        list(uploaders)
        files = ["id,truth\np,-1\n", "id,truth\nq,-3\n"]
        list(pool.map(lambda it, file: it.ask("POST", f"{round}/truth", file=file), servers, files))

    scores = {it["name"]: it["score"] for it in servers[1].standings("race")["entrants"]}
    assert scores == {name: ((n + 1) ** 2 + (n + 3) ** 2) / 2 for name, (_, n) in receipts.items()}
    counted = query(database, "SELECT receipt::text FROM server_submission WHERE is_counted")
    assert sorted(counted) == sorted((it,) for it, _ in receipts.values())
    assert len(query(database, "SELECT 1 FROM server_logentry WHERE text ~ '^Published'")) == 1


def test_a_quota_holds_across_servers(servers):
    (token,) = servers[0].contest("quota", "a", daily_quota=3)
    servers[0].open_round("quota", "r1", "id\np\n")

    def upload(server):
        return server.ask("POST", "/quota/rounds/r1/submissions", token, "id,x\np,1\n").status_code

    with ThreadPoolExecutor(10) as pool:
        assert sorted(pool.map(upload, servers * 5)) == [201] * 3 + [429] * 7


def test_a_backup_holds_the_uploads_and_no_way_in(servers, tmp_path):
    (token,) = servers[0].contest("kept", "a")
    servers[0].open_round("kept", "r1", "id\np\n")
    told = servers[0].ask("POST", "/kept/rounds/r1/submissions", token, "id,x\np,17\n").json()
    servers[1].back_up(file := tmp_path / "backup")
    assert (file.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (0o600, [file])
    with closing(sqlite3.connect(file)) as copy:
        blobs = dict(copy.execute("SELECT sha256, packed FROM server_blob"))
        assert pa.decompress(blobs[told["sha256"]], 10, "zstd") == b"id,x\np,17\n"
        assert not copy.execute("SELECT * FROM server_signingkey").fetchall()


def test_a_file_of_several_parts_is_stored_backed_up_and_restored(servers, database, tmp_path):
    data = np.random.default_rng(0).bytes(40 * 10**6)
    servers[0].contest("parts", "")
    welcome = servers[0].printed(r"/welcome/\S+")[0]
    organiser = Browser(servers[0])
    organiser.send(welcome, username=ORGANISER, new_password1=PASSWORD, new_password2=PASSWORD)
    organiser.send("/contests/parts/manage/settings/", do="attach", files={"file": ("a.bin", data)})
    servers[1].back_up(tmp_path / "backup")
    restored = new_database()
    options = ["--data", tmp_path / "data", *restored, "--restore", tmp_path / "backup"]
    subprocess.run(serve_command(*options), check=True)
    for either in (database, restored):
        assert query(either, "SELECT number FROM server_blobpart ORDER BY 1") == [(1,), (2,)]
    with Server(tmp_path, database=restored) as server:
        assert Browser(server).sign_in(ORGANISER).get("/contests/parts/files/1").content == data


def test_the_servers_outlive_their_connections(servers, database):
    (token,) = servers[0].contest("cut", "a")
    servers[0].open_round("cut", "r1", "id\np\n")
    servers[0].ask("POST", "/cut/rounds/r1/submissions", token, "id,x\np,1\n").raise_for_status()
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    assert query(database, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
    wait_for(lambda: all(it.printed("Cannot reach the database") for it in servers))
    servers[1].ask("POST", "/cut/rounds/r1/close").raise_for_status()
    servers[0].ask("POST", "/cut/rounds/r1/truth", file="id,truth\np,4\n").raise_for_status()
    assert servers[1].standings("cut")["market"]["score"] == 9


def test_a_market_moves_from_sqlite_while_it_takes_uploads(tmp_path):
    backup, round = tmp_path / "backup", "/move/rounds/r1"
    with Server(tmp_path / "old", database=[]) as old, ThreadPoolExecutor() as pool:
        tokens = old.contest("move", "abcdef", daily_quota=10_000)
        old.open_round("move", "r1", "id\np\n")
        receipts = []

        def upload():
            file = f"id,x\np,{len(receipts)}\n"
            answer = old.ask("POST", f"{round}/submissions", tokens[len(receipts) % 6], file)
            assert answer.status_code in {201, 429}
            receipts.extend([answer.json()["receipt"]] if answer.status_code == 201 else [])

        upload()
        copying = pool.submit(old.back_up, backup)
        while not copying.done():
            upload()
            time.sleep(0.2)
        copying.result()
    database = new_database()
    restore = serve_command("--data", tmp_path / "new/data", *database, "--restore", backup)
    subprocess.run(restore, check=True)
    with Server(tmp_path / "new", database=database) as new:
        new.token = old.token
        kept = [it["receipt"] for it in new.ask("GET", f"{round}/submissions").json()]
        assert kept == receipts[: max(1, len(kept))]
        last = new.ask("GET", f"{round}/submissions/{kept[-1]}.csv", tokens[(len(kept) - 1) % 6])
        assert last.text == f"id,prediction\np,{len(kept) - 1}\n"
        assert new.ask("POST", f"{round}/submissions", tokens[0], "id,x\np,1\n").status_code == 201
