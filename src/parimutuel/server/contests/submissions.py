"""Checking an entrant's file, and storing it for a receipt."""

from datetime import datetime, time, timedelta
from typing import Any, NamedTuple

from django.db import transaction

from parimutuel.core.arrays import Floats, Integers, any_answered
from parimutuel.core.checks import plural
from parimutuel.inputs.hub.long_answers import is_long, read_long
from parimutuel.inputs.questions import locate_questions
from parimutuel.server import limits
from parimutuel.server.contests import rounds
from parimutuel.server.contests.uploads import Upload, notes_on, opened_upload, read_past_faults
from parimutuel.server.models import Blob, Entrant, Round, Submission
from parimutuel.server.refusal import Refusal
from parimutuel.tables.table import Table

# Room for a cell of a workbook, unpacked; and for any file of a small round.
_BYTES_A_CELL, _LEAST_BYTES = 300, 10 * 10**6


class Answers(NamedTuple):
    """`rows` holds the positions of the questions that are answered."""

    rows: Integers
    values: Floats
    notes: list[str]


def check(entrant: Entrant, round: Round, file: Any, arrived: datetime) -> Answers:
    """As `submit` would, but storing nothing and spending no quota."""
    _require_open(entrant, round, arrived)
    limits.spend(limits.UPLOADS, "uploads", entrant.pk)
    return _read(round, Upload.of(file))


def submit(
    entrant: Entrant, round: Round, file: Any, arrived: datetime
) -> tuple[Submission, Answers]:
    """When this returns, the submission is on disk."""
    _require_open(entrant, round, arrived)
    _require_quota(entrant, round, arrived)
    limits.spend(limits.UPLOADS, "uploads", entrant.pk)
    upload = Upload.of(file)
    answers = _read(round, upload)
    blobs = Blob.of(upload.data), Blob.of_arrays(rows=answers.rows, values=answers.values)
    with transaction.atomic():
        round.contest.lock()
        rounds.refresh(round)
        _require_open(entrant, round, arrived)
        _require_quota(entrant, round, arrived)
        submission = round.submissions.create(
            entrant=entrant,
            arrived=arrived,
            file_name=upload.name,
            file=blobs[0].store(),
            answers=blobs[1].store(),
            n_answered=len(answers.rows),
        )
        if round.contest.is_fixed:
            round.contest.outdate_standings()
    return submission, answers


def quota_left(entrant: Entrant, round: Round, moment: datetime) -> int:
    """On a fixed test set one person's models share a quota, or more models would buy more."""
    contest, today = round.contest, round.submissions.filter(arrived__gte=_midnight(round, moment))
    is_shared = contest.is_fixed and entrant.owner_id
    own = (
        today.filter(entrant__owner=entrant.owner_id)
        if is_shared
        else today.filter(entrant=entrant)
    )
    return max(0, int(contest.daily_quota - own.count()))


def _read(round: Round, upload: Upload) -> Answers:
    """The result depends on the file and the round alone."""
    contest, questions, terms = round.contest, round.read_questions(), round.contest.hub_terms
    columns = contest.id_columns + contest.kind.columns
    most_bytes = limits.EXPANDED_BYTES  # A hub's file also holds other targets, and samples.
    if not contest.hub:
        n_cells = len(questions) * len(columns)
        most_bytes = min(max(_LEAST_BYTES, _BYTES_A_CELL * n_cells), most_bytes)

    def read(table: Table) -> tuple[Integers, Floats]:
        ids = [table.find(name) for name in contest.id_columns]
        rows, values = locate_questions(table, questions), contest.kind.read_predictions(table, ids)
        if terms:
            low, high, _ = terms.values
            reason = f"has a prediction outside {low:g} to {high:g}"
            table.refuse(((values < low) | (values > high)).any(axis=1), ids[0], reason)
        return rows, values

    with opened_upload(upload, contest.id_columns, most_bytes) as table:
        if terms and is_long(table, columns):
            rows, values = read_long(table, questions, round.name, terms, limits.LARGEST_NUMBER)
        else:
            rows, values = read_past_faults(table, read)
        notes = notes_on(table)
    given = any_answered(values)
    if not given.any():
        raise Refusal(422, "The file holds no prediction: every row is empty.", "file")
    if n_left := len(questions) - int(given.sum()):
        notes.append(f"It abstains on {n_left:,} of {plural(len(questions), 'question')}.")
    return Answers(rows[given], values[given], notes)


def _require_open(entrant: Entrant, round: Round, arrived: datetime) -> None:
    if arrived < round.opens:
        raise Refusal(409, f"The round {round.name!r} has not opened yet.")
    if not round.is_open_at(arrived):
        raise Refusal(409, f"The round {round.name!r} has closed.")
    if entrant.is_disqualified:
        raise Refusal(403, "This entrant has been disqualified. Ask the organisers why.")


def _require_quota(entrant: Entrant, round: Round, arrived: datetime) -> None:
    if not quota_left(entrant, round, arrived):
        contest, tomorrow = round.contest, _midnight(round, arrived) + timedelta(days=1)
        text = (
            f"Today's quota of {plural(contest.daily_quota, 'upload')} is spent. It starts again "
            f"at midnight, {contest.zone_name} time. Checking a file spends none."
        )
        raise Refusal(429, text, retry_after=int(tomorrow.timestamp() - arrived.timestamp()) + 1)


def _midnight(round: Round, moment: datetime) -> datetime:
    zone = round.contest.zone
    return datetime.combine(moment.astimezone(zone).date(), time(), zone)
