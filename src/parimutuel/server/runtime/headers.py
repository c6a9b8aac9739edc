"""Headers on every page, answer and download."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

_Respond = Callable[[HttpRequest], HttpResponse]

# Even if a user's text reached a page as markup, it could run nothing and load nothing.
_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
_SWAGGER_POLICY = f"{_POLICY}; style-src 'self' 'unsafe-inline'"


def add_headers(respond: _Respond) -> _Respond:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = respond(request)
        is_swagger = request.path == "/api/docs"
        response["Content-Security-Policy"] = _SWAGGER_POLICY if is_swagger else _POLICY
        response["Cache-Control"] = "no-store"
        return response

    return middleware
