"""The API's routes for totals. Their names and docstrings are published, too."""

from django.http import FileResponse, HttpRequest
from ninja import File, UploadedFile

from parimutuel.server.api.hub_routes import HUB
from parimutuel.server.api.routes import CONTEST
from parimutuel.server.api.routing import route
from parimutuel.server.api.shapes import ChangedContests
from parimutuel.server.contests import total_changes
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.transfer import downloads


def _set(scope: Scope, file: UploadedFile) -> ChangedContests:
    contests, notes = total_changes.set_from(scope.contests, scope.person, Upload.of(file))
    return ChangedContests.of(contests, notes)


def _remove(scope: Scope) -> ChangedContests:
    return ChangedContests.of(total_changes.remove(scope.contests, scope.person))


@route("GET", f"{CONTEST}/totals.csv", Need.ANYONE, None)
def get_totals(request: HttpRequest, contest: str) -> FileResponse:
    return downloads.table_of_totals(request.auth)


@route("POST", f"{CONTEST}/totals", Need.ORGANISER, ChangedContests)
def set_totals(request: HttpRequest, contest: str, file: File[UploadedFile]) -> ChangedContests:
    """`file` names series in the columns `total` and `part`. Later rounds' markets add up."""
    return _set(request.auth, file)


@route("DELETE", f"{CONTEST}/totals", Need.ORGANISER, ChangedContests)
def remove_totals(request: HttpRequest, contest: str) -> ChangedContests:
    return _remove(request.auth)


@route("GET", f"{HUB}/totals.csv", Need.ANYONE, None)
def get_hub_totals(request: HttpRequest, hub: str) -> FileResponse:
    """Those of the first contest that has any."""
    return downloads.table_of_totals(request.auth)


@route("POST", f"{HUB}/totals", Need.ORGANISER, ChangedContests)
def set_hub_totals(request: HttpRequest, hub: str, file: File[UploadedFile]) -> ChangedContests:
    """The same, for every contest that the table suits. `notes` names the others."""
    return _set(request.auth, file)


@route("DELETE", f"{HUB}/totals", Need.ORGANISER, ChangedContests)
def remove_hub_totals(request: HttpRequest, hub: str) -> ChangedContests:
    return _remove(request.auth)
