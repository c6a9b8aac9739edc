"""The files that pages and the API hand out. Each is as the caller's scope allows."""

import io
import re
from uuid import UUID

import numpy as np
import pyarrow as pa
from django.http import FileResponse

from parimutuel.core.arrays import Floats
from parimutuel.server.contests import attachments, ceilings, damage, id_names, totals
from parimutuel.server.contests.answer_files import id_columns, shaped_as_submission
from parimutuel.server.contests.truth import truths
from parimutuel.server.dashboard.breakdown import Choice
from parimutuel.server.dashboard.scores_file import scores_csv
from parimutuel.server.models import Contest, read_arrays, read_bytes
from parimutuel.server.naming import file_name
from parimutuel.server.people.access import Scope, by_number, missing
from parimutuel.server.refusal import Refusal
from parimutuel.server.scoring import standings
from parimutuel.tables.write import Column, csv_bytes, marked_as_utf8

_MARKET = "(market)"  # Its name in a table of entrants.
_CSV = "text/csv; charset=utf-8"
_NOT_IN_A_FILE_NAME = re.compile(r"[^\w .+-]+")


def questions(scope: Scope) -> FileResponse:
    ids = _visible_questions(scope)
    return _round_file(scope, "questions", csv_bytes(id_columns(ids)))


def template(scope: Scope, *, for_spreadsheet: bool = False) -> FileResponse:
    ids = _visible_questions(scope)
    empty = np.full((len(ids), len(scope.contest.target.columns)), np.nan)
    data = shaped_as_submission(scope.round, ids, empty)
    return _round_file(scope, "template", marked_as_utf8(data) if for_spreadsheet else data)


def _visible_questions(scope: Scope) -> pa.Table:
    if not scope.may_read_questions(scope.round):
        raise Refusal(409, "The questions are shown when the round opens.")
    return scope.round.read_questions()


def market(scope: Scope) -> FileResponse:
    _require_published(scope)
    return _round_file(scope, "market", read_bytes(scope.round.market_file_id))


def median(scope: Scope) -> FileResponse:
    return _baseline(scope, "median")


def mean(scope: Scope) -> FileResponse:
    return _baseline(scope, "mean")


def _baseline(scope: Scope, name: str) -> FileResponse:
    _require_published(scope)
    round = scope.round
    values = read_arrays(round.combined_id)[name]
    return _round_file(scope, name, shaped_as_submission(round, round.read_questions(), values))


def _require_published(scope: Scope) -> None:
    state = scope.round.state
    if state in {"scheduled", "open"}:
        raise Refusal(409, "The market's prediction is made when the round closes.")
    if state == "closing":
        raise Refusal(202, "The market's prediction is being made.", retry_after=1)


def truth(scope: Scope, version: object = None) -> FileResponse:
    contest = scope.contest
    round = scope.round
    if not scope.may_read_truth(round):
        raise Refusal(409, "The truth is shown only after the round has closed.")
    versions = list(round.truths.values_list("arrays", flat=True))
    if not versions:
        raise Refusal(404, "The round has no truth yet.")
    by_version = {str(number): arrays for number, arrays in enumerate(versions, 1)}
    arrays = versions[-1] if version is None else by_version.get(str(version))
    if arrays is None:
        raise missing("version")
    known = truths.Known.stored_in(arrays)

    # An id or a label that is called `status` or `usage` keeps that name for itself.
    added = dict(zip(contest.target.truth_columns, truth_cells(contest, known.given), strict=True))
    for name, cells in about_truth(contest, known).items():
        added.setdefault(name, cells)
    columns = id_columns(round.read_questions())
    for name, cells in added.items():
        if name not in contest.id_columns:
            columns.append(Column(name, cells))
    name = "truth" if version is None else f"truth-{version}"
    return _round_file(scope, name, csv_bytes(columns))


def truth_cells(contest: Contest, y: Floats) -> np.ndarray:
    """A row of cells for each of the kind's columns of truth."""
    return contest.target.truth_cells(y).reshape(len(y), -1).T


def about_truth(contest: Contest, known: truths.Known) -> dict[str, np.ndarray]:
    """The column `status`, and on a fixed test set `usage`."""
    words = np.array(truths.STATUSES, object)
    words[truths.UNKNOWN] = ""
    columns = {"status": words[known.shown_status]}
    if contest.is_fixed:
        columns["usage"] = np.where(known.is_public, "public", "private").astype(object)
    return columns


def submission(scope: Scope, receipt: UUID) -> FileResponse:
    """The predictions as read. The file itself may hold more than was meant for others."""
    found = scope.round.submissions.filter(receipt=receipt).first()
    if not found or not scope.may_read(found):
        raise missing("submission")
    rows, values = damage.read_answers(found.answers_id)
    ids = scope.round.read_questions().take(rows)
    name = found.entrant.name if found.is_counted else f"{found.entrant.name}-{receipt}"
    return _round_file(scope, name, shaped_as_submission(scope.round, ids, values))


def table_of_ceilings(scope: Scope) -> FileResponse:
    data = ceilings.as_csv(scope.contest)
    if data is None:
        raise Refusal(404, "The contest has no ceilings.")
    return csv_file([scope.contest.name, "ceilings"], data)


def table_of_names(scope: Scope) -> FileResponse:
    data = id_names.as_csv(scope.contests)
    if data is None:
        raise Refusal(404, f"The {scope.place.noun} has no table of names.")
    return csv_file([scope.place.name, "names"], data)


def table_of_totals(scope: Scope) -> FileResponse:
    stored = [contest.totals_id for contest in scope.contests if contest.totals_id]
    if not stored:
        raise Refusal(404, f"The {scope.place.noun} has no totals.")
    return csv_file([scope.place.name, "totals"], totals.as_csv(stored[0]))


def table_of_standings(scope: Scope) -> FileResponse:
    return csv_file([scope.contest.name, "standings"], standings_csv(scope.contest))


def table_of_scores(scope: Scope, by: list[str], choice: Choice) -> FileResponse:
    return csv_file([scope.contest.name, "scores"], scores_csv(scope.contest, by, choice))


def standings_csv(contest: Contest) -> bytes:
    data = standings.read(contest)
    rows = [{**row, "disqualified": False} for row in data["entrants"]]
    rows += [{"name": name, "disqualified": True} for name in data["disqualified"]]
    if "rounds" in data:
        rows.append({**data["market"], "name": _MARKET, "benchmark": False, "disqualified": False})
    names = ["rank", "name", "skill", "skill_error", "score", "coverage", "credit"]
    names += ["benchmark", "disqualified", "median_score", "designated", "market_score"]
    names += ["compared_score"]
    return csv_bytes([Column(name, pa.array([row.get(name) for row in rows])) for name in names])


def attachment(scope: Scope, number: int) -> FileResponse:
    found = by_number(attachments.current(scope.contest), number, "file")
    # Never a type that a browser would show, since the file may be a page with scripts.
    return _file(found.name, read_bytes(found.file_id), "application/octet-stream")


def _round_file(scope: Scope, what: str, data: bytes) -> FileResponse:
    return csv_file([scope.contest.name, scope.round.name, what], data)


def csv_file(words: list[str], data: bytes) -> FileResponse:
    """It is named by the words, which may be anyone's text."""
    name = _NOT_IN_A_FILE_NAME.sub("_", "-".join(filter(None, words)))
    return _file(file_name(f"{name}.csv"), data, _CSV)


def _file(name: str, data: bytes, content_type: str) -> FileResponse:
    return FileResponse(
        io.BytesIO(data), as_attachment=True, filename=name, content_type=content_type
    )
