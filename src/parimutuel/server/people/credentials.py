"""Tokens and invitations: random, shown once, stored hashed and revocable."""

import hashlib
import secrets
from typing import Any

from django.utils import timezone


def issue(model: Any, **fields: Any) -> str:
    """Store a new one, and return the only copy of its text."""
    secret = "pm_" + secrets.token_urlsafe(32)
    model.objects.create(digest=_digest(secret), **fields)
    return secret


def find(model: Any, secret: str) -> Any:
    return live(model.objects).filter(digest=_digest(secret)).first()


def live(issued: Any) -> Any:
    return issued.filter(revoked=None)


def revoke(issued: Any) -> int:
    return int(live(issued).update(revoked=timezone.now()))


def _digest(secret: str) -> str:
    # A quick hash will do, since the text is random and cannot be guessed.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
