"""Checking an entrant's file, storing it for a receipt, and which of its uploads counts."""

from datetime import datetime, time, timedelta
from typing import NamedTuple
from uuid import uuid4

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import QuerySet

from parimutuel.core.checks import plural
from parimutuel.server import limits
from parimutuel.server.contests import rounds
from parimutuel.server.contests.answer_uploads import Answers, read_answer_upload
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import Blob, Entrant, Round, Submission
from parimutuel.server.people.access import missing
from parimutuel.server.refusal import Refusal


class Part(NamedTuple):
    """What an upload holds for one contest."""

    entrant: Entrant
    round: Round
    answers: Answers


def check(entrant: Entrant, round: Round, file: UploadedFile, arrived: datetime) -> Answers:
    """As `submit` would, but storing nothing and spending no quota."""
    _require_open(entrant, round, arrived)
    spend_rate(entrant)
    return read_answer_upload(round, Upload.of(file))


def submit(
    entrant: Entrant, round: Round, file: UploadedFile, arrived: datetime
) -> tuple[Submission, Answers]:
    """When this returns, the submission is on disk."""
    _require_open(entrant, round, arrived)
    _require_quota(entrant, round, arrived)
    spend_rate(entrant)
    upload = Upload.of(file)
    answers = read_answer_upload(round, upload)
    (submission,) = store([Part(entrant, round, answers)], upload, arrived)
    return submission, answers


def store(parts: list[Part], upload: Upload, arrived: datetime) -> list[Submission]:
    """All of them or none, under one receipt. They must be in the order of their contests' keys."""
    receipt = uuid4()
    file_blob = Blob.of(upload.data)
    blobs = [Blob.of_arrays(rows=part.answers.rows, values=part.answers.values) for part in parts]
    stored = []
    with transaction.atomic():
        for entrant, round, _ in parts:
            round.contest.lock()
            # The round may have closed, or the quota been spent, while the file was read.
            rounds.refresh(round)
            _require_open(entrant, round, arrived)
            _require_quota(entrant, round, arrived)
        file_blob.store()
        for (entrant, round, answers), answers_blob in zip(parts, blobs, strict=True):
            submission = round.submissions.create(
                receipt=receipt,
                entrant=entrant,
                arrived=arrived,
                file_name=upload.name,
                file=file_blob,
                answers=answers_blob.store(),
                n_answered=len(answers.rows),
            )
            stored.append(submission)
            if round.contest.is_fixed:  # Its public scores follow each upload.
                round.contest.outdate_standings()
            if round.submissions.filter(entrant=entrant, is_chosen=True).exists():
                answers.notes.append("This upload does not count, since you chose an earlier one.")
    return stored


def spend_rate(entrant: Entrant) -> None:
    limits.spend(limits.UPLOADS, "uploads", entrant.identity)


@transaction.atomic
def choose(entrant: Entrant, round: Round, receipt: str | None, arrived: datetime) -> None:
    """Have this upload count, whatever is sent later. With no receipt, the last counts again."""
    if not round.contest.is_fixed:
        text = (
            "Only a fixed test set takes a choice. Here the last upload counts, so send it again."
        )
        raise Refusal(409, text)
    round.contest.lock()
    rounds.refresh(round)
    _require_open(entrant, round, arrived)
    own = round.submissions.filter(entrant=entrant)
    receipts = map(str, own.values_list("receipt", flat=True))
    if receipt is not None and receipt not in receipts:
        raise missing("upload")
    if own.filter(receipt=receipt, is_damaged=True).exists():
        raise Refusal(410, "That upload is damaged in the server's database. Send it again.")
    own.update(is_chosen=False)
    own.filter(receipt=receipt).update(is_chosen=True)


def counting(uploads: QuerySet[Submission]) -> set[int]:
    """The keys of those that count: for each round and entrant, the chosen one or else the last.

    None does if that is a hub's file which leaves the contest out.
    """
    weakest_first = uploads.order_by("is_counted", "is_chosen", "arrived", "pk")
    rows = weakest_first.values_list("round", "entrant", "pk", "n_answered")
    strongest = {(round, entrant): (key, n_answered) for round, entrant, key, n_answered in rows}
    return {key for key, n_answered in strongest.values() if n_answered}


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
    require_in_time(round, arrived)
    require_qualified(entrant)


def require_in_time(round: Round, arrived: datetime) -> None:
    if arrived < round.opens:
        raise Refusal(409, f"The round {round.name!r} has not opened yet.")
    if not round.is_open_at(arrived):
        raise Refusal(409, f"The round {round.name!r} has closed.")


def require_qualified(entrant: Entrant) -> None:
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
