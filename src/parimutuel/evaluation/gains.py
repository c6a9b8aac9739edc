"""A combination against one rival: in total, series by series, and allowing for noise."""

from typing import NamedTuple

import numpy as np

from parimutuel.combining.dated import Rounds
from parimutuel.core.arrays import Floats, Integers
from parimutuel.evaluation.backtest import Backtest
from parimutuel.evaluation.significance import mean_difference
from parimutuel.targets.metric import Metric


class Gain(NamedTuple):
    """Ratios of the combination's score to a rival's, on the rounds that both have."""

    ratio: float
    low: float  # The ends of its 95% interval.
    high: float
    p_value: float
    scale_free: float  # The geometric mean of the series' own ratios.
    series_won: int
    series: int


class Regret(NamedTuple):
    """The combination's score less an expert's, on that expert's rounds, and the most it can be."""

    expert: str
    regret: float
    bound: float | None


def gain_over(rival: Floats, rounds: Rounds, test: Backtest, metric: Metric) -> Gain:
    both = ~np.isnan(rival + test.combined)
    if not both.any():
        return Gain(np.nan, np.nan, np.nan, np.nan, np.nan, 0, 0)
    ours = test.combined[both]
    theirs = rival[both]
    moments = np.unique(rounds.time[both], return_inverse=True)[1]
    *differences, p_value = mean_difference(ours - theirs, moments, test.overlap)
    series = np.unique(rounds.series[both], return_inverse=True)[1]
    our_scores = scores_by(series, ours, metric)
    their_scores = scores_by(series, theirs, metric)
    with np.errstate(divide="ignore", invalid="ignore"):
        losses = np.maximum(theirs.mean() + np.array(differences), 0)
        ratio, low, high = np.divide(
            [metric.from_loss(loss) for loss in losses], metric.from_loss(theirs.mean())
        )
        logs = np.log(our_scores / their_scores)
    logs = logs[np.isfinite(logs)]  # A series with no error has no scale.
    scale_free = float(np.exp(logs.mean())) if logs.size else np.nan
    n_won = int((our_scores < their_scores).sum())
    return Gain(ratio, low, high, p_value, scale_free, n_won, len(our_scores))


def scores_by(groups: Integers, losses: Floats, metric: Metric, n_groups: int = 0) -> Floats:
    """Each group's score on its rounds that have a loss; NaN if none has."""
    scored = ~np.isnan(losses)
    n_groups = max(n_groups, groups.max() + 1)
    counts = np.bincount(groups[scored], minlength=n_groups)
    totals = np.bincount(groups[scored], losses[scored], n_groups)
    means = totals / np.where(counts, counts, np.nan)
    return np.array([metric.from_loss(mean) for mean in means])


def most_regretted(test: Backtest) -> int:
    """The expert against whom the rule's total loss is at its worst."""
    excess = test.uncalibrated[:, None] - test.experts
    never_scored = np.isnan(excess).all(axis=0)
    totals = np.where(never_scored, -np.inf, np.nansum(excess, axis=0))
    return int(totals.argmax())


def regret_in_score(rounds: Rounds, test: Backtest, metric: Metric) -> Regret:
    i = most_regretted(test)
    own = ~np.isnan(test.experts[:, i] + test.uncalibrated)
    theirs = test.experts[own, i].mean()

    def gap(excess: float) -> float:
        return float(metric.from_loss(theirs + excess) - metric.from_loss(theirs))

    bound = None if test.scored_bound is None else gap(test.scored_bound / own.sum())
    return Regret(rounds.experts[i], gap(test.uncalibrated[own].mean() - theirs), bound)
