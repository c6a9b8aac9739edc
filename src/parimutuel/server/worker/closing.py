"""Publishing the market's prediction for a round that is frozen."""

import json
import logging

from django import db
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from parimutuel import __version__
from parimutuel.core.checks import listed, plural
from parimutuel.server.contests.answer_files import shaped_as_submission
from parimutuel.server.models import Blob, Contest, Round, Submission
from parimutuel.server.scoring.holding import hold_doubtful_truths
from parimutuel.server.scoring.stored_rounds import StoredRound, terms_of, used_by_market
from parimutuel.workflows.contest.outcome import Outcome, SetAside, combine

# A worker that dies this often on one round is taken to be out of memory.
_MOST_ATTEMPTS = 8
_MOST_NAMED = 5  # Of the entrants and rounds whose wild values the log names.

logger = logging.getLogger(__name__)


def publish_round(round: Round) -> None:
    """Safe to repeat: only the first result is kept."""
    Round.objects.filter(pk=round.pk).update(attempts=F("attempts") + 1)
    contest = round.contest
    hold_doubtful_truths(contest)  # Before any is learned from.
    earlier = list(contest.rounds.filter(is_frozen=True, closes__lt=round.closes))
    so_far = Submission.objects.filter(round__in=[*earlier, round], is_counted=True)
    used = used_by_market(so_far)
    entrants = sorted(set(used.values_list("entrant", flat=True)))
    outcome, has_learned = _combine(round, earlier, entrants)

    sources = {
        "entrants": entrants,
        "rounds": [other.pk for other in earlier],
        "learned": has_learned,
        "release": __version__,
    }
    market = outcome.combined["market"]
    blobs = {
        "market_file": Blob.of(shaped_as_submission(round, round.read_questions(), market)),
        "combined": Blob.of_arrays(**outcome.combined, n_entrants=outcome.n_entrants),
        "made_from": Blob.of(json.dumps(sources).encode()),
    }
    text = f"Published the market's prediction for {round.name!r}"
    text += f", from {used.filter(round=round).count():,} of the entrants."
    if not has_learned:
        text += " Learning failed, so it is a robust average; see the server's log."
    text += _name_overfitted(contest, [entrants[place] for place in outcome.overfitted])
    text += _name_wild_values(contest, entrants, outcome.set_aside)
    # Before the lock, which the freezing of rounds would otherwise wait for.
    stored = {name: blob.store() for name, blob in blobs.items()}
    with transaction.atomic():
        contest.lock()
        unpublished = Round.objects.filter(pk=round.pk, published=None)
        if unpublished.exists():
            unpublished.update(published=timezone.now(), **stored)
            contest.log(None, text, round)
            contest.outdate_standings()


def _combine(round: Round, earlier: list[Round], entrants: list[int]) -> tuple[Outcome, bool]:
    """The mean and the median are fixed now too, so that they know what the market knew."""
    given = StoredRound(round), list(map(StoredRound, earlier)), entrants, terms_of(round.contest)
    if round.attempts < _MOST_ATTEMPTS:
        try:
            return combine(*given), True
        except (db.Error, OSError):  # These pass, and the job is tried again.
            raise
        except Exception:
            logger.exception("Could not learn from the history for round %s", round.pk)
    return combine(*given, learn=False), False


def _name_overfitted(contest: Contest, keys: list[int]) -> str:
    if not keys:
        return ""
    names = list(contest.entrants.filter(pk__in=keys).values_list("name", flat=True))
    return (
        f" It is made without {listed(names)}, whose answers to the public rows are too good to "
        "believe, or unlike those to the private rows."
    )


def _name_wild_values(contest: Contest, entrants: list[int], set_aside: list[SetAside]) -> str:
    if not set_aside:
        return ""
    names = dict(contest.entrants.values_list("pk", "name"))
    parts = []
    for round_name, entrant, count, question in set_aside[:_MOST_NAMED]:
        if entrant is None:
            what = plural(count, "truth")
        else:
            what = f"{plural(count, 'answer')} by {names[entrants[entrant]]!r}"
        parts.append(f"{what} in {round_name!r}, first for {', '.join(question)!r}")
    if len(set_aside) > _MOST_NAMED:
        parts.append("and more")
    return f" The market set aside as wild: {'; '.join(parts)}."
