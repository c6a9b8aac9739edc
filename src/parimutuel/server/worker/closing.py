"""Closing a round: fixing the uploads that count, then publishing the market's prediction."""

import json
import logging
from datetime import datetime

import numpy as np
from django import db
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from parimutuel import __version__
from parimutuel.report.summary import plain
from parimutuel.server.contests.answer_files import shaped_as_submission
from parimutuel.server.contests.rounds import SHOWN_ROWS
from parimutuel.server.models import Blob, Round
from parimutuel.server.scoring.stored_rounds import StoredRound, target_of
from parimutuel.workflows.closed_rounds import combine

# A worker that dies this often on one round is taken to be out of memory.
_MOST_ATTEMPTS = 8

logger = logging.getLogger(__name__)


@transaction.atomic
def freeze(round: Round, settled: datetime) -> None:
    """Unless it has just been extended, count each entrant's last upload."""
    round.contest.lock()
    if Round.objects.filter(pk=round.pk, is_frozen=False, closes__lte=settled).update(
        is_frozen=True
    ):
        # Whatever has a receipt was in time, even if the clock that closed the round is behind.
        last = dict(round.submissions.values_list("entrant", "pk"))
        round.submissions.filter(pk__in=last.values()).update(is_counted=True)


def publish_round(round: Round) -> None:
    """Safe to repeat: only the first result is kept."""
    Round.objects.filter(pk=round.pk).update(attempts=F("attempts") + 1)
    contest = round.contest
    counted = round.submissions.filter(
        is_counted=True, entrant__is_disqualified=False, entrant__is_benchmark=False
    )
    entrants = sorted(counted.values_list("entrant", flat=True))
    earlier = list(contest.rounds.brief().filter(is_frozen=True, closes__lt=round.closes))
    given = StoredRound(round), list(map(StoredRound, earlier)), entrants, target_of(contest)
    learned = None
    if round.attempts < _MOST_ATTEMPTS:
        try:
            learned = combine(*given)
        except (db.Error, OSError):  # These pass, and the job is tried again.
            raise
        except Exception:
            logger.exception("Could not learn from the history for round %s", round.pk)
    remark = "" if learned else " Learning failed, so it is a robust average; see the server's log."
    # The mean and the median are fixed now too, so that they know what the market knew.
    combined = learned or combine(*given, learn=False)
    combined["median"] = contest.kind.tidy(combined["median"])
    sources = {
        "entrants": entrants,
        "rounds": [it.pk for it in earlier],
        "learned": bool(learned),
        "release": __version__,
    }
    blobs = {
        "market_file": Blob.of(
            shaped_as_submission(round, round.read_questions(), combined["market"])
        ),
        "combined": Blob.of_arrays(**combined),
        "made_from": Blob.of(json.dumps(sources).encode()),
    }
    first = [None if np.isnan(row).all() else plain(row) for row in combined["market"][:SHOWN_ROWS]]
    with transaction.atomic():
        contest.lock()
        if (unpublished := Round.objects.filter(pk=round.pk, published=None)).exists():
            stored = {name: it.store() for name, it in blobs.items()}
            unpublished.update(published=timezone.now(), first_predictions=first, **stored)
            text = f"Published the market's prediction for {round.name!r}"
            contest.log(None, f"{text}, from {len(entrants):,} of the entrants.{remark}", round)
            contest.outdate_standings()
