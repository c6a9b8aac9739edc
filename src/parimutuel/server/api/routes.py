"""The API. It takes tokens only, never cookies, so no other site can make a browser call it."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja import File, Form, NinjaAPI, Status, Swagger, UploadedFile
from ninja.errors import HttpError, ValidationError
from ninja.security import HttpBearer

from parimutuel import __version__
from parimutuel.core.errors import MOST_FAULTS
from parimutuel.server.api.shapes import (
    Checked,
    ContestOut,
    Deadline,
    EntrantOut,
    Errors,
    Name,
    NewContest,
    NewRound,
    Receipt,
    RoundOut,
    StandingsOut,
    TruthOut,
)
from parimutuel.server.contests import contest_setup, rounds, submissions, truth_uploads
from parimutuel.server.contests.schedule import Repeats
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import Round, Submission, Token
from parimutuel.server.people import credentials, membership
from parimutuel.server.people.access import Caller, Need, Scope, admit
from parimutuel.server.refusal import Fault, Refusal
from parimutuel.server.scoring import standings
from parimutuel.server.transfer import downloads, export, hub_export
from parimutuel.server.worker.arrivals import arrival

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
        if not (found := credentials.find(Token, token.strip())):
            raise Refusal(401, "That token is wrong, or has been revoked.")
        return Caller(found.person, found.entrant)


def route(method: str, path: str, need: Need, response: Any, status: int = 200) -> Any:
    """With no schema for its response, a route gives a file."""
    refusals = frozenset({400, 401, 403, 404, 409, 413, 422, 429, 503})
    media = "application/zip" if path.endswith(".zip") else "text/csv"
    is_file = {"responses": {200: {"content": {media: {"schema": {"type": "string"}}}}}}
    return api.api_operation(
        [method],
        path,
        auth=Bearer(need),
        response={status: response, refusals: Errors},
        openapi_extra=None if response else is_file,
    )


@api.exception_handler(Refusal)
def _refused(request: HttpRequest, refusal: Refusal) -> Any:
    errors = [fault._asdict() | {"field": refusal.field} for fault in refusal.faults]
    response = api.create_response(request, {"errors": errors}, status=refusal.status)
    if refusal.retry_after:
        response["Retry-After"] = str(refusal.retry_after)
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> Any:
    errors = []
    for fault in error.errors[:MOST_FAULTS]:
        field = next((str(it) for it in fault["loc"][1:] if it != "body"), "body")
        errors.append(Fault(f"{field}: {fault['msg']}")._asdict() | {"field": field})
    return api.create_response(request, {"errors": errors}, status=422)


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: HttpError) -> Any:
    return _refused(request, Refusal(error.status_code, str(error)))


def _round(round: Round) -> dict[str, Any]:
    about = {name: getattr(round, name) for name in ("name", "opens", "closes", "state")}
    return about | {"questions": round.n_questions}


def _receipt(scope: Scope, submission: Submission) -> dict[str, Any]:
    is_shown = scope.may_read(submission)
    return {
        "receipt": str(submission.receipt),
        "entrant": submission.entrant.name,
        "arrived": submission.arrived,
        "sha256": submission.file_id if is_shown else None,
        "answered": submission.n_answered if is_shown else None,
    }


CONTEST = "/contests/{contest}"
ROUND = CONTEST + "/rounds/{round}"


@route("GET", "/contests", Need.ANYONE, list[ContestOut])
def list_contests(request: HttpRequest) -> Any:
    return list(map(contest_setup.describe, request.auth.caller.contests()))


@route("POST", "/contests", Need.HOST, ContestOut, 201)
def make_contest(request: HttpRequest, body: NewContest) -> Any:
    settings = contest_setup.Settings(
        title=body.title,
        description=body.description,
        zone=body.zone,
        public=body.public,
        open_sign_up=body.open_sign_up,
        daily_quota=body.daily_quota,
        models_each=body.models_each,
    )
    made = contest_setup.create(
        request.auth.person,
        name=body.name,
        kind=body.kind,
        id=body.id,
        parts={"classes": body.classes, "levels": body.levels, "labels": body.labels},
        settings=settings,
        score=body.score,
        fixed=body.fixed,
    )
    return Status(201, contest_setup.describe(made))


@route("GET", CONTEST, Need.ANYONE, ContestOut)
def get_contest(request: HttpRequest, contest: str) -> Any:
    return contest_setup.describe(request.auth.contest)


@route("GET", f"{CONTEST}/standings", Need.ANYONE, StandingsOut)
def get_standings(request: HttpRequest, contest: str) -> Any:
    """A score is the mean loss on the questions answered. `current` is false while scoring."""
    return standings.read(request.auth.contest)


@route("GET", f"{CONTEST}/export.zip", Need.ORGANISER, None)
def export_contest(request: HttpRequest, contest: str) -> Any:
    """The whole contest as plain tables, without predictions that are still sealed."""
    return export.plain_archive(request.auth)


@route("GET", f"{CONTEST}/hub.zip", Need.ORGANISER, None)
def export_hub(request: HttpRequest, contest: str) -> Any:
    """The same as a hubverse folder. A contest on labels has none."""
    return hub_export.hub_archive(request.auth)


@route("POST", f"{CONTEST}/entrants", Need.ORGANISER, EntrantOut, 201)
def add_entrant(request: HttpRequest, contest: str, body: Name) -> Any:
    """The token is shown this once."""
    entrant, token = membership.enrol(request.auth, body.name)
    return Status(201, {"name": entrant.name, "token": token})


@route("GET", f"{CONTEST}/rounds", Need.ANYONE, list[RoundOut])
def list_rounds(request: HttpRequest, contest: str) -> Any:
    """In the order of their deadlines."""
    return list(map(_round, request.auth.contest.rounds.brief()))


@route("POST", f"{CONTEST}/rounds", Need.ORGANISER, RoundOut, 201)
def open_round(
    request: HttpRequest, contest: str, body: Form[NewRound], file: File[UploadedFile]
) -> Any:
    """`file` holds the questions' ids. Gives the first of the rounds."""
    repeats = Repeats(body.opens, body.repeat, body.every_days)
    made = rounds.open_rounds(request.auth, body.name, body.closes, Upload.of(file), repeats)
    return Status(201, _round(made[0]) | {"notes": made[1]})


@route("POST", f"{ROUND}/cancel", Need.ORGANISER, RoundOut)
def cancel_round(request: HttpRequest, contest: str, round: str) -> Any:
    """Removes a round that has not opened, and gives it as it was."""
    rounds.cancel(request.auth)
    return _round(request.auth.round)


@route("POST", f"{ROUND}/extend", Need.ORGANISER, RoundOut)
def extend_round(request: HttpRequest, contest: str, round: str, body: Deadline) -> Any:
    rounds.extend(request.auth, body.closes)
    return _round(request.auth.round)


@route("POST", f"{ROUND}/close", Need.ORGANISER, RoundOut)
def close_round(request: HttpRequest, contest: str, round: str) -> Any:
    rounds.close(request.auth)
    return _round(request.auth.round)


@route("POST", f"{ROUND}/truth", Need.ORGANISER, TruthOut)
def set_truth(
    request: HttpRequest,
    contest: str,
    round: str,
    file: File[UploadedFile],
    status: Form[str] = "final",
) -> Any:
    """Sets the rows that the file lists, as provisional, final or void."""
    truth, notes = truth_uploads.record(request.auth, Upload.of(file), status)
    return truth.counts | {"notes": notes}


@route("POST", f"{ROUND}/submissions", Need.ENTRANT, Receipt, 201)
def submit(request: HttpRequest, contest: str, round: str, file: File[UploadedFile]) -> Any:
    """The last valid upload before the deadline counts."""
    scope = request.auth
    submission, answers = submissions.submit(scope.entrant, scope.round, file, arrival(request))
    return Status(201, _receipt(scope, submission) | {"notes": answers.notes})


@route("POST", f"{ROUND}/check", Need.ENTRANT, Checked)
def check(request: HttpRequest, contest: str, round: str, file: File[UploadedFile]) -> Any:
    """Answers as a submission would, but stores nothing and spends no quota."""
    answers = submissions.check(request.auth.entrant, request.auth.round, file, arrival(request))
    return {"answered": len(answers.rows), "notes": answers.notes}


@route("GET", f"{ROUND}/submissions", Need.ANYONE, list[Receipt])
def list_submissions(request: HttpRequest, contest: str, round: str) -> Any:
    """An entrant's own; after the close, also every one that counted. Organisers see all."""
    return [_receipt(request.auth, it) for it in request.auth.receipts(request.auth.round)]


@route("GET", ROUND + "/submissions/{uuid:receipt}.csv", Need.ANYONE, None)
def get_submission(request: HttpRequest, contest: str, round: str, receipt: UUID) -> Any:
    return downloads.submission(request.auth, receipt)


@route("GET", f"{ROUND}/questions.csv", Need.ANYONE, None)
def get_questions(request: HttpRequest, contest: str, round: str) -> Any:
    return downloads.questions(request.auth)


@route("GET", f"{ROUND}/template.csv", Need.ANYONE, None)
def get_template(request: HttpRequest, contest: str, round: str) -> Any:
    return downloads.template(request.auth)


@route("GET", f"{ROUND}/market.csv", Need.ANYONE, None)
def get_market(request: HttpRequest, contest: str, round: str) -> Any:
    """Shaped as a submission. The status is 409 while open, and 202 while it is being made."""
    return downloads.market(request.auth)


@route("GET", f"{ROUND}/truth.csv", Need.ANYONE, None)
def get_truth(request: HttpRequest, contest: str, round: str) -> Any:
    return downloads.truth(request.auth)
