"""Every entrant's and baseline's score by the contest's metric, and the entrants' skill."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.evaluation.skill import Skill, pair_with, skill
from parimutuel.evaluation.whole_sets import group_losses, with_base_rate
from parimutuel.server.contests.truth.truths import read_known
from parimutuel.server.models import Contest, Round, Truth
from parimutuel.server.scoring.stored_rounds import StoredRound
from parimutuel.server.scoring.tallies import BASELINES, Tally, private_rows, read_baselines
from parimutuel.workflows.contest.closed_rounds import Entries


class Scores(NamedTuple):
    """The last axis of each array is the entrants and then the baselines."""

    counts: Floats  # (rounds, ...): of the losses that were scored.
    overall: Floats
    # (rounds, ...): after each round, its score and the market's on all that they shared so far.
    shared: Floats
    market: Floats
    share_shared: Floats  # Of all the losses, those that the last of these are taken from.
    skill: Skill
    # Its score and the median's, on the questions that skill is taken from.
    compared: Floats
    median_overall: Floats
    share_compared: Floats  # Their share of all that two entrants answered.


def score_by_losses(contest: Contest, tallies: list[Tally], keys: list[int]) -> Scores:
    sums = np.stack([tally.for_entrants(keys, tally.sums, 0) for tally in tallies], axis=1)
    counts, totals = sums[:2]
    n_shared, shared_totals, market_totals = sums[2:5].cumsum(axis=1)
    from_loss = np.vectorize(contest.metric.from_loss, otypes=[float])

    def score(total: Floats, count: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return from_loss(total / np.where(count, count, np.nan))

    with_median = sums[5:].sum(axis=1)
    found = skill(with_median, contest.metric.as_loss().from_loss)
    n_compared, compared_totals = with_median[:2]
    return Scores(
        counts=counts,
        overall=score(totals.sum(axis=0), counts.sum(axis=0)),
        shared=score(shared_totals, n_shared),
        market=score(market_totals, n_shared),
        share_shared=n_shared[-1] / sum(tally.n_losses for tally in tallies),
        skill=found,
        compared=score(compared_totals, n_compared),
        median_overall=score(found.reference_loss, np.ones(1)),
        share_compared=n_compared / n_compared.max() if n_compared.any() else n_compared + 1,
    )


def score_whole_set(
    contest: Contest, round: Round, truth: Truth, tally: Tally, keys: list[int]
) -> Scores:
    """A fixed test set, by a metric such as AUC. A row that is left out counts as the base rate."""
    target = contest.target
    known = read_known(truth)
    rows = private_rows(known)
    y = known.y[rows]
    stored = StoredRound(round)
    of_entrants = (Entries(stored, [key], target).at(rows) for key in keys)
    of_baselines = read_baselines(contest, round)[rows].swapaxes(0, 1)
    scores = []
    losses = []
    for answers in chain(of_entrants, of_baselines):  # One at a time, since each is held whole.
        predictions = with_base_rate(target, answers, y)
        scores.append(contest.metric.measure(predictions, y))
        losses.append(group_losses(target, contest.metric, predictions, y))

    overall = np.array(scores)
    median = len(keys) + BASELINES.index("median")
    of_market = np.full(len(overall), overall[len(keys)])
    return Scores(
        counts=tally.for_entrants(keys, tally.sums, 0)[:1],
        overall=overall,
        shared=overall[None],
        market=of_market[None],
        share_shared=np.ones(len(overall)),
        skill=skill(pair_with(np.column_stack(losses), losses[median])),
        compared=overall,
        median_overall=np.full(len(overall), overall[median]),
        share_compared=np.ones(len(overall)),
    )
