"""Reading stored uploads. One that is damaged is marked and left out, and its contest goes on."""

from django.db import transaction

from parimutuel.core.arrays import Floats, Integers
from parimutuel.server.models import DamagedError, Submission, read_arrays


class DamagedUploadError(DamagedError):
    """By the time this is raised, the upload has been marked."""


def read_answers(sha256: str) -> tuple[Integers, Floats]:
    """The positions of the questions that a submission answers, and its predictions."""
    try:
        answers = read_arrays(sha256)
    except DamagedError:
        # Uploads with the same predictions share them, in whichever round or contest.
        sharing = Submission.objects.filter(answers=sha256, is_damaged=False)
        for submission in list(sharing.select_related("entrant", "round__contest")):
            _mark(submission)
        raise DamagedUploadError("That upload") from None
    return answers["rows"], answers["values"]


def read_unless_damaged(sha256: str) -> tuple[Integers, Floats] | None:
    try:
        return read_answers(sha256)
    except DamagedUploadError:
        return None


@transaction.atomic
def _mark(submission: Submission) -> None:
    """For good, since a market may now be published without it."""
    round = submission.round
    contest = round.contest
    contest.lock()
    stored = Submission.objects.filter(pk=submission.pk)
    if not stored.filter(is_damaged=False).update(is_damaged=True):
        return
    stored.filter(is_counted=False).update(is_chosen=False)  # So that sending it again counts.
    text = (
        f"The upload by {submission.entrant.name!r} to {round.name!r} is damaged in the database, "
        f"and is left out from now on. Its receipt is {submission.receipt}."
    )
    # A round's page is no place to say who has uploaded, until the deadline.
    contest.log(None, text, round if round.is_frozen else None)
    contest.outdate_standings()
