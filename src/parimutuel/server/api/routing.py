"""What all the API's routes share: the check of their caller, and the form of their refusals.

The API takes tokens only, never cookies, so no other site can make a browser call it.
"""

from collections.abc import Callable
from typing import TypeVar

from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI, Swagger
from ninja.errors import HttpError, ValidationError
from ninja.security import HttpBearer

from parimutuel import __version__
from parimutuel.core.errors import MOST_FAULTS
from parimutuel.server.api.shapes import Errors
from parimutuel.server.models import Token
from parimutuel.server.people import credentials
from parimutuel.server.people.access import Caller, Need, Scope, admit
from parimutuel.server.refusal import Fault, Refusal

_View = TypeVar("_View")
_REFUSAL_STATUSES = frozenset({400, 401, 403, 404, 409, 410, 413, 422, 429, 503})

api = NinjaAPI(
    title="parimutuel",
    version=__version__,
    description="Send a token as `Authorization: Bearer TOKEN`. Public contests need none to read.",
    docs=Swagger(settings={"validatorUrl": None}),
    urls_namespace="api",
)


class Bearer(HttpBearer):
    """Admits the caller before the body is read, and leaves the scope in `request.auth`."""

    def __init__(self, need: Need) -> None:
        super().__init__()
        self.need = need

    def __call__(self, request: HttpRequest) -> Scope:
        caller = super().__call__(request) or Caller()
        return admit(caller, self.need, request.resolver_match.kwargs)

    def authenticate(self, request: HttpRequest, token: str) -> Caller:
        found = credentials.find(Token, token.strip())
        if not found:
            raise Refusal(401, "That token is wrong, or has been revoked.")
        return Caller(found.person, found.entrant)


def route(
    method: str, path: str, need: Need, response: type | None, status: int = 200
) -> Callable[[_View], _View]:
    """With no schema for its response, a route gives a file."""
    return api.api_operation(
        [method],
        path,
        auth=Bearer(need),
        response={status: response, _REFUSAL_STATUSES: Errors},
        openapi_extra=None if response else _describe_file(path),
    )


def _describe_file(path: str) -> dict[str, object]:
    media_type = "application/zip" if path.endswith(".zip") else "text/csv"
    content = {media_type: {"schema": {"type": "string"}}}
    return {"responses": {200: {"content": content}}}


@api.exception_handler(Refusal)
def _refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    errors = [fault._asdict() | {"field": refusal.field} for fault in refusal.faults]
    response = api.create_response(request, {"errors": errors}, status=refusal.status)
    if refusal.retry_after:
        response["Retry-After"] = str(refusal.retry_after)
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    errors = []
    for fault in error.errors[:MOST_FAULTS]:
        # The place starts with the part of the request, and may then name the route's `body`.
        names = [str(name) for name in fault["loc"][1:] if name != "body"]
        field = names[0] if names else "body"
        errors.append(Fault(f"{field}: {fault['msg']}")._asdict() | {"field": field})
    return api.create_response(request, {"errors": errors}, status=422)


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    return _refused(request, Refusal(error.status_code, str(error)))
