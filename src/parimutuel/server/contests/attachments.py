"""The files that organisers attach to a contest, such as training data or rules."""

from django.db import transaction
from django.db.models import QuerySet

from parimutuel.server import limits
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import Attachment, Blob, Contest
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal


def current(contest: Contest) -> QuerySet[Attachment]:
    return contest.attachments.filter(is_withdrawn=False)


def attach(scope: Scope, upload: Upload) -> None:
    """A file of the same name is replaced."""
    contest = scope.contest
    blob = Blob.of(upload.data)
    with transaction.atomic():
        contest.lock()
        current(contest).filter(name=upload.name).update(is_withdrawn=True)
        if current(contest).count() >= limits.ATTACHMENTS:
            raise Refusal(422, f"A contest can have {limits.ATTACHMENTS} files.", "file")
        contest.attachments.create(name=upload.name, size=len(upload.data), file=blob.store())
        contest.log(scope.person, f"Attached {upload.name!r}.")


@transaction.atomic
def withdraw(scope: Scope, attachment: Attachment) -> None:
    """One that another organiser has just withdrawn is left as it is."""
    if current(scope.contest).filter(pk=attachment.pk).update(is_withdrawn=True):
        scope.contest.log(scope.person, f"Withdrew {attachment.name!r}.")
