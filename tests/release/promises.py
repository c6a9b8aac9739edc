"""What no upgrade may change by so much as a digit: receipts, and published predictions."""

import json
import uuid

import pyarrow as pa
from release.databases import read_tables
from release.recorded import unpack_server

_PROMISED = ["server_submission", "server_round", "server_truth", "server_blob"]
_JSON_COLUMNS = {"first_ids", "first_predictions", "counts", "first_values"}


def assert_promises_are_kept(release, server, folder):
    """The release's own rows are compared with what the server sends, and with its next backup."""
    released = read_tables(unpack_server(release, folder) / "backup.sqlite3")
    contests = {row["id"]: row["name"] for row in released["server_contest"]}
    blobs = {row["sha256"]: row["packed"] for row in released["server_blob"]}
    assert any(round["published"] for round in released["server_round"])
    assert released["server_submission"]

    for round in released["server_round"]:
        contest = contests[round["contest_id"]]
        server.standings(contest)  # By then the worker has done whatever the upgrade gave it.
        path = f"/{contest}/rounds/{round['name']}"
        uploads = [row for row in released["server_submission"] if row["round_id"] == round["id"]]
        shown = server.ask("GET", f"{path}/submissions").json()
        receipts = {uuid.UUID(upload["receipt"]).hex for upload in shown}
        assert receipts == {upload["receipt"] for upload in uploads}, path
        if round["published"]:
            packed = pa.py_buffer(blobs[round["market_file_id"]])
            published = pa.input_stream(packed, compression="zstd").read()
            assert server.ask("GET", f"{path}/market.csv").content == published, path

    server.back_up(folder / "now.sqlite3")
    now = read_tables(folder / "now.sqlite3")
    for table in _PROMISED:
        columns = list(released[table][0])
        assert _cells(now[table], columns) == _cells(released[table], columns), table


def _cells(rows, columns):
    """PostgreSQL has its own way to write the same JSON."""
    return [
        {name: json.loads(row[name]) if name in _JSON_COLUMNS else row[name] for name in columns}
        for row in rows
    ]
