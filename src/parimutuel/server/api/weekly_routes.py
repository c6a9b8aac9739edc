"""The API's routes for a team's file to a whole hub. Their names and docstrings are published."""

from django.http import HttpRequest
from ninja import File, Form, Status, UploadedFile

from parimutuel.server.api.hub_routes import HUB
from parimutuel.server.api.routes import Fields
from parimutuel.server.api.routing import route
from parimutuel.server.api.shapes import HubChecked, HubReceipt, WhichRound
from parimutuel.server.hubs import hub_submissions
from parimutuel.server.hubs.hub_submissions import Receipt
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.worker.arrivals import arrival


def _describe(scope: Scope, receipt: Receipt) -> Fields:
    upload = receipt.first
    is_shown = receipt.is_shown_to(scope)
    answered = {part.round.contest.name: part.n_answered for part in receipt.parts}
    return {
        "receipt": str(upload.receipt),
        "entrant": upload.entrant.name,
        "round": upload.round.name,
        "arrived": upload.arrived,
        "sha256": upload.file_id if is_shown else None,
        "answered": receipt.n_answered if is_shown else None,
        "contests": answered if is_shown else None,
        "counts": bool(receipt.counting),
    }


@route("POST", f"{HUB}/submissions", Need.ENTRANT, HubReceipt, 201)
def submit_to_hub(
    request: HttpRequest, hub: str, body: Form[WhichRound], file: File[UploadedFile]
) -> Status:
    """`file` is a hubverse file. It is taken or refused whole, and replaces any earlier one."""
    receipt, notes = hub_submissions.submit(request.auth, file, body.round, arrival(request))
    return Status(201, _describe(request.auth, receipt) | {"notes": notes})


@route("POST", f"{HUB}/check", Need.ENTRANT, HubChecked)
def check_for_hub(
    request: HttpRequest, hub: str, body: Form[WhichRound], file: File[UploadedFile]
) -> Fields:
    """Answers as a submission would, but stores nothing and spends no quota."""
    weekly = hub_submissions.check(request.auth, file, body.round, arrival(request))
    return {
        "round": weekly.round_name,
        "answered": weekly.n_answered,
        "contests": {round.contest.name: len(own.rows) for round, own in weekly.answers.items()},
        "notes": weekly.notes,
    }


@route("GET", f"{HUB}/submissions", Need.ENTRANT, list[HubReceipt])
def list_hub_submissions(request: HttpRequest, hub: str) -> list[Fields]:
    """The caller's own, oldest first, with any that it sent to a single contest."""
    scope = request.auth
    return [_describe(scope, receipt) for receipt in hub_submissions.own_receipts(scope)]
