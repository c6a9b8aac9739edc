"""What scoring needs of each closed round. The worker remembers it, and rereads what changed."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.server.contests.truths import read_known
from parimutuel.server.models import Contest, Round, Truth, read_arrays
from parimutuel.server.scoring.stored_rounds import StoredRound
from parimutuel.targets.metric import Metric
from parimutuel.workflows.contest.closed_rounds import MOST_NUMBERS, Entries

BASELINES = ("market", "mean", "median")
_MOST_BYTES = 500 * 10**6  # Remembered for contests other than the one being scored.


class Sample(NamedTuple):
    """Rows for some of a round's questions. A smaller sample is part of any larger one."""

    ranks: Integers  # Each row's question's place in the order of drawing.
    values: Floats
    y: Floats

    @classmethod
    def joined(cls, parts: list["Sample"]) -> "Sample":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def first(self, n_questions: int) -> "Sample":
        is_kept = self.ranks < n_questions
        if is_kept.all():
            return self
        return Sample(self.ranks[is_kept], self.values[is_kept], self.y[is_kept])

    @property
    def n_questions(self) -> int:
        return int(self.ranks.max()) + 1


class Tally(NamedTuple):
    """One round. Its columns are the entrants and then the baselines.

    A question has one loss, or for several labels it may have one for each.
    """

    name: str
    n_questions: int  # Those that are scored.
    n_losses: int
    entrants: list[int]
    sums: Floats  # Each column's count of losses, their total, and the market's total on those.
    losses: Sample  # For skill: all the rows, unless the contest is very large.
    predictions: Sample  # For credit and calibration: likewise.

    def for_entrants(self, keys: list[int], values: Floats, blank: float = np.nan) -> Floats:
        """One of its arrays, with columns for just these entrants and then the baselines."""
        if keys == self.entrants:
            return values
        place = {key: i for i, key in enumerate(self.entrants)}
        columns = np.array([*(place.get(key, 0) for key in keys), *range(-len(BASELINES), 0)])
        chosen = values[:, columns]
        chosen[:, [i for i, key in enumerate(keys) if key not in place]] = blank
        return chosen


class _Shares(NamedTuple):
    """Of each round's questions, that there is room to keep."""

    for_skill: float
    for_credit: float

    def of(self, n_questions: int) -> list[int]:
        return [min(n_questions, int(np.ceil(n_questions * share))) for share in self]


_remembered: OrderedDict[int, dict[Hashable, Tally]] = OrderedDict()
_remembering = threading.Lock()  # Several contests are scored at once.


def tally_rounds(
    contest: Contest, rounds: Sequence[tuple[Round, Truth]], n_entrants: int
) -> list[Tally]:
    """Those with a question to score. The result does not depend on what was remembered."""
    target = contest.target
    n_rows = sum(truth.counts["provisional"] + truth.counts["final"] for _, truth in rounds)
    room = MOST_NUMBERS / max(1, n_rows * (n_entrants + len(BASELINES)))
    shares = _Shares(room / len(target.truth_columns), room / len(target.columns))
    with _remembering:
        before = _remembered.pop(contest.pk, {})
    found: dict[Hashable, Tally] = {}
    for round, truth in rounds:
        key = (round.pk, round.published, truth.arrays_id, *StoredRound(round).counted)
        old = before.pop(key, None)
        if tally := (old and _cut_down(old, shares)) or _read(contest, round, truth, shares):
            found[key] = tally
    with _remembering:
        while _count_remembered_bytes() > _MOST_BYTES:
            _remembered.popitem(last=False)
        _remembered[contest.pk] = found
    return list(found.values())


def read_baselines(contest: Contest, round: Round) -> Floats:
    """Of shape (questions, baselines, *target.shape)."""
    combined = read_arrays(round.combined_id)
    baselines = np.stack([combined[name] for name in BASELINES], axis=1)
    return baselines.reshape(*baselines.shape[:2], *contest.target.shape)


def private_rows(truth: Truth) -> tuple[Integers, Floats]:
    """Those that the standings score, and every question's truth."""
    known = read_known(truth)
    return np.flatnonzero(known.is_scored & ~known.is_public), known.y


def _cut_down(tally: Tally, shares: _Shares) -> Tally | None:
    """None if its samples are too small."""
    for_skill, for_credit = shares.of(tally.n_questions)
    if tally.losses.n_questions < for_skill or tally.predictions.n_questions < for_credit:
        return None
    return tally._replace(
        losses=tally.losses.first(for_skill), predictions=tally.predictions.first(for_credit)
    )


def _read(contest: Contest, round: Round, truth: Truth, shares: _Shares) -> Tally | None:
    rows, truths = private_rows(truth)
    if not rows.size:
        return None
    stored = StoredRound(round)
    entrants = list(stored.counted)
    entries = Entries(stored, entrants, contest.target)
    baselines = read_baselines(contest, round)
    # A metric with no loss for each row is scored apart; the usual one then counts the answers.
    metric = contest.metric if contest.metric.row_loss else contest.target.usual_metrics[0]
    rank = np.zeros(round.n_questions, np.intp)
    rank[rows] = np.random.default_rng(0).permutation(len(rows))
    for_skill, for_credit = shares.of(len(rows))

    sums = np.zeros((3, len(entrants) + len(BASELINES)))
    n_losses = 0
    kept_losses = []
    kept_predictions = []
    for part in entries.in_parts(rows):
        predictions = np.concatenate([entries.at(part), baselines[part]], axis=1)
        losses = _losses(metric, predictions, truths[part])
        sums += _sums(losses, of_market=losses[:, len(entrants)])
        n_losses += len(losses)
        ranks = rank[part].repeat(len(losses) // len(part))
        kept_losses.append(Sample(ranks, losses, np.zeros(len(losses))).first(for_skill))
        kept_predictions.append(Sample(rank[part], predictions, truths[part]).first(for_credit))
    samples = Sample.joined(kept_losses), Sample.joined(kept_predictions)
    return Tally(round.name, len(rows), n_losses, entrants, sums, *samples)


def _losses(metric: Metric, predictions: Floats, y: Floats) -> Floats:
    return np.column_stack([metric.losses(own, y).ravel() for own in predictions.swapaxes(0, 1)])


def _sums(losses: Floats, of_market: Floats) -> Floats:
    is_scored = ~np.isnan(losses)
    # The market has no loss where only an entrant that it did not use answered.
    market = np.where(np.isnan(of_market[:, None]), losses, of_market[:, None])
    totals = np.nansum(losses, axis=0)
    return np.array([is_scored.sum(axis=0), totals, np.nansum(market * is_scored, axis=0)])


def _count_remembered_bytes() -> int:
    tallies = [tally for own in _remembered.values() for tally in own.values()]
    return sum(array.nbytes for tally in tallies for array in (*tally.losses, *tally.predictions))
