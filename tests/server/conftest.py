from contextlib import nullcontext

import pytest

from parimutuel.server import limits


@pytest.fixture(autouse=True)
def _fresh_server(db):
    limits.counts.reset()


@pytest.fixture
def importing(db, django_user_model, tmp_path, monkeypatch):
    """An empty folder to write a hub in, and an organiser for it to belong to."""
    monkeypatch.chdir(tmp_path)
    # Another thread could not see this test's transaction.
    monkeypatch.setattr("parimutuel.server.worker.heartbeats.beating", lambda _: nullcontext())
    django_user_model.objects.create_user("organiser", can_organise=True)
