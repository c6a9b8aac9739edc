"""What scoring needs of each closed round. The worker remembers it, and rereads what changed."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.server.contests.truths import read_known
from parimutuel.server.models import Contest, Round, Truth, read_arrays
from parimutuel.server.scoring.stored_rounds import StoredRound
from parimutuel.workflows.closed_rounds import MOST_NUMBERS, Entries

BASELINES = ("market", "mean", "median")
_MOST_BYTES = 500 * 10**6  # Remembered for contests other than the one being scored.


class Sample(NamedTuple):
    """The cases of some of a round's questions. A smaller sample is part of any larger one."""

    ranks: Integers  # Each case's question's place in the order of drawing.
    values: Floats
    y: Floats

    def first(self, n_questions: int) -> "Sample":
        is_kept = self.ranks < n_questions
        if is_kept.all():
            return self
        return Sample(self.ranks[is_kept], self.values[is_kept], self.y[is_kept])

    @property
    def n_questions(self) -> int:
        return int(self.ranks.max()) + 1


class Tally(NamedTuple):
    """One round. Its columns are the entrants and then the baselines."""

    name: str
    n_questions: int  # Those that are scored.
    entrants: list[int]
    sums: Floats  # Each column's cases, its loss, and the market's loss on those cases.
    losses: Sample  # For skill: all the rows, unless the contest is very large.
    predictions: Sample  # For credit and calibration: likewise.

    def for_entrants(self, keys: list[int], values: Floats, blank: float = np.nan) -> Floats:
        """One of its arrays, with columns for just these entrants and then the baselines."""
        if keys == self.entrants:
            return values
        place = {key: i for i, key in enumerate(self.entrants)}
        columns = np.array([*(place.get(it, 0) for it in keys), *range(-len(BASELINES), 0)])
        chosen = values[:, columns]
        chosen[:, [i for i, key in enumerate(keys) if key not in place]] = blank
        return chosen


_remembered: OrderedDict[int, dict[Any, Tally]] = OrderedDict()


def tally_rounds(
    contest: Contest, rounds: Sequence[tuple[Round, Truth]], n_entrants: int
) -> list[Tally]:
    """Those with a question to score. The result does not depend on what was remembered."""
    kind, before, found = contest.kind, _remembered.pop(contest.pk, {}), {}
    n_rows = sum(it.counts["provisional"] + it.counts["final"] for _, it in rounds)
    room = MOST_NUMBERS / max(1, n_rows * (n_entrants + len(BASELINES)))
    shares = room / kind.cases_a_question, room / len(kind.columns)
    for round, truth in rounds:
        key = round.pk, round.published, truth.arrays_id
        old = before.pop(key, None)
        if tally := (old and _cut_down(old, shares)) or _read(round, truth, shares):
            found[key] = tally
    while sum(_size(it) for own in _remembered.values() for it in own.values()) > _MOST_BYTES:
        _remembered.popitem(last=False)
    _remembered[contest.pk] = found
    return list(found.values())


def _sizes(n_questions: int, shares: tuple[float, float]) -> list[int]:
    return [min(n_questions, int(np.ceil(n_questions * it))) for it in shares]


def _cut_down(tally: Tally, shares: tuple[float, float]) -> Tally | None:
    """None if its samples are too small."""
    for_skill, for_credit = _sizes(tally.n_questions, shares)
    if tally.losses.n_questions < for_skill or tally.predictions.n_questions < for_credit:
        return None
    losses, predictions = tally.losses.first(for_skill), tally.predictions.first(for_credit)
    return tally._replace(losses=losses, predictions=predictions)


def _read(round: Round, truth: Truth, shares: tuple[float, float]) -> Tally | None:
    """Public rows are never scored here."""
    contest, known, stored = round.contest, read_known(truth), StoredRound(round)
    if not (rows := np.flatnonzero(known.is_scored & ~known.is_public)).size:
        return None
    kind, entrants, combined = contest.kind, list(stored.counted), read_arrays(round.combined_id)
    baselines = np.stack([combined[name] for name in BASELINES], axis=1)
    entries, rank = Entries(stored, entrants, len(kind.columns)), np.zeros(round.n_questions, int)
    rank[rows] = np.random.default_rng(0).permutation(len(rows))
    for_skill, for_credit = _sizes(len(rows), shares)
    sums, losses, kept = np.zeros((3, len(entrants) + len(BASELINES))), [], []
    for part in entries.in_parts(rows):
        predictions = np.concatenate([entries.at(part), baselines[part]], axis=1)
        predictions, y = kind.as_cases(predictions, known.y[part])
        each, ranks = (
            kind.losses(predictions, y, contest.score),
            rank[part].repeat(kind.cases_a_question),
        )
        here, own = ~np.isnan(each), each[:, len(entrants), None]
        # The market has no loss where only an entrant that it did not use answered.
        market = np.where(np.isnan(own), each, own)
        sums += [here.sum(axis=0), np.nansum(each, axis=0), np.nansum(market * here, axis=0)]
        losses.append(Sample(ranks, each, y).first(for_skill))
        kept.append(Sample(ranks, predictions, y).first(for_credit))
    samples = (Sample(*map(np.concatenate, zip(*it, strict=True))) for it in (losses, kept))
    return Tally(round.name, len(rows), entrants, sums, *samples)


def _size(tally: Tally) -> int:
    return sum(array.nbytes for array in (*tally.losses, *tally.predictions))
