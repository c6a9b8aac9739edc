"""Building a static site by its command, and reading its files and links."""

import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path


def run_site(*arguments, **options):
    """In a process of its own, since it sets Django up for itself."""
    command = [sys.executable, "-m", "parimutuel", "site", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def build(*arguments, **options):
    """What the command prints."""
    finished = run_site(*arguments, **options)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def files_in(folder):
    """Each one's bytes, by its path within the folder."""
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


class Parsed(HTMLParser):
    """`content` is all of the page's main part but its links' addresses."""

    def __init__(self, page):
        super().__init__()
        self.links = []
        self.content = []
        self._is_in_main = False
        self.feed(page.decode())

    def handle_starttag(self, tag, attributes):
        self._is_in_main |= tag == "main"
        for name, value in attributes:
            if name in {"href", "src", "action"}:
                self.links.append(value)
            elif self._is_in_main:
                self.content.append(value)

    def handle_endtag(self, tag):
        self._is_in_main &= tag != "main"

    def handle_data(self, data):
        if self._is_in_main:
            self.content += data.split()
