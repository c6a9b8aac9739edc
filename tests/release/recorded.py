"""What `record.py` wrote for each release, as parameters for tests, and how to compare with it."""

import atexit
import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/signatures.json"))
SAVED_ARCHIVE = "saved.tar.xz"
SERVER_ARCHIVE = "server.tar.xz"
WITH_A_SERVER = [release for release in RELEASES if (release / SERVER_ARCHIVE).exists()]


def read_topic(release, topic):
    """Empty if the release had no such thing, as the first had no server."""
    path = release / f"{topic}.json"
    return json.loads(path.read_text()) if path.exists() else {}


@cache
def _saved(release):
    """The first release's files were few enough to keep unpacked."""
    if (release / "saved").is_dir():
        return release / "saved"
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    shutil.unpack_archive(release / SAVED_ARCHIVE, folder, filter="data")
    return folder / "saved"


def entries(topic, marks=lambda name: (), only=lambda name: True):
    """Parametrise by `saved`, a release's folder of saved files, and an entry's name and value."""
    found = [
        pytest.param(_saved(release), name, value, id=f"{release.name}-{name}", marks=marks(name))
        for release in RELEASES
        for name, value in read_topic(release, topic).items()
        if only(name)
    ]
    assert found
    return pytest.mark.parametrize(("saved", "name", "released"), found)


def unpack_server(release, folder):
    """Gives the folder, which then has `data`, `backup.sqlite3`, `exports` and `hub`."""
    shutil.unpack_archive(release / SERVER_ARCHIVE, folder, filter="data")
    return folder


def assert_holds(now, released, where=""):
    """A mapping may have gained keys, and a number may round differently. All else is the same."""
    if isinstance(released, dict):
        assert isinstance(now, dict), f"{where} is {now!r}"
        for key, value in released.items():
            assert key in now, f"{where} lacks {key!r}"
            assert_holds(now[key], value, f"{where} > {key}")
    elif isinstance(released, list):
        assert isinstance(now, list), f"{where} is {now!r}"
        assert len(now) == len(released), f"{where} has {len(now)} items, not {len(released)}"
        for position, value in enumerate(released):
            assert_holds(now[position], value, f"{where} > {position}")
    else:
        is_number = isinstance(released, float)
        expected = pytest.approx(released, rel=1e-7, abs=1e-9) if is_number else released
        assert now == expected, f"{where} is {now!r}, not {released!r}"
