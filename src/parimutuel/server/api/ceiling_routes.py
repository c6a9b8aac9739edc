"""The API's routes for ceilings. Their names and docstrings are published, too."""

from django.http import FileResponse, HttpRequest
from ninja import File, Form, UploadedFile

from parimutuel.server.api.hub_routes import HUB
from parimutuel.server.api.routes import CONTEST
from parimutuel.server.api.routing import route
from parimutuel.server.api.shapes import ChangedContests, NewCeilings, NewHubCeilings
from parimutuel.server.contests import ceilings
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.hubs import hub_ceilings
from parimutuel.server.people.access import Need
from parimutuel.server.transfer import downloads


@route("GET", f"{CONTEST}/ceilings.csv", Need.ANYONE, None)
def get_ceilings(request: HttpRequest, contest: str) -> FileResponse:
    return downloads.table_of_ceilings(request.auth)


@route("POST", f"{CONTEST}/ceilings", Need.ORGANISER, ChangedContests)
def set_ceilings(
    request: HttpRequest, contest: str, body: Form[NewCeilings], file: File[UploadedFile]
) -> ChangedContests:
    """`file` has a row for each series. A later upload that is above its ceiling is refused."""
    contests = [request.auth.contest]
    notes = ceilings.set_from(contests, request.auth.person, Upload.of(file), body.column)
    return ChangedContests.of(contests, notes)


@route("DELETE", f"{CONTEST}/ceilings", Need.ORGANISER, ChangedContests)
def remove_ceilings(request: HttpRequest, contest: str) -> ChangedContests:
    return ChangedContests.of(ceilings.remove([request.auth.contest], request.auth.person))


@route("POST", f"{HUB}/ceilings", Need.ORGANISER, ChangedContests)
def set_hub_ceilings(
    request: HttpRequest, hub: str, body: Form[NewHubCeilings], file: File[UploadedFile]
) -> ChangedContests:
    """The same, for every contest of the chosen targets whose predictions are amounts."""
    contests = hub_ceilings.contests_of(request.auth.hub, body.target)
    notes = ceilings.set_from(contests, request.auth.person, Upload.of(file), body.column)
    return ChangedContests.of(contests, notes)


@route("DELETE", f"{HUB}/ceilings", Need.ORGANISER, ChangedContests)
def remove_hub_ceilings(
    request: HttpRequest, hub: str, target: str | None = None
) -> ChangedContests:
    """Those of one target, or by default all."""
    contests = hub_ceilings.contests_of(request.auth.hub, [target] if target else [])
    return ChangedContests.of(ceilings.remove(contests, request.auth.person))
