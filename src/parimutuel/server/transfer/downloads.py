"""The files that pages and the API hand out. Each is as the caller's scope allows."""

import io
from typing import Any

import numpy as np
import pyarrow as pa
from django.http import FileResponse

from parimutuel.core.arrays import Floats
from parimutuel.server.contests import contest_setup, truths
from parimutuel.server.contests.answer_files import id_columns, shaped_as_submission
from parimutuel.server.models import Contest, read_answers, read_bytes
from parimutuel.server.people.access import Scope, by_number, missing
from parimutuel.server.refusal import Refusal
from parimutuel.server.scoring import standings
from parimutuel.tables.write import Column, csv_bytes


def questions(scope: Scope) -> Any:
    return _table(scope, "questions", csv_bytes(id_columns(_questions(scope))))


def template(scope: Scope) -> Any:
    empty = np.full((scope.round.n_questions, len(scope.contest.kind.columns)), np.nan)
    return _table(scope, "template", shaped_as_submission(scope.round, _questions(scope), empty))


def _questions(scope: Scope) -> Any:
    if not scope.may_read_questions(scope.round):
        raise Refusal(409, "The questions are shown when the round opens.")
    return scope.round.read_questions()


def market(scope: Scope) -> Any:
    if (state := scope.round.state) in {"scheduled", "open"}:
        raise Refusal(409, "The market's prediction is made when the round closes.")
    if state == "closing":
        raise Refusal(202, "The market's prediction is being made.", retry_after=1)
    return _table(scope, "market", read_bytes(scope.round.market_file_id))


def truth(scope: Scope) -> Any:
    round = scope.round
    if not scope.may_read_truth(round):
        raise Refusal(409, "The truth is shown only after the round has closed.")
    if not (last := round.truths.last()):
        raise Refusal(404, "The round has no truth yet.")
    known, kind = truths.read_known(last), scope.contest.kind
    columns = dict(zip(kind.truth_columns, truth_cells(scope.contest, known.y), strict=True))
    for name, cells in about_truth(scope.contest, known).items():
        columns.setdefault(name, cells)
    ids = id_columns(round.read_questions())
    more = [Column(*it) for it in columns.items() if it[0] not in scope.contest.id_columns]
    return _table(scope, "truth", csv_bytes([*ids, *more]))


def truth_cells(contest: Contest, y: Floats) -> Any:
    """Those of each of the kind's columns of truth."""
    return contest.kind.truth_cells(y).reshape(len(y), -1).T


def about_truth(contest: Contest, known: truths.Known) -> dict[str, Any]:
    columns = {"status": np.array(["", *truths.STATUSES[1:]], object)[known.status]}
    if contest.is_fixed:
        columns["usage"] = np.where(known.is_public, "public", "private").astype(object)
    return columns


def submission(scope: Scope, receipt: Any) -> Any:
    """The predictions as read. The file itself may hold more than was meant for others."""
    found = scope.round.submissions.filter(receipt=receipt).first()
    if not found or not scope.may_read(found):
        raise missing("submission")
    rows, values = read_answers(found.answers_id)
    ids = scope.round.read_questions().take(rows)
    return _table(scope, str(receipt), shaped_as_submission(scope.round, ids, values))


def table_of_standings(scope: Scope) -> Any:
    return _file(f"{scope.contest.name}-standings.csv", standings_csv(scope.contest), "text/csv")


def standings_csv(contest: Contest) -> bytes:
    rows = standings.read(contest)["entrants"]
    names = ["rank", "name", "skill", "skill_error", "score", "coverage", "credit", "benchmark"]
    return csv_bytes([Column(name, pa.array([row[name] for row in rows])) for name in names])


def attachment(scope: Scope, number: int) -> Any:
    found = by_number(contest_setup.attachments(scope.contest), number, "file")
    # Never a type that a browser would show, since the file may be a page with scripts.
    return _file(found.name, read_bytes(found.file_id), "application/octet-stream")


def _table(scope: Scope, what: str, data: bytes) -> Any:
    return _file(f"{scope.contest.name}-{scope.round.name}-{what}.csv", data, "text/csv")


def _file(name: str, data: bytes, kind: str) -> Any:
    charset = "; charset=utf-8" * kind.startswith("text/")
    return FileResponse(
        io.BytesIO(data), as_attachment=True, filename=name, content_type=kind + charset
    )
