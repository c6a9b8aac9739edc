import pytest

from parimutuel.server import limits


@pytest.fixture(autouse=True)
def _fresh_server(db):
    limits.counts.reset()
