"""A real `parimutuel serve`, on a free port of this machine."""

import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psycopg


def wait_for(condition, seconds=120):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(min(0.5, 0.05 + (time.monotonic() + seconds - end) / 50))
    return found


def children_of(pid):
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has just ended.
            found += [int(path.name)] * (f"PPid:\t{pid}\n" in (path / "status").read_text())
    return found


def new_database():
    """The options for an empty one: in PostgreSQL, if `TEST_DATABASE` names a server."""
    if not (server := os.environ.get("TEST_DATABASE")):
        return []
    name = f"test_{secrets.token_hex(4)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return ["--database", f"{server.rpartition('/')[0]}/{name}"]


def serve_command(*options):
    return [sys.executable, "-m", "parimutuel", "serve", *options]


class Server:
    """`database` holds the options that name one; with none, it is SQLite in the folder.

    `open_files` is the process's limit on those, as `ulimit -n` sets it: both soft and hard.
    """

    def __init__(self, folder, *options, database=None, open_files=None):
        folder.mkdir(exist_ok=True)
        self.open_files = open_files
        self.data, self.log, self.options, self.port = folder / "data", folder / "log", options, 0
        self.where = ["--data", self.data, *(new_database() if database is None else database)]
        self.start()

    def start(self):
        command = serve_command(*self.where, "--port", str(self.port), *self.options)
        if self.open_files:
            command = ["sh", "-c", f'ulimit -n {self.open_files} && exec "$@"', "sh", *command]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        found = wait_for(lambda: self.printed(r"The market is at (\S+:(\d+))/"))
        self.address, self.port = found[1], int(found[2])
        file = self.data / "organiser.token"  # Only the first server of a database writes it.
        self.token = file.read_text().strip() if file.exists() else None
        self.http = httpx.Client(base_url=self.address, trust_env=False, timeout=60)

    def contest(self, name, entrants, **settings):
        """The entrants' tokens, for a contest on a number."""
        made = {"name": name, "kind": "number", "id": ["id"]} | settings
        self.ask("POST", "", json=made).raise_for_status()
        enrolled = [self.ask("POST", f"/{name}/entrants", json={"name": it}) for it in entrants]
        return [it.json()["token"] for it in enrolled]

    def open_round(self, contest, name, questions, seconds=3600):
        closes = datetime.now(UTC) + timedelta(seconds=seconds)
        fields = {"name": name, "closes": closes.isoformat()}
        self.ask("POST", f"/{contest}/rounds", file=questions, data=fields).raise_for_status()

    def standings(self, contest, seconds=120):
        """Once they are current."""
        wait_for(lambda: self.ask("GET", f"/{contest}/standings").json()["current"], seconds)
        return self.ask("GET", f"/{contest}/standings").json()

    def back_up(self, file):
        subprocess.run(serve_command(*self.where, "--backup", file), check=True)

    def printed(self, pattern):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(pattern, self.log.read_text())

    def ask(self, method, path, token=None, file=None, **body):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        files = file and {"file": ("table.csv", file)}
        return self.http.request(
            method, f"/api/contests{path}", headers=headers, files=files, **body
        )

    def find_worker(self):
        """Its process id, if it has started."""
        commands = {it: Path(f"/proc/{it}/cmdline") for it in children_of(self.process.pid)}
        with suppress(OSError):  # One has just ended.
            return next((it for it in commands if "spawn_main" in commands[it].read_text()), None)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait(45) == 0, self.log.read_text()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
