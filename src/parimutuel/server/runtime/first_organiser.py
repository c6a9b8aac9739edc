"""The account and the token of whoever runs the server."""

from pathlib import Path

from django.db import transaction

from parimutuel.server.models import Person, Token
from parimutuel.server.people import credentials
from parimutuel.server.people.membership import welcome_path
from parimutuel.server.runtime.private_files import write_private


@transaction.atomic
def prepare(data: Path) -> str | None:
    """The path of the link that claims the account, until someone has."""
    first = Person.objects.order_by("pk").first()
    if first is None:
        first = Person.objects.create_user("organiser", can_organise=True)
        token = credentials.issue(Token, person=first, label="organiser.token")
        write_private(data / "organiser.token", token)
    return None if first.last_login else welcome_path(first)
