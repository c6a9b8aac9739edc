"""Credit on series: the weight that a model was given in advance, paid out by how it did.

Credit in hindsight would repair a model on the rows that it then judges, and so reward what no
forecast could have used.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Floats, Mask, answering, any_answered
from parimutuel.evaluation.copies import find_families, sample_for_comparison
from parimutuel.evaluation.credit import Credit
from parimutuel.evaluation.noisy_copies import join_noisy_copies
from parimutuel.experts.replay import Run
from parimutuel.targets.metric import Metric

_TINY = 1e-100


def earned_shares(
    rounds: Rounds,
    metric: Metric,
    follow: Callable[[Rounds], Run],
    run: Run,
    left_out: Mask | None = None,
) -> Floats:
    """Of shape (rounds, experts), and NaN where nothing is scored. The house has the rest of a row.

    `run` is that on these rounds. If there are near-copies, `follow` makes another, in which each
    family is one expert. Rounds that are `left_out` are learned from, and earn nothing.
    """
    shares = np.full(rounds.forecasts.shape[:2], np.nan)
    is_scored = ~np.isnan(rounds.y) & any_answered(rounds.forecasts)
    if left_out is not None:
        is_scored &= ~left_out
    if not is_scored.any():
        return shares
    rows = np.flatnonzero(is_scored)
    entries, truths = sample_for_comparison(rounds.target, rounds.forecasts[rows], rounds.y[rows])
    families = join_noisy_copies(find_families(entries), entries, truths)
    merged = rounds
    if len(families.members) < len(rounds.experts):
        names = [rounds.experts[family[0]] for family in families.members]
        merged = replace(rounds, forecasts=families.merge(rounds.forecasts), experts=names)
        run = follow(merged)

    weights = np.abs(np.nan_to_num(run.weights[is_scored]))
    stakes = weights.reshape(*weights.shape[:2], -1).mean(axis=2)
    returns, beats_house = _judge(merged, metric, is_scored)
    paid = _as_shares(stakes * returns) * beats_house
    answers = answering(rounds.forecasts)[rows]
    for family, own in zip(families.members, paid.T, strict=True):
        claims = _as_shares(answers[:, family] * families.claims(family, entries, truths))
        shares[np.ix_(rows, family)] = own[:, None] * claims
    return shares


def as_credit(shares: Floats) -> Credit:
    """The mean over the scored rows of `earned_shares`."""
    scored = shares[~np.isnan(shares).any(axis=1)]
    means = scored.sum(axis=0) / max(len(scored), 1)
    return Credit(means, float(max(1 - means.sum(), 0)))


def _as_shares(amounts: Floats) -> Floats:
    """Of each row's total; and 0 where that is."""
    totals = amounts.sum(axis=1, keepdims=True)
    return np.divide(amounts, totals, out=np.zeros(amounts.shape), where=totals > 0)


def _judge(rounds: Rounds, metric: Metric, is_scored: Mask) -> tuple[Floats, Mask]:
    """Each expert's return on a stake, and whether it does better than the base rate.

    The return is inverse to the square of its loss, relative to the median's on the same rows.
    """
    target = rounds.target
    y = np.where(is_scored, rounds.y, np.nan)
    base_rate = np.broadcast_to(target.base_rate(y[is_scored]), (len(y), *target.shape))
    of_house = metric.losses(base_rate, y)
    of_median = metric.losses(target.median(rounds.forecasts), y)
    totals = []
    for own in rounds.forecasts.swapaxes(0, 1):
        losses = metric.losses(own, y)
        rows = ~np.isnan(losses)
        totals.append([losses[rows].sum(), of_median[rows].sum(), of_house[rows].sum()])
    own_totals, median_totals, house_totals = np.transpose(totals)
    # One row's worth of the usual loss keeps a lucky few answers from taking all.
    usual = np.nanmean(of_median) + _TINY
    returns = ((median_totals + usual) / (own_totals + usual)) ** 2
    return returns, own_totals < house_totals
