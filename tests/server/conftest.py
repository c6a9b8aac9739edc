from contextlib import nullcontext

import pytest

from parimutuel.server import limits


@pytest.fixture(autouse=True)
def _fresh_server(db):
    limits.counts.reset()


@pytest.fixture
def importing(db, django_user_model, folder, monkeypatch):
    """An empty folder to write a hub in, and an organiser for it to belong to."""
    # Another thread could not see this test's transaction.
    monkeypatch.setattr("parimutuel.server.worker.heartbeats.beating", lambda _: nullcontext())
    django_user_model.objects.create_user("organiser", can_organise=True)


@pytest.fixture
def hub(folder):
    """A hub under way, with a token for a new model called "team"."""
    from hosted_hub import HostedHub  # Django is set up only after this file is read.

    hosted = HostedHub()
    hosted.enrol("team")
    return hosted
