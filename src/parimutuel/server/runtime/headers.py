"""Headers on every page, answer and download."""

from collections.abc import Callable
from typing import Any

# Even if a user's text reached a page as markup, it could run nothing and load nothing.
_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


def add_headers(respond: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def middleware(request: Any) -> Any:
        response = respond(request)
        for_swagger = "; style-src 'self' 'unsafe-inline'" * (request.path == "/api/docs")
        response["Content-Security-Policy"] = _POLICY + for_swagger
        response["Cache-Control"] = "no-store"
        return response

    return middleware
