"""Publishing the market's prediction for a round that is frozen."""

import json
import logging
from typing import NamedTuple

from django import db
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from parimutuel import __version__
from parimutuel.combining.totals.hierarchy import Hierarchy
from parimutuel.core.checks import listed, plural
from parimutuel.server.contests import totals
from parimutuel.server.contests.answer_files import shaped_as_submission
from parimutuel.server.contests.market_terms import terms_of
from parimutuel.server.models import Blob, Contest, Round, Submission
from parimutuel.server.scoring.holding import hold_doubtful_truths
from parimutuel.server.scoring.stored_rounds import StoredRound, used_by_market
from parimutuel.workflows.contest.outcome import Outcome, SetAside, combine
from parimutuel.workflows.contest.totals.adding import Added

# A worker that dies this often on one round is taken to be out of memory.
_MOST_ATTEMPTS = 8
_MOST_NAMED = 5  # Of the entrants and rounds whose wild values the log names.

logger = logging.getLogger(__name__)


class _Way(NamedTuple):
    """Of making the market."""

    learns: bool
    totals: str | None  # Their hash.


_SIMPLEST = _Way(learns=False, totals=None)


def publish_round(round: Round) -> None:
    """Safe to repeat: only the first result is kept."""
    Round.objects.filter(pk=round.pk).update(attempts=F("attempts") + 1)
    contest = round.contest
    hold_doubtful_truths(contest)  # Before any is learned from.
    earlier = list(contest.rounds.filter(is_frozen=True, closes__lt=round.closes))
    so_far = Submission.objects.filter(round__in=[*earlier, round], is_counted=True)
    used = used_by_market(so_far)
    entrants = sorted(set(used.values_list("entrant", flat=True)))
    # They may have changed while an earlier round was closing.
    wanted = Contest.objects.values_list("totals", flat=True).get(pk=contest.pk)
    outcome, way = _combine(round, earlier, entrants, wanted)

    sources = {
        "entrants": entrants,
        "rounds": [other.pk for other in earlier],
        "learned": way.learns,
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
    if not way.learns:
        text += " Learning failed, so it is a robust average; see the server's log."
    if way.totals:
        text += _describe_sums(outcome.added)
    elif wanted:
        text += " Adding up failed, so it does not add up; see the server's log."
    text += _name_overfitted(contest, [entrants[place] for place in outcome.overfitted])
    text += _name_wild_values(contest, entrants, outcome.set_aside)
    added_to = way.totals if outcome.added.n_totals else None
    # Before the lock, which the freezing of rounds would otherwise wait for.
    stored = {name: blob.store() for name, blob in blobs.items()}
    with transaction.atomic():
        contest.lock()
        unpublished = Round.objects.filter(pk=round.pk, published=None)
        if unpublished.exists():
            unpublished.update(published=timezone.now(), totals=added_to, **stored)
            contest.log(None, text, round)
            contest.outdate_standings()


def _combine(
    round: Round, earlier: list[Round], entrants: list[int], wanted: str | None
) -> tuple[Outcome, _Way]:
    """The mean and the median are fixed now too, so that they know what the market knew."""
    given = StoredRound(round), list(map(StoredRound, earlier)), entrants, terms_of(round.contest)
    ways = [_Way(True, wanted), _Way(True, None), _Way(False, wanted)]
    for way in dict.fromkeys(ways):
        if way == _SIMPLEST or round.attempts >= _MOST_ATTEMPTS:
            break
        try:
            hierarchy = Hierarchy.of(totals.stored_in(way.totals)) if way.totals else None
            return combine(*given, learn=way.learns, totals=hierarchy), way
        except (db.Error, OSError):  # These pass, and the job is tried again.
            raise
        except Exception:
            logger.exception("Could not make the market for round %s by %s", round.pk, way)
    return combine(*given, learn=False), _SIMPLEST


def _describe_sums(added: Added) -> str:
    if not added.n_totals:
        return f" It was not made to add up: {added.why_none}."
    text = f" It adds up, in {plural(added.n_totals, 'total')}."
    if added.n_left:
        text += f" It leaves {plural(added.n_left, 'total')} alone, for want of sound answers."
    return text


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
