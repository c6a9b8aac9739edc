"""Make a small backup, which every later release must restore: `python record_backup.py FILE.gz`.

Add one for each release that changes the tables, and never replace one that was released.
"""

import gzip
import sys
import tempfile
from pathlib import Path

from live import Server

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        tokens = server.contest("heights", "ab", public=True, title="Höhen")
        for round in ("past", "open"):
            server.open_round("heights", round, "id\n007\nx\n", seconds=10**10)
            for token, guess in zip(tokens, (1, 5), strict=True):
                file = f"id,guess\n007,{guess}\nx,{guess}\n"
                server.ask("POST", f"/heights/rounds/{round}/submissions", token, file)
        server.ask("POST", "/heights/rounds/past/close")
        for truth in ("id,truth\n007,9\nx,2\n", "id,truth\n007,2\n"):
            server.ask("POST", "/heights/rounds/past/truth", file=truth)
        server.standings("heights")
        server.back_up(backup := Path(folder, "backup"))
        Path(sys.argv[1]).write_bytes(gzip.compress(backup.read_bytes(), mtime=0))
