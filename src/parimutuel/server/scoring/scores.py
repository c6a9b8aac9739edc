"""Every entrant's and baseline's score by the contest's metric, and the entrants' skill."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.evaluation.skill import Skill, pair_with, skill
from parimutuel.evaluation.whole_sets import group_losses, with_base_rate
from parimutuel.server.models import Contest, Round, Truth
from parimutuel.server.scoring.stored_rounds import StoredRound
from parimutuel.server.scoring.tallies import BASELINES, Tally, private_rows, read_baselines
from parimutuel.workflows.contest.closed_rounds import Entries


class Scores(NamedTuple):
    """The last axis of each array is the entrants and then the baselines."""

    counts: Floats  # (rounds, ...): of the losses that were scored.
    overall: Floats
    market_overall: Floats  # The market's, on the same questions.
    by_round: Floats
    market_by_round: Floats
    running: Floats  # After each round, of all rounds so far.
    skill: Skill
    median_overall: Floats  # The median's score, on the questions that skill is taken from.
    share_compared: Floats  # Their share of all that two entrants answered.


def score_by_losses(contest: Contest, tallies: list[Tally], keys: list[int]) -> Scores:
    sums = np.stack([tally.for_entrants(keys, tally.sums, 0) for tally in tallies], axis=1)
    counts, totals, market_counts, market_totals = sums[:4]
    from_loss = np.vectorize(contest.metric.from_loss, otypes=[float])

    def score(total: Floats, count: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return from_loss(total / np.where(count, count, np.nan))

    with_median = sums[4:].sum(axis=1)
    found = skill(with_median, contest.metric.as_loss().from_loss)
    n_compared = with_median[0]
    return Scores(
        counts=counts,
        overall=score(totals.sum(axis=0), counts.sum(axis=0)),
        market_overall=score(market_totals.sum(axis=0), market_counts.sum(axis=0)),
        by_round=score(totals, counts),
        market_by_round=score(market_totals, market_counts),
        running=score(totals.cumsum(axis=0), counts.cumsum(axis=0)),
        skill=found,
        median_overall=score(found.reference_loss, np.ones(1)),
        share_compared=n_compared / n_compared.max() if n_compared.any() else n_compared + 1,
    )


def score_whole_set(
    contest: Contest, round: Round, truth: Truth, tally: Tally, keys: list[int]
) -> Scores:
    """A fixed test set, by a metric such as AUC. A row that is left out counts as the base rate."""
    target = contest.target
    rows, truths = private_rows(truth)
    y = truths[rows]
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
        market_overall=of_market,
        by_round=overall[None],
        market_by_round=of_market[None],
        running=overall[None],
        skill=skill(pair_with(np.column_stack(losses), losses[median])),
        median_overall=np.full(len(overall), overall[median]),
        share_compared=np.ones(len(overall)),
    )
