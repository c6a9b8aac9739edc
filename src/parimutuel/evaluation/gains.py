"""A combination against one rival: in total, series by series, and allowing for noise."""

from typing import NamedTuple

import numpy as np

from parimutuel.evaluation.backtest import Backtest
from parimutuel.evaluation.scoreboard import Method
from parimutuel.evaluation.significance import mean_difference
from parimutuel.evaluation.sums import Sums, from_losses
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


def gain_over(rival: Method, test: Backtest) -> Gain:
    by_series = test.board.by_series[rival]
    n_series = int(np.count_nonzero(by_series.n))
    if not n_series:
        return Gain(np.nan, np.nan, np.nan, np.nan, np.nan, 0, 0)
    their_scores, our_scores = by_series.scores(test.metric)
    (theirs,), (ours,) = by_series.total().scores(test.metric)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = ours / theirs
        low, high, p_value = _noise(test.board.by_time[rival], test.metric, test.overlap, ratio)
        logs = np.log(our_scores / their_scores)
    logs = logs[np.isfinite(logs)]  # A series with no error has no scale.
    scale_free = float(np.exp(logs.mean())) if logs.size else np.nan
    n_won = int((our_scores < their_scores).sum())
    return Gain(ratio, low, high, p_value, scale_free, n_won, n_series)


def can_be_tested(metric: Metric) -> bool:
    """Where errors cancel, a total says nothing of how each time went."""
    return not (metric.ratio and metric.ratio.is_signed)


def _noise(
    by_time: Sums, metric: Metric, overlap: float, ratio: float
) -> tuple[float, float, float]:
    """The ends of the ratio's interval, and the p-value."""
    if not can_be_tested(metric):
        return np.nan, np.nan, np.nan
    n, _, theirs, ours = (own[by_time.n > 0] for own in by_time)
    *differences, p_value = mean_difference(ours - theirs, n, overlap)
    usual = theirs.sum() / n.sum()
    losses = np.maximum(usual + np.array([0, *differences]), 0)
    base, *scores = from_losses(metric, losses)
    pooled, low, high = np.divide(scores, base)
    # A mean of the series' scores is near the score of all their rounds, but is not the same.
    scale = ratio / pooled if metric.needs_series else 1.0
    return low * scale, high * scale, p_value


def most_regretted(test: Backtest) -> Method:
    """The expert against whom the rule's total loss is at its worst."""

    def excess(expert: Method) -> float:
        n, _, theirs, ours = test.board.regrets[expert]
        return float(abs(ours[0]) - abs(theirs[0])) if n[0] else -np.inf

    return max(test.board.regrets, key=excess)


def regret_in_score(test: Backtest) -> Regret:
    expert = most_regretted(test)
    sums = test.board.regrets[expert]
    (theirs,), (ours,) = sums.scores(test.metric)
    bound = None
    if test.scored_bound is not None:
        _, (at_most,) = sums._replace(ours=sums.loss + test.scored_bound).scores(test.metric)
        bound = float(at_most - theirs)
    return Regret(expert.name, float(ours - theirs), bound)
