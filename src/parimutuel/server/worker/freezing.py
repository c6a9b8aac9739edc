"""Fixing the uploads that count, once a round's deadline has passed."""

from datetime import datetime

from django.db import transaction

from parimutuel.server.contests import submissions
from parimutuel.server.models import Round


@transaction.atomic
def freeze(round: Round, settled: datetime) -> None:
    """Unless it has just been extended, count each entrant's chosen or last upload."""
    round.contest.lock()
    still_due = Round.objects.filter(pk=round.pk, is_frozen=False, closes__lte=settled)
    if still_due.update(is_frozen=True):
        # Whatever has a receipt was in time, even if the clock that closed the round is behind.
        counting = submissions.counting(round.submissions.all())
        round.submissions.filter(pk__in=counting).update(is_counted=True)
