"""Every entrant's and baseline's score by the contest's metric, and the entrants' skill."""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.evaluation.skill import Skill, skill
from parimutuel.evaluation.whole_sets import group_losses, skill_of_groups, with_base_rate
from parimutuel.server.models import Contest, Round, Truth
from parimutuel.server.scoring.stored_rounds import StoredRound
from parimutuel.server.scoring.tallies import Tally, private_rows, read_baselines
from parimutuel.workflows.contest.closed_rounds import Entries


class Scores(NamedTuple):
    """The last axis of each array is the entrants and then the baselines."""

    counts: Floats  # (rounds, ...): of the losses that were scored.
    overall: Floats
    market_overall: Floats  # The market's, on the same questions.
    by_round: Floats
    market_by_round: Floats
    running: Floats  # After each round, of all rounds so far.
    skill: Skill  # Of the entrants alone.


def score_by_losses(contest: Contest, tallies: list[Tally], keys: list[int]) -> Scores:
    sums = [tally.for_entrants(keys, tally.sums, 0) for tally in tallies]
    counts, totals, market_totals = np.stack(sums, axis=1)
    from_loss = np.vectorize(contest.metric.from_loss, otypes=[float])

    def score(total: Floats, count: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return from_loss(total / np.where(count, count, np.nan))

    losses = [tally.for_entrants(keys, tally.losses.values)[:, : len(keys)] for tally in tallies]
    return Scores(
        counts=counts,
        overall=score(totals.sum(axis=0), counts.sum(axis=0)),
        market_overall=score(market_totals.sum(axis=0), counts.sum(axis=0)),
        by_round=score(totals, counts),
        market_by_round=score(market_totals, counts),
        running=score(totals.cumsum(axis=0), counts.cumsum(axis=0)),
        skill=skill(np.concatenate(losses)),
    )


def score_whole_set(
    contest: Contest, round: Round, truth: Truth, tally: Tally, keys: list[int]
) -> Scores:
    """A fixed test set, by a metric such as AUC. A row that is left out counts as the base rate."""
    target = contest.target
    rows, truths = private_rows(truth)
    y = truths[rows]
    stored = StoredRound(round)
    scores = []
    losses = []
    for key in keys:  # One at a time, since each is held whole.
        predictions = with_base_rate(target, Entries(stored, [key], target).at(rows), y)
        scores.append(contest.metric.measure(predictions, y))
        losses.append(group_losses(target, contest.metric, predictions, y))
    for baseline in read_baselines(contest, round)[rows].swapaxes(0, 1):
        scores.append(contest.metric.measure(with_base_rate(target, baseline, y), y))

    overall = np.array(scores)
    of_market = np.full(len(overall), overall[len(keys)])
    return Scores(
        counts=tally.for_entrants(keys, tally.sums, 0)[:1],
        overall=overall,
        market_overall=of_market,
        by_round=overall[None],
        market_by_round=of_market[None],
        running=overall[None],
        skill=skill_of_groups(np.column_stack(losses)),
    )
