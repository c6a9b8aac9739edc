"""What scoring needs of each closed round. The worker remembers it, and rereads what changed."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask, answered
from parimutuel.evaluation.skill import pair_with
from parimutuel.server.contests.truth.truths import PROVISIONAL, Known, read_known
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
    n_provisional: int  # Of those.
    n_without_market: int  # Of those too: it had no answer that it could use.
    n_losses: int
    entrants: list[int]
    # For each column: the count of its losses and their total; the count of those that the market
    # shares, with its own total and the market's there; and then the sums
    # that pair it with the median.
    sums: Floats
    predictions: Sample  # For credit and calibration: all the rows, unless there are very many.

    def for_entrants(self, keys: list[int], values: Floats, blank: float = np.nan) -> Floats:
        """One of its arrays, with columns for just these entrants and then the baselines."""
        if keys == self.entrants:
            return values
        place = {key: i for i, key in enumerate(self.entrants)}
        columns = np.array([*(place.get(key, 0) for key in keys), *range(-len(BASELINES), 0)])
        chosen = values[:, columns]
        chosen[:, [i for i, key in enumerate(keys) if key not in place]] = blank
        return chosen


# Not in `server/memory.py`, where the answers that each close reads would push these out.
_remembered: OrderedDict[int, dict[Hashable, Tally]] = OrderedDict()
_remembering = threading.Lock()  # Several contests are scored at once.


def tally_rounds(
    contest: Contest,
    rounds: Sequence[tuple[Round, Truth]],
    left_out: dict[str, Mask],
    n_entrants: int,
) -> list[Tally]:
    """Those with a question to score. The result does not depend on what was remembered."""
    target = contest.target
    n_rows = sum(truth.counts["provisional"] + truth.counts["final"] for _, truth in rounds)
    room = MOST_NUMBERS / max(1, n_rows * (n_entrants + len(BASELINES)))
    share = room / len(target.columns)  # Of each round's questions, that there is room to keep.
    with _remembering:
        before = _remembered.pop(contest.pk, {})
    found: dict[Hashable, Tally] = {}
    for round, truth in rounds:
        is_out = left_out[round.name]
        counted = StoredRound(round).counted
        key = (round.pk, round.published, truth.arrays_id, is_out.tobytes(), *counted)
        old = before.pop(key, None)
        if tally := (old and _cut_down(old, share)) or _read(contest, round, truth, is_out, share):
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


def private_rows(known: Known) -> Integers:
    """Those that the standings score."""
    return np.flatnonzero(known.is_scored & ~known.is_public)


def row_metric(contest: Contest) -> Metric:
    """The contest's own, or the usual one if that has no loss for each row."""
    return contest.metric if contest.metric.row_loss else contest.target.usual_metrics[0]


def _count_kept(n_questions: int, share: float) -> int:
    return min(n_questions, int(np.ceil(n_questions * share)))


def _cut_down(tally: Tally, share: float) -> Tally | None:
    """None if its sample is too small."""
    n_kept = _count_kept(tally.n_questions, share)
    if tally.predictions.n_questions < n_kept:
        return None
    return tally._replace(predictions=tally.predictions.first(n_kept))


def _read(contest: Contest, round: Round, truth: Truth, is_out: Mask, share: float) -> Tally | None:
    known = read_known(truth)
    rows = private_rows(known)
    rows = rows[~is_out[rows]]
    if not rows.size:
        return None
    stored = StoredRound(round)
    entrants = list(stored.counted)
    entries = Entries(stored, entrants, contest.target)
    baselines = read_baselines(contest, round)
    metric = row_metric(contest)
    rank = np.zeros(round.n_questions, np.intp)
    rank[rows] = np.random.default_rng(0).permutation(len(rows))
    n_kept = _count_kept(len(rows), share)

    sums = []
    n_losses = 0
    kept = []
    for part, given in entries.in_parts(rows):
        predictions = np.concatenate([given, baselines[part]], axis=1)
        losses = _losses(metric, predictions, known.y[part])
        sums.append(_sums(losses))
        n_losses += len(losses)
        kept.append(Sample(rank[part], predictions, known.y[part]).first(n_kept))
    sample = Sample.joined(kept)
    n_provisional = int(np.sum(known.status[rows] == PROVISIONAL))
    totals = np.sum(sums, axis=0)
    n_without_market = int(np.sum(~answered(baselines[rows, BASELINES.index("market")])))
    return Tally(
        round.name, len(rows), n_provisional, n_without_market, n_losses, entrants, totals, sample
    )


def _sums(losses: Floats) -> Floats:
    n_entrants = losses.shape[1] - len(BASELINES)
    of_market, _, of_median = losses[:, n_entrants:].T
    is_scored = ~np.isnan(losses)
    with_market = pair_with(losses, of_market)[:3]
    # A lone answer is its own median, which would only water down its entrant's skill.
    is_lone = is_scored[:, :n_entrants].sum(axis=1) < 2
    with_median = pair_with(losses, np.where(is_lone, np.nan, of_median))
    totals = np.nansum(losses, axis=0)
    return np.vstack([is_scored.sum(axis=0), totals, with_market, with_median])


def _count_remembered_bytes() -> int:
    tallies = [tally for own in _remembered.values() for tally in own.values()]
    return sum(array.nbytes for tally in tallies for array in tally.predictions)


def _losses(metric: Metric, predictions: Floats, y: Floats) -> Floats:
    return np.column_stack([metric.losses(own, y).ravel() for own in predictions.swapaxes(0, 1)])
