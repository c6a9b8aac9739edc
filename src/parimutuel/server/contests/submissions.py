"""Checking an entrant's file, storing it for a receipt, and which of its uploads counts."""

from datetime import datetime, time, timedelta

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
        if round.submissions.filter(entrant=entrant, is_chosen=True).exists():
            answers.notes.append("This upload does not count, since you chose an earlier one.")
    return submission, answers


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
    """The keys of those that count: for each round and entrant, the chosen one or else the last."""
    weakest_first = uploads.order_by("is_counted", "is_chosen", "arrived", "pk")
    rows = weakest_first.values_list("round", "entrant", "pk")
    strongest = {(round, entrant): key for round, entrant, key in rows}
    return set(strongest.values())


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
