"""Checking an entrant's file, and storing it for a receipt."""

from datetime import datetime, time, timedelta
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from parimutuel.core.arrays import Floats, Integers, any_answered
from parimutuel.core.checks import plural
from parimutuel.inputs.hub.long_answers import is_long, read_long
from parimutuel.inputs.questions import locate_questions
from parimutuel.server import limits
from parimutuel.server.contests import rounds
from parimutuel.server.contests.uploads import Upload, notes_on, opened_upload, read_past_faults
from parimutuel.server.models import Blob, Contest, Entrant, Round, Submission
from parimutuel.server.refusal import Refusal
from parimutuel.tables.table import Table
from parimutuel.targets.reading.schema import Schema

_BYTES_A_CELL = 300  # Room for a cell of a workbook, unpacked.
_LEAST_BYTES = 10 * 10**6  # Room for any file of a small round.


class Answers(NamedTuple):
    """`rows` holds the positions of the questions that are answered."""

    rows: Integers
    values: Floats
    notes: list[str]


def check(entrant: Entrant, round: Round, file: UploadedFile, arrived: datetime) -> Answers:
    """As `submit` would, but storing nothing and spending no quota."""
    _require_open(entrant, round, arrived)
    limits.spend(limits.UPLOADS, "uploads", entrant.pk)
    return _read_answers(round, Upload.of(file))


def submit(
    entrant: Entrant, round: Round, file: UploadedFile, arrived: datetime
) -> tuple[Submission, Answers]:
    """When this returns, the submission is on disk."""
    _require_open(entrant, round, arrived)
    _require_quota(entrant, round, arrived)
    limits.spend(limits.UPLOADS, "uploads", entrant.pk)
    upload = Upload.of(file)
    answers = _read_answers(round, upload)
    file_blob = Blob.of(upload.data)
    answers_blob = Blob.of_arrays(rows=answers.rows, values=answers.values)
    with transaction.atomic():
        round.contest.lock()
        # The round may have closed, or the quota been spent, while the file was read.
        rounds.refresh(round)
        _require_open(entrant, round, arrived)
        _require_quota(entrant, round, arrived)
        submission = round.submissions.create(
            entrant=entrant,
            arrived=arrived,
            file_name=upload.name,
            file=file_blob.store(),
            answers=answers_blob.store(),
            n_answered=len(answers.rows),
        )
        if round.contest.is_fixed:  # Its public scores follow each upload.
            round.contest.outdate_standings()
    return submission, answers


def quota_left(entrant: Entrant, round: Round, moment: datetime) -> int:
    """On a fixed test set one person's models share a quota, or more models would buy more."""
    contest = round.contest
    today = round.submissions.filter(arrived__gte=_start_of_day(round, moment))
    if contest.is_fixed and entrant.owner_id:
        spent = today.filter(entrant__owner=entrant.owner_id)
    else:
        spent = today.filter(entrant=entrant)
    return max(0, contest.daily_quota - spent.count())


def _read_answers(round: Round, upload: Upload) -> Answers:
    """The result depends on the file and the round alone."""
    contest = round.contest
    terms = contest.hub_terms
    questions = round.read_questions()
    columns = contest.id_columns + contest.target.columns
    most_bytes = _most_bytes(contest, n_cells=len(questions) * len(columns))

    with opened_upload(upload, contest.id_columns, most_bytes) as table:
        if terms and is_long(table, columns):
            rows, values = read_long(table, questions, round.name, terms, limits.LARGEST_NUMBER)
        else:
            rows, values = read_past_faults(table, partial(_read_wide, contest, questions))
        notes = notes_on(table)

    is_answered = any_answered(values)
    if not is_answered.any():
        raise Refusal(422, "The file holds no prediction: every row is empty.", "file")
    n_abstentions = len(questions) - int(is_answered.sum())
    if n_abstentions:
        notes.append(f"It abstains on {n_abstentions:,} of {plural(len(questions), 'question')}.")
    return Answers(rows[is_answered], values[is_answered], notes)


def _most_bytes(contest: Contest, n_cells: int) -> int:
    """How large a file may be, once unpacked."""
    if contest.hub:  # A hub's file also holds other targets, and samples.
        return limits.EXPANDED_BYTES
    needed = max(_LEAST_BYTES, _BYTES_A_CELL * n_cells)
    return min(needed, limits.EXPANDED_BYTES)


def _read_wide(contest: Contest, questions: pa.Table, table: Table) -> tuple[Integers, Floats]:
    """From a table laid out as the template is, with a row for each question."""
    ids = [table.find(name) for name in contest.id_columns]
    rows = locate_questions(table, questions)
    takes_labels = contest.metric.takes_decisions
    schema = Schema(contest.target, ids[0], ignored=ids[1:], takes_labels=takes_labels)
    entry = contest.target.read_entry(table, schema)
    values = entry.values.reshape(len(table), -1)
    limits.refuse_large_numbers(table, entry.columns, values)
    if terms := contest.hub_terms:
        allowed = terms.values
        is_outside = (values < allowed.low) | (values > allowed.high)
        reason = f"has a prediction outside {allowed.low:g} to {allowed.high:g}"
        table.refuse(np.asarray(is_outside.any(axis=1)), ids[0], reason)
    return rows, values


def _require_open(entrant: Entrant, round: Round, arrived: datetime) -> None:
    if arrived < round.opens:
        raise Refusal(409, f"The round {round.name!r} has not opened yet.")
    if not round.is_open_at(arrived):
        raise Refusal(409, f"The round {round.name!r} has closed.")
    if entrant.is_disqualified:
        raise Refusal(403, "This entrant has been disqualified. Ask the organisers why.")


def _require_quota(entrant: Entrant, round: Round, arrived: datetime) -> None:
    if quota_left(entrant, round, arrived):
        return
    contest = round.contest
    tomorrow = _start_of_day(round, arrived) + timedelta(days=1)
    seconds_left = int(tomorrow.timestamp() - arrived.timestamp()) + 1
    text = (
        f"Today's quota of {plural(contest.daily_quota, 'upload')} is spent. It starts again "
        f"at midnight, {contest.zone_name} time. Checking a file spends none."
    )
    raise Refusal(429, text, retry_after=seconds_left)


def _start_of_day(round: Round, moment: datetime) -> datetime:
    zone = round.contest.zone
    return datetime.combine(moment.astimezone(zone).date(), time(), zone)
