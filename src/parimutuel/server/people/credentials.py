"""Tokens and invitations: random, shown once, stored hashed and revocable."""

import hashlib
import secrets
from typing import TypeVar

from django.db.models import QuerySet
from django.utils import timezone

from parimutuel.server.models import Secret

_Secret = TypeVar("_Secret", bound=Secret)


def issue(model: type[Secret], **fields: object) -> str:
    """Store a new one, and return the only copy of its text."""
    secret = "pm_" + secrets.token_urlsafe(32)
    model.objects.create(digest=_digest(secret), **fields)
    return secret


def find(model: type[_Secret], secret: str) -> _Secret | None:
    return live(model.objects).filter(digest=_digest(secret)).first()


def live(issued: QuerySet[_Secret]) -> QuerySet[_Secret]:
    return issued.filter(revoked=None)


def revoke(issued: QuerySet[Secret]) -> int:
    """Returns how many were still live."""
    return live(issued).update(revoked=timezone.now())


def _digest(secret: str) -> str:
    # A quick hash will do, since the text is random and cannot be guessed.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
