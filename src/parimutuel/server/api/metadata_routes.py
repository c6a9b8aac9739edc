"""The API's routes for what a hub knows of a model. Their names and docstrings are published."""

from django.http import HttpRequest
from ninja import File, UploadedFile

from parimutuel.server.api.hub_routes import HUB
from parimutuel.server.api.routes import Fields
from parimutuel.server.api.routing import route
from parimutuel.server.api.shapes import Designation, ModelOut
from parimutuel.server.hubs import designation, model_metadata
from parimutuel.server.models import Entrant
from parimutuel.server.naming import check_text
from parimutuel.server.people.access import Need
from parimutuel.server.refusal import Refusal


def _describe(entrant: Entrant, notes: list[str]) -> Fields:
    entrant.refresh_from_db()
    return {
        "name": entrant.name,
        "designated": entrant.is_designated,
        "benchmark": entrant.is_benchmark,
        "notes": notes,
    }


@route("POST", f"{HUB}/metadata", Need.ENTRANT, ModelOut)
def upload_metadata(
    request: HttpRequest,
    hub: str,
    file: File[UploadedFile],
    licence: File[UploadedFile | None] = None,
) -> Fields:
    """`file` is the model's YAML file, as in `model-metadata`. `licence` is its licence's text."""
    notes = model_metadata.upload(request.auth, file, licence)
    return _describe(request.auth.entrant, notes)


@route("POST", f"{HUB}/designate", Need.ORGANISER, ModelOut)
def designate(request: HttpRequest, hub: str, body: Designation) -> Fields:
    """Say whether the market may use a model, whatever its metadata says."""
    scope = request.auth
    entrant = scope.contest.entrants.filter(name=check_text(body.name, "name")).first()
    if not entrant:
        raise Refusal(422, f"The hub has no model named {body.name!r}.", "name")
    designation.decide(scope, entrant, body.designated)
    return _describe(entrant, [])
