"""The API's routes for the names of places. Their names and docstrings are published, too."""

from django.http import FileResponse, HttpRequest
from ninja import File, Form, UploadedFile

from parimutuel.server.api.hub_routes import HUB
from parimutuel.server.api.routes import CONTEST
from parimutuel.server.api.routing import route
from parimutuel.server.api.shapes import ChangedContests, NewNames
from parimutuel.server.contests import name_changes
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.transfer import downloads


def _set(scope: Scope, body: NewNames, file: UploadedFile) -> ChangedContests:
    contests, notes = name_changes.set_from(
        scope.contests, scope.person, Upload.of(file), body.column
    )
    return ChangedContests.of(contests, notes)


def _remove(scope: Scope) -> ChangedContests:
    return ChangedContests.of(name_changes.remove(scope.contests, scope.person))


@route("GET", f"{CONTEST}/names.csv", Need.ANYONE, None)
def get_names(request: HttpRequest, contest: str) -> FileResponse:
    return downloads.table_of_names(request.auth)


@route("POST", f"{CONTEST}/names", Need.ORGANISER, ChangedContests)
def set_names(
    request: HttpRequest, contest: str, body: Form[NewNames], file: File[UploadedFile]
) -> ChangedContests:
    """`file` has an id column, such as `location`, and the name that pages show for each cell."""
    return _set(request.auth, body, file)


@route("DELETE", f"{CONTEST}/names", Need.ORGANISER, ChangedContests)
def remove_names(request: HttpRequest, contest: str) -> ChangedContests:
    return _remove(request.auth)


@route("GET", f"{HUB}/names.csv", Need.ANYONE, None)
def get_hub_names(request: HttpRequest, hub: str) -> FileResponse:
    return downloads.table_of_names(request.auth)


@route("POST", f"{HUB}/names", Need.ORGANISER, ChangedContests)
def set_hub_names(
    request: HttpRequest, hub: str, body: Form[NewNames], file: File[UploadedFile]
) -> ChangedContests:
    """The same, for every contest that has the id column."""
    return _set(request.auth, body, file)


@route("DELETE", f"{HUB}/names", Need.ORGANISER, ChangedContests)
def remove_hub_names(request: HttpRequest, hub: str) -> ChangedContests:
    return _remove(request.auth)
