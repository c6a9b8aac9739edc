"""Settings and fixtures for all tests."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from selection import is_slow

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# Tests run side by side, so each keeps to one thread.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["MPLBACKEND"] = "agg"
# The tests' jobs are small, so they would be interpreted. `test_small_jobs.py` holds that path to
# the same numbers, and setting "never" runs any other test on it.
os.environ.setdefault("PARIMUTUEL_COMPILE", "always")


def pytest_configure():
    """The server's own settings, with quick password hashes.

    The database is in memory, or on the PostgreSQL server that `TEST_DATABASE` names.
    """
    from parimutuel.server.runtime.settings import Site, configure

    quick = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    site = Site(Path("unused"), os.environ.get("TEST_DATABASE"))
    configure(site, SECRET_KEY="for tests", PASSWORD_HASHERS=quick)


@pytest.hookimpl(tryfirst=True)
def pytest_itemcollected(item):
    tests = Path(__file__).parent
    if not item.path.is_relative_to(tests):
        return
    if is_slow(item.path.relative_to(tests).as_posix(), item.name):
        item.add_marker("slow")


def pytest_collection_modifyitems(items):
    """These go first, so that the others find the rules that another worker compiles meanwhile."""
    first = {"market": -4, "online": -3, "core": -2, "ensemble": -1}
    items.sort(key=lambda item: first.get(item.path.parent.name, 0))


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data are absent")
    return folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
