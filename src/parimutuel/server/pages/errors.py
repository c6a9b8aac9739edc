"""Pages that say why there is no page."""

import sys

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse

from parimutuel.server.naming import file_name
from parimutuel.server.people.access import missing
from parimutuel.server.refusal import Refusal

_TITLES = {202: "Nearly ready", 403: "Not allowed", 404: "Not found", 409: "Not now"}


def refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if request.path.startswith("/api/"):
        errors = [fault._asdict() | {"field": None} for fault in refusal.faults]
        return JsonResponse({"errors": errors}, status=refusal.status)
    context = {"title": _TITLES.get(refusal.status, "That did not work"), "text": str(refusal)}
    return render(request, "server/refused.html", context, status=refusal.status)


def ask_to_sign_in(request: HttpRequest) -> HttpResponse:
    """If a form was sent, say that it was not taken. `SignIn` says so again afterwards."""
    sign_in = reverse("sign_in")
    if request.method == "POST":
        text = f"Your session had ended, so {_what_was_lost(request)}. Sign in, and send it again."
        messages.error(request, text)
        sign_in += "?unsent=1"
    return redirect_to_login(request.get_full_path(), sign_in)


def wait_for_demo(request: HttpRequest) -> HttpResponse:
    text = "The demo is being prepared, which takes a few moments. This page reloads by itself."
    response = refused(request, Refusal(202, text))
    response["Refresh"] = "3"
    return response


def _what_was_lost(request: HttpRequest) -> str:
    upload = next(iter(request.FILES.values()), None)
    return f"{file_name(upload.name)} was not uploaded" if upload else "your form was not taken"


def not_found(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return refused(request, missing("page"))


def bad_request(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    text = "The request is malformed or too large, or names a host that this server does not have."
    return refused(request, Refusal(400, text))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    text = (
        f"That page is out of date, or cookies are off, so {_what_was_lost(request)}. "
        "Go back, reload the page and send it again."
    )
    return refused(request, Refusal(403, text))


def server_error(request: HttpRequest) -> HttpResponse:
    """Without the request, since looking up its user may be what failed."""
    is_temporary = isinstance(sys.exception(), OperationalError | InterfaceError | OSError)
    cause = "cannot use its database or its disk just now" if is_temporary else "failed"
    text = f"The server {cause}, and has logged why. An upload with no receipt must be sent again."
    status = 503 if is_temporary else 500
    if request.path.startswith("/api/"):
        response = refused(request, Refusal(status, text))
    else:
        page = render_to_string("server/refused.html", {"title": "Something broke", "text": text})
        response = HttpResponse(page, status=status)
    if is_temporary:
        response["Retry-After"] = "10"
    return response
