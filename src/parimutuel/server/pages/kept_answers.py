"""A form's answer, kept so that only the browser that sent the form can have it again."""

import hashlib
import json
import secrets
import zlib
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse

_SALT_BYTES = 16


@dataclass(frozen=True)
class KeptAnswer:
    status: int
    headers: dict[str, str]
    cookies: list[str]
    body: str  # A character for each byte.
    # The sessions' keys, which differ if the form signed someone in or changed a password.
    session_before: str | None
    session_after: str

    @classmethod
    def of(cls, request: HttpRequest, response: HttpResponse) -> Self:
        return cls(
            status=response.status_code,
            headers=dict(response.headers),
            cookies=[cookie.OutputString() for cookie in response.cookies.values()],
            body=response.content.decode("latin-1"),
            session_before=request.COOKIES.get(settings.SESSION_COOKIE_NAME),
            session_after=request.session.session_key,
        )

    def is_for(self, request: HttpRequest) -> bool:
        """Not for whoever finds the form in a browser's history, once its sender is signed out."""
        session = request.COOKIES.get(settings.SESSION_COOKIE_NAME)
        if session not in {self.session_before, self.session_after}:
            return False
        sender = HttpRequest()
        sender.session = SessionStore(self.session_after)
        return get_user(sender).is_authenticated

    def response(self) -> HttpResponse:
        body = self.body.encode("latin-1")
        response = HttpResponse(body, status=self.status, headers=self.headers)
        for cookie in self.cookies:
            response.cookies.load(cookie)
        return response

    def lock(self, key: bytes) -> bytes:
        """Encrypted, since it may hold a token, a link or a session's cookie."""
        salt = secrets.token_bytes(_SALT_BYTES)
        packed = zlib.compress(json.dumps(asdict(self)).encode())
        return salt + _cipher(packed, key, salt)

    @classmethod
    def unlock(cls, locked: bytes, key: bytes) -> Self:
        packed = _cipher(locked[_SALT_BYTES:], key, locked[:_SALT_BYTES])
        return cls(**json.loads(zlib.decompress(packed)))


def _cipher(data: bytes, key: bytes, salt: bytes) -> bytes:
    """SHAKE-256 as a stream cipher, which is its own inverse. The salt makes each stream new."""
    stream = hashlib.shake_256(key + salt).digest(len(data))
    return (np.frombuffer(data, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()
