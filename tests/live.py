"""A real `parimutuel serve`, on a free port of this machine."""

import re
import subprocess
import sys
import time

import httpx


def wait_for(condition, seconds=120):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.05)
    return found


class Server:
    def __init__(self, folder, *options):
        self.data, self.log, self.options, self.port = folder / "data", folder / "log", options, 0
        self.start()

    def start(self):
        command = ["serve", "--data", self.data, "--port", str(self.port), *self.options]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "parimutuel", *command], stdout=log, stderr=log
            )
        found = wait_for(lambda: self.printed(r"The market is at (http://127.0.0.1:(\d+))/"))
        self.address, self.port = found[1], int(found[2])
        self.token = (self.data / "organiser.token").read_text().strip()
        self.http = httpx.Client(base_url=self.address, trust_env=False, timeout=60)

    def printed(self, pattern):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(pattern, self.log.read_text())

    def ask(self, method, path, token=None, file=None, **body):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        files = file and {"file": ("table.csv", file)}
        return self.http.request(
            method, f"/api/contests{path}", headers=headers, files=files, **body
        )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(30)
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
