"""A PostgreSQL server of a test's own, which it may kill."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
from live import children_of, wait_for

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"))
USER = "postgres" if os.getuid() == 0 else None  # It refuses to run as root.


class Cluster:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())
        if USER:
            shutil.chown(self.folder, USER)
        self.address = f"postgresql://market@{str(self.folder).replace('/', '%2F')}:5432/postgres"
        assert self._run("initdb", "--username=market", "--auth=trust", "-EUTF8").wait() == 0
        self.start()

    def _run(self, program, *options):
        command = [PROGRAMS / program, "-D", self.folder / "data", *options]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, user=USER, cwd=self.folder, **quiet)

    def start(self):
        self.process = None

        def answers():
            if not self.process or self.process.poll() is not None:  # The last may be dying yet.
                self.process = self._run("postgres", "-k", self.folder, "-h", "", "-p", "5432")
            with suppress(psycopg.OperationalError), psycopg.connect(self.address):
                return True

        wait_for(answers)

    def kill(self):
        self.process.send_signal(signal.SIGSTOP)
        for it in [*children_of(self.process.pid), self.process.pid]:
            with suppress(ProcessLookupError):
                os.kill(it, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        shutil.rmtree(self.folder)
