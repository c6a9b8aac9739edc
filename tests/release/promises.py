"""What no upgrade may change by so much as a digit: receipts, and published predictions."""

import json
import uuid

import pyarrow as pa
from release.databases import read_tables
from release.recorded import unpack_server
from release.round_pages import assert_page_shows_the_same
from release.visits import ORGANISER, Browser

_PROMISED = ["server_submission", "server_round", "server_truth", "server_blob"]
_JSON_COLUMNS = {"counts"}
# What release 0.1.0 stored of a round's first rows, for its page.
_PAGES_COPIES = {"first_ids", "first_predictions", "first_values"}


def assert_promises_are_kept(release, server, folder):
    """The release's own rows are compared with what the server sends, and with its next backup."""
    released = read_tables(unpack_server(release, folder) / "backup.sqlite3")
    contests = {row["id"]: row["name"] for row in released["server_contest"]}
    blobs = {row["sha256"]: row["packed"] for row in released["server_blob"]}
    assert any(round["published"] for round in released["server_round"])
    assert released["server_submission"]

    organiser = Browser(server).sign_in(ORGANISER)
    for round in released["server_round"]:
        contest = contests[round["contest_id"]]
        server.standings(contest)  # By then the worker has done whatever the upgrade gave it.
        path = f"/{contest}/rounds/{round['name']}"
        uploads = [row for row in released["server_submission"] if row["round_id"] == round["id"]]
        shown = server.ask("GET", f"{path}/submissions").json()
        receipts = {uuid.UUID(upload["receipt"]).hex for upload in shown}
        assert receipts == {upload["receipt"] for upload in uploads}, path
        used = []
        if round["published"]:
            published = _unpacked(blobs[round["market_file_id"]])
            assert server.ask("GET", f"{path}/market.csv").content == published, path
            entrants = json.loads(_unpacked(blobs[round["made_from_id"]]))["entrants"]
            counted = [upload for upload in uploads if int(upload["is_counted"])]
            used = [upload for upload in counted if upload["entrant_id"] in entrants]
        truths = [row for row in released["server_truth"] if row["round_id"] == round["id"]]
        kind = server.ask("GET", f"/{contest}").json()["kind"]
        assert_page_shows_the_same(organiser, f"/contests{path}/", kind, round, truths, used)

    server.back_up(folder / "now.sqlite3")
    now = read_tables(folder / "now.sqlite3")
    for table in _PROMISED:
        columns = [name for name in released[table][0] if name not in _PAGES_COPIES]
        assert _cells(now[table], columns) == _cells(released[table], columns), table


def _unpacked(packed):
    return pa.input_stream(pa.py_buffer(packed), compression="zstd").read()


def _cells(rows, columns):
    """PostgreSQL has its own way to write the same JSON."""
    return [
        {name: json.loads(row[name]) if name in _JSON_COLUMNS else row[name] for name in columns}
        for row in rows
    ]
