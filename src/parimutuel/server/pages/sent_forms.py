"""A form acts once, however often it is sent. Each repeat gets the first one's answer.

Django masks the CSRF token afresh for each page, so that token says which page a form came from.
A view therefore needs nothing for this, and a template needs only `{% csrf_token %}`.
"""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from django.conf import settings
from django.db import DatabaseError, IntegrityError, transaction
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils import timezone

from parimutuel.server.models import SentForm
from parimutuel.server.pages.errors import refused
from parimutuel.server.pages.kept_answers import KeptAnswer
from parimutuel.server.refusal import Refusal

_PAUSE = 0.05  # Seconds between a repeat's looks for the first one's answer.
_LONGEST_WAIT = timedelta(minutes=2)
_HALF_DIGEST = 32  # characters

_UNANSWERED = (
    "This form was sent before, and that has had no answer yet. Reload in a minute to see it. "
    "If none comes, open the page afresh, and see whether the form took effect."
)
_NOT_SHOWN = (
    "This form was sent before, so nothing was done this time. "
    "Its answer is shown only in the session that sent it."
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Sending:
    """One page's form, with one content. Neither hash can be made from what the database holds."""

    page: str  # Which page it came from.
    key: bytes  # Of the address and the content, which includes the page's token.

    @classmethod
    def of(cls, request: HttpRequest) -> Self | None:
        """None unless it has a masked token, which only a page gives."""
        token = request.POST.get("csrfmiddlewaretoken", "")
        if len(token) != CSRF_TOKEN_LENGTH:
            return None
        files = []
        for field, uploads in request.FILES.lists():
            for upload in uploads:
                digest = hashlib.sha256()
                for chunk in upload.chunks():
                    digest.update(chunk)
                upload.seek(0)
                files.append([field, upload.name, digest.hexdigest()])
        content = json.dumps([request.get_full_path(), list(request.POST.lists()), files])
        return cls(_half_digest(token.encode()), hashlib.sha256(content.encode()).digest())

    @property
    def digest(self) -> str:
        return self.page + _half_digest(self.key)


def _half_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_HALF_DIGEST]


class ActOnce:
    """Middleware, which must come before those of sessions, CSRF and messages.

    It then keeps their cookies with the answer. It also answers a repeated sign-in before the
    check of its token, which the first sign-in has put out of date.
    """

    def __init__(self, respond: Callable[[HttpRequest], HttpResponse]) -> None:
        self._respond = respond

    def __call__(self, request: HttpRequest) -> HttpResponse:
        request.claimed_form = None
        response = self._respond(request)
        if request.claimed_form:
            try:
                _settle(request.claimed_form, request, response)
            except DatabaseError as error:  # The form has acted, so its answer must still go out.
                logger.error("Cannot keep a form's answer: %s", error)
        return response

    def process_view(self, request: HttpRequest, view: object, *_: object) -> HttpResponse | None:
        """The answer to a repeat, or None to let the view act."""
        is_api = getattr(view, "csrf_exempt", False)  # It admits a caller before it reads a body.
        if request.method != "POST" or is_api:
            return None
        sending = _Sending.of(request)
        if not sending:
            return None
        while not _claim(sending):
            if response := _await_answer(sending, request):
                return response
        request.claimed_form = sending
        return None


def _claim(sending: _Sending) -> bool:
    """Of all the requests that send this, to any server, the database lets one succeed."""
    # A form cannot act once the session that sent it is over.
    expired = timezone.now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)
    try:
        with transaction.atomic():
            SentForm.objects.create(digest=sending.digest)
            SentForm.objects.filter(at__lt=expired).delete()
    except IntegrityError:
        return False
    return True


def _await_answer(sending: _Sending, request: HttpRequest) -> HttpResponse | None:
    """None if the first request was refused, which leaves the form free to be sent again."""
    while first := SentForm.objects.filter(pk=sending.digest).first():
        if first.answer is not None:
            answer = KeptAnswer.unlock(bytes(first.answer), sending.key)
            if answer.is_for(request):
                return answer.response()
            return refused(request, Refusal(409, _NOT_SHOWN))
        # If its server was killed, nobody knows whether it acted, so it is not tried again.
        if timezone.now() > first.at + _LONGEST_WAIT:
            return refused(request, Refusal(409, _UNANSWERED))
        time.sleep(_PAUSE)
    return None


def _settle(sending: _Sending, request: HttpRequest, response: HttpResponse) -> None:
    """Keep the answer of a form that was taken, and forget one that was not."""
    claim = SentForm.objects.filter(pk=sending.digest)
    # All that a visitor's forms do is to sign someone in, and signing out is safe to repeat.
    was_taken = response.status_code < 400 and request.user.is_authenticated
    if not was_taken:
        claim.delete()
        return
    locked = KeptAnswer.of(request, response).lock(sending.key)
    # To go Back and send one file, then another, then the first again is no repeat.
    from_same_page = SentForm.objects.filter(digest__startswith=sending.page)
    with transaction.atomic():
        from_same_page.exclude(answer=None).delete()
        claim.update(answer=locked)
