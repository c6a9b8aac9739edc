"""The API's routes. Their names and docstrings are published in the OpenAPI schema."""

from uuid import UUID

from django.http import FileResponse, HttpRequest, StreamingHttpResponse
from ninja import File, Form, Query, Status, UploadedFile

from parimutuel.server.api.routing import api, route
from parimutuel.server.api.shapes import (
    Checked,
    Choice,
    ContestOut,
    Deadline,
    EntrantOut,
    Name,
    NewContest,
    NewQuestions,
    NewRound,
    ObservedOut,
    Receipt,
    RoundOut,
    ScoresQuery,
    StandingsOut,
    TruthOut,
)
from parimutuel.server.contests import (
    contest_setup,
    new_questions,
    opening,
    round_changes,
    rounds,
    submissions,
)
from parimutuel.server.contests.schedule import Repeats
from parimutuel.server.contests.truth import observation_uploads, truth_uploads
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.dashboard import breakdown
from parimutuel.server.models import Round, Submission
from parimutuel.server.people import membership
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.scoring import standings
from parimutuel.server.scoring.public_scores import own_public_scores
from parimutuel.server.transfer import downloads
from parimutuel.server.transfer.exporting import export, hub_export
from parimutuel.server.worker.arrivals import arrival

__all__ = ["api"]  # Importing it from here gives it with its routes.

CONTEST = "/contests/{contest}"
ROUND = CONTEST + "/rounds/{round}"

Fields = dict[str, object]  # Of an answer, which its route's schema then checks.


def _describe_round(round: Round) -> Fields:
    return {
        "name": round.name,
        "opens": round.opens,
        "closes": round.closes,
        "state": round.state,
        "questions": round.n_questions,
    }


def _receipts(scope: Scope, uploads: list[Submission]) -> list[Fields]:
    """`uploads` are to the scope's round."""
    entrants = {upload.entrant for upload in uploads}
    counting = submissions.counting(scope.round.submissions.filter(entrant__in=entrants))
    public_scores: dict[int, float | None] = {}
    for entrant in filter(scope.caller.owns, entrants):
        public_scores |= own_public_scores(entrant)
    receipts: list[Fields] = []
    for upload in uploads:
        is_shown = scope.may_read(upload)
        receipts.append(
            {
                "receipt": str(upload.receipt),
                "entrant": upload.entrant.name,
                "disqualified": upload.entrant.is_disqualified,
                "arrived": upload.arrived,
                "sha256": upload.file_id if is_shown else None,
                "answered": upload.n_answered if is_shown else None,
                "counts": upload.pk in counting,
                "chosen": upload.is_chosen,
                "public_score": public_scores.get(upload.pk),
            }
        )
    return receipts


@route("GET", "/contests", Need.ANYONE, list[ContestOut])
def list_contests(request: HttpRequest) -> list[contest_setup.Description]:
    return [contest_setup.describe(contest) for contest in request.auth.caller.contests()]


@route("POST", "/contests", Need.HOST, ContestOut, 201)
def make_contest(request: HttpRequest, body: NewContest) -> Status:
    settings = contest_setup.Settings(
        title=body.title,
        description=body.description,
        zone=body.zone,
        public=body.public,
        open_sign_up=body.open_sign_up,
        daily_quota=body.daily_quota,
        models_each=body.models_each,
        least_coverage=body.least_coverage,
        units=body.units,
        date_column=body.date_column,
        horizon_column=body.horizon_column,
    )
    made = contest_setup.create(
        request.auth.person,
        name=body.name,
        kind=body.kind,
        id=body.id,
        parts={
            "classes": body.classes,
            "levels": body.levels,
            "labels": body.labels,
            "thresholds": body.thresholds,
            "samples": None if body.samples is None else [body.samples],
        },
        settings=settings,
        score=body.score,
        fixed=body.fixed,
    )
    return Status(201, contest_setup.describe(made))


@route("GET", CONTEST, Need.ANYONE, ContestOut)
def get_contest(request: HttpRequest, contest: str) -> contest_setup.Description:
    return contest_setup.describe(request.auth.contest)


@route("GET", f"{CONTEST}/standings", Need.ANYONE, StandingsOut)
def get_standings(request: HttpRequest, contest: str) -> standings.StandingsData:
    """A score is the mean loss on the questions answered. `current` is false while scoring."""
    return standings.read(request.auth.contest)


@route("GET", f"{CONTEST}/scores.csv", Need.ANYONE, None)
def get_scores(request: HttpRequest, contest: str, query: Query[ScoresQuery]) -> FileResponse:
    """A row for each entrant and group, on the questions that the market answered too."""
    return downloads.table_of_scores(request.auth, query.by, breakdown.Choice.of(request.GET))


@route("GET", f"{CONTEST}/export.zip", Need.ORGANISER, None)
def export_contest(request: HttpRequest, contest: str) -> StreamingHttpResponse:
    """The whole contest as plain tables, without predictions that are still sealed."""
    return export.plain_archive(request.auth)


@route("GET", f"{CONTEST}/hub.zip", Need.ORGANISER, None)
def export_hub(request: HttpRequest, contest: str) -> StreamingHttpResponse:
    """The same as a hubverse folder. A contest on labels has none."""
    return hub_export.as_zip(request.auth)


@route("POST", f"{CONTEST}/entrants", Need.ORGANISER, EntrantOut, 201)
def add_entrant(request: HttpRequest, contest: str, body: Name) -> Status:
    """The token is shown this once."""
    entrant, token = membership.enrol(request.auth, body.name)
    return Status(201, {"name": entrant.name, "token": token})


@route("POST", f"{CONTEST}/truth", Need.ORGANISER, ObservedOut)
def set_observations(
    request: HttpRequest, contest: str, file: File[UploadedFile], status: Form[str] = "final"
) -> observation_uploads.Recorded:
    """`file` is a time series. It reaches every round and horizon that asks for it."""
    return observation_uploads.record_for_contest(request.auth, Upload.of(file), status)


@route("GET", f"{CONTEST}/rounds", Need.ANYONE, list[RoundOut])
def list_rounds(request: HttpRequest, contest: str) -> list[Fields]:
    """In the order of their deadlines."""
    return [_describe_round(round) for round in request.auth.contest.rounds.all()]


@route("POST", f"{CONTEST}/rounds", Need.ORGANISER, RoundOut, 201)
def open_round(
    request: HttpRequest, contest: str, body: Form[NewRound], file: File[UploadedFile]
) -> Status:
    """`file` holds the questions' ids. Gives the first of the rounds."""
    scope = request.auth
    repeats = Repeats(body.opens, body.repeat, body.every_days, body.date_order)
    questions, file_notes = rounds.read_question_upload(scope.contest, Upload.of(file))
    plans = rounds.plan_rounds(scope.contest, body.name, body.closes, questions, repeats)
    first, notes = opening.open_rounds(scope, plans)
    return Status(201, _describe_round(first) | {"notes": file_notes + notes})


@route("POST", f"{ROUND}/questions", Need.ORGANISER, RoundOut)
def replace_questions(
    request: HttpRequest,
    contest: str,
    round: str,
    body: Form[NewQuestions],
    file: File[UploadedFile],
) -> Fields:
    """For a round that has no uploads. A question that stays keeps its truth."""
    scope = request.auth
    questions, file_notes = rounds.read_question_upload(scope.contest, Upload.of(file))
    _, notes = new_questions.replace(scope, questions, rest=body.rest, date_order=body.date_order)
    return _describe_round(scope.round) | {"notes": file_notes + notes}


@route("POST", f"{ROUND}/cancel", Need.ORGANISER, RoundOut)
def cancel_round(request: HttpRequest, contest: str, round: str, rest: bool = False) -> Fields:
    """Removes a round that has no uploads, and gives it as it was. `rest` adds its season's."""
    round_changes.cancel(request.auth, rest=rest)
    return _describe_round(request.auth.round)


@route("POST", f"{ROUND}/extend", Need.ORGANISER, RoundOut)
def extend_round(request: HttpRequest, contest: str, round: str, body: Deadline) -> Fields:
    """The deadline may be earlier while the round has no uploads."""
    round_changes.reschedule(request.auth, body.closes, body.opens, rest=body.rest)
    return _describe_round(request.auth.round)


@route("POST", f"{ROUND}/close", Need.ORGANISER, RoundOut)
def close_round(request: HttpRequest, contest: str, round: str) -> Fields:
    rounds.close(request.auth)
    return _describe_round(request.auth.round)


@route("POST", f"{ROUND}/truth", Need.ORGANISER, TruthOut)
def set_truth(
    request: HttpRequest,
    contest: str,
    round: str,
    file: File[UploadedFile],
    status: Form[str] = "final",
    public_share: Form[float | None] = None,
) -> Fields:
    """Sets the rows that the file lists, as provisional, final, void or confirmed."""
    changed, notes = truth_uploads.record(request.auth, Upload.of(file), status, public_share)
    return changed.truth.counts | {"changed": changed.text, "notes": notes}


@route("POST", f"{ROUND}/submissions", Need.ENTRANT, Receipt, 201)
def submit(request: HttpRequest, contest: str, round: str, file: File[UploadedFile]) -> Status:
    """The last valid upload before the deadline counts, unless another has been chosen."""
    scope = request.auth
    submission, answers = submissions.submit(scope.entrant, scope.round, file, arrival(request))
    (receipt,) = _receipts(scope, [submission])
    return Status(201, receipt | {"notes": answers.notes})


@route("POST", f"{ROUND}/choose", Need.ENTRANT, list[Receipt])
def choose(request: HttpRequest, contest: str, round: str, body: Choice) -> list[Fields]:
    """Sets the entrant's final upload to a fixed test set, and gives all its receipts."""
    scope = request.auth
    receipt = str(body.receipt) if body.receipt else None
    submissions.choose(scope.entrant, scope.round, receipt, arrival(request))
    return _receipts(scope, scope.receipts(scope.round))


@route("POST", f"{ROUND}/check", Need.ENTRANT, Checked)
def check(request: HttpRequest, contest: str, round: str, file: File[UploadedFile]) -> Fields:
    """Answers as a submission would, but stores nothing and spends no quota."""
    answers = submissions.check(request.auth.entrant, request.auth.round, file, arrival(request))
    return {"answered": len(answers.rows), "notes": answers.notes}


@route("GET", f"{ROUND}/submissions", Need.ANYONE, list[Receipt])
def list_submissions(request: HttpRequest, contest: str, round: str) -> list[Fields]:
    """An entrant's own; after the close, also every one that counted. Organisers see all."""
    scope = request.auth
    return _receipts(scope, scope.receipts(scope.round))


@route("GET", ROUND + "/submissions/{uuid:receipt}.csv", Need.ANYONE, None)
def get_submission(request: HttpRequest, contest: str, round: str, receipt: UUID) -> FileResponse:
    return downloads.submission(request.auth, receipt)


@route("GET", f"{ROUND}/questions.csv", Need.ANYONE, None)
def get_questions(request: HttpRequest, contest: str, round: str) -> FileResponse:
    return downloads.questions(request.auth)


@route("GET", f"{ROUND}/template.csv", Need.ANYONE, None)
def get_template(request: HttpRequest, contest: str, round: str) -> FileResponse:
    return downloads.template(request.auth)


@route("GET", f"{ROUND}/market.csv", Need.ANYONE, None)
def get_market(request: HttpRequest, contest: str, round: str) -> FileResponse:
    """Shaped as a submission. The status is 409 while open, and 202 while it is being made."""
    return downloads.market(request.auth)


@route("GET", f"{ROUND}/median.csv", Need.ANYONE, None)
def get_median(request: HttpRequest, contest: str, round: str) -> FileResponse:
    """The entrants' median, which skill is measured against. It comes with the market's."""
    return downloads.median(request.auth)


@route("GET", f"{ROUND}/mean.csv", Need.ANYONE, None)
def get_mean(request: HttpRequest, contest: str, round: str) -> FileResponse:
    """The entrants' plain mean. It comes with the market's prediction."""
    return downloads.mean(request.auth)


@route("GET", f"{ROUND}/truth.csv", Need.ANYONE, None)
def get_truth(
    request: HttpRequest, contest: str, round: str, version: int | None = None
) -> FileResponse:
    """Versions count from 1. By default it is the latest."""
    return downloads.truth(request.auth, version)
