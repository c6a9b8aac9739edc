"""Checking an entrant's file, and storing it for a receipt."""

from datetime import datetime, time, timedelta

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from parimutuel.core.checks import plural
from parimutuel.server import limits
from parimutuel.server.contests import rounds
from parimutuel.server.contests.answer_uploads import Answers, read_answer_upload
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import Blob, Entrant, Round, Submission
from parimutuel.server.refusal import Refusal


def check(entrant: Entrant, round: Round, file: UploadedFile, arrived: datetime) -> Answers:
    """As `submit` would, but storing nothing and spending no quota."""
    _require_open(entrant, round, arrived)
    limits.spend(limits.UPLOADS, "uploads", entrant.pk)
    return read_answer_upload(round, Upload.of(file))


def submit(
    entrant: Entrant, round: Round, file: UploadedFile, arrived: datetime
) -> tuple[Submission, Answers]:
    """When this returns, the submission is on disk."""
    _require_open(entrant, round, arrived)
    _require_quota(entrant, round, arrived)
    limits.spend(limits.UPLOADS, "uploads", entrant.pk)
    upload = Upload.of(file)
    answers = read_answer_upload(round, upload)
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
