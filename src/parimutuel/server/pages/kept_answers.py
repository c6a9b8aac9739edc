"""A form's answer, kept so that only the browser that sent the form can have it again."""

import base64
import json
import zlib
from dataclasses import asdict, dataclass
from typing import Self

from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse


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
        packed = zlib.compress(json.dumps(asdict(self)).encode())
        return _cipher(key).encrypt(packed)

    @classmethod
    def unlock(cls, locked: bytes, key: bytes) -> Self:
        packed = _cipher(key).decrypt(locked)
        return cls(**json.loads(zlib.decompress(packed)))


def _cipher(key: bytes) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(key))
