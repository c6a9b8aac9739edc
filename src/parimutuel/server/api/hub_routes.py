"""The API's routes for a whole hub. Their names and docstrings are published, too."""

from django.http import HttpRequest, StreamingHttpResponse
from ninja import File, Form, Status, UploadedFile

from parimutuel.server.api.routes import Fields
from parimutuel.server.api.routing import route
from parimutuel.server.api.shapes import EntrantOut, HubOut, HubRoundOut, Name, ObservedOut
from parimutuel.server.contests import contest_setup
from parimutuel.server.contests.truth import observation_uploads
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.hubs import shared_rounds
from parimutuel.server.models import Hub
from parimutuel.server.people import membership
from parimutuel.server.people.access import Need
from parimutuel.server.transfer.exporting import hub_archive

HUB = "/hubs/{hub}"


def _describe_hub(hub: Hub) -> Fields:
    contests = list(hub.contests.order_by("pk"))
    return {
        "name": hub.name,
        "title": hub.title,
        "zone": contests[0].zone_name,
        "public": contests[0].is_public,
        "file_formats": hub.file_formats(),
        "contests": [contest_setup.describe(contest) for contest in contests],
    }


@route("GET", "/hubs", Need.ANYONE, list[HubOut])
def list_hubs(request: HttpRequest) -> list[Fields]:
    return [_describe_hub(hub) for hub in request.auth.caller.hubs()]


@route("GET", HUB, Need.ANYONE, HubOut)
def get_hub(request: HttpRequest, hub: str) -> Fields:
    return _describe_hub(request.auth.hub)


@route("GET", f"{HUB}/rounds", Need.ANYONE, list[HubRoundOut])
def list_hub_rounds(request: HttpRequest, hub: str) -> list[Fields]:
    """In the order of their deadlines. To close, move or cancel one, do so in any contest."""
    return [
        {
            "name": round.name,
            "opens": round.opens,
            "closes": round.closes,
            "state": round.state,
            "questions": round.n_questions,
            "contests": [part.contest.name for part in round.parts],
        }
        for round in shared_rounds.of_hub(request.auth.hub)
    ]


@route("GET", f"{HUB}/hub.zip", Need.ORGANISER, None)
def export_whole_hub(request: HttpRequest, hub: str) -> StreamingHttpResponse:
    """The whole hub as a hubverse folder, without predictions that are still sealed."""
    return hub_archive.as_zip(request.auth)


@route("POST", f"{HUB}/entrants", Need.ORGANISER, EntrantOut, 201)
def add_hub_entrant(request: HttpRequest, hub: str, body: Name) -> Status:
    """A new model, or an imported one that nobody holds. The token is shown this once."""
    entrant, token = membership.enrol(request.auth, body.name)
    return Status(201, {"name": entrant.name, "token": token})


@route("POST", f"{HUB}/truth", Need.ORGANISER, ObservedOut)
def set_hub_observations(
    request: HttpRequest, hub: str, file: File[UploadedFile], status: Form[str] = "final"
) -> observation_uploads.Recorded:
    """`file` is the hub's time series or oracle output. If it is refused, no contest changes."""
    return observation_uploads.record_for_hub(request.auth, Upload.of(file), status)
