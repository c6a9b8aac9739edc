"""Predictions that are far from the other models', and out of character for their own.

A prediction's departure is its distance from the row's median. For numbers it is in units of the
row's spread plus the median's usual miss. No truth is needed to judge a prediction, so rows that
are learned from and rows that are new are judged alike.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from parimutuel.blending.predictions import Predictions
from parimutuel.core.arrays import Floats, Mask, Truths
from parimutuel.core.averages import mean_of_given, median_of_given, quantile_of_given
from parimutuel.core.parallel import at_most_rows, map_chunks, row_chunks
from parimutuel.targets.screen.consensus import Consensus, TruthRange
from parimutuel.targets.target import Target

# A model's limit is this many times the departure that it keeps within on 99 rows of 100.
_MARGIN = 4.0
_LEAST_LIMIT = 8.0
# However often a number departs beyond both of these, that does not become its model's character.
_FENCE = 30.0
_FENCE_OVER_MEDIAN = 10.0
# A model's calls beyond its limit have paid once they gain this much over the median. For
# probabilities it is the logarithm of a likelihood ratio, which luck reaches one time in 20.
PAYOFF = 3.0
# A limit is doubled, at most twice, while the octave below it is well filled.
_MOST_DOUBLINGS = 2
_LEAST_IN_OCTAVE = 3
_LEAST_SHARE_OF_NEXT_OCTAVE = 0.25
# A model's whole table has gone astray if its mean departure is this many times its usual one, and
# at least the second number, and it no longer rises and falls with the median.
_STEADY_MARGIN = 3.0
_LEAST_STEADY_DEPARTURE = 0.25
_LEAST_CORRELATION = 0.25
_LEAST_SHARE_OF_VARIATION = 0.2
_FEW_ROWS = 10
_LONE_REACHES = 5.0  # How far a stranger's lone answer may go.
# A screen is learned from a sample of this many numbers.
_MOST_CELLS = 2_000_000
_LEAST_ROWS = 500


def count_sample_rows(predictions: Predictions) -> int:
    return max(_LEAST_ROWS, _MOST_CELLS // int(np.prod(predictions.shape[1:])))


@dataclass(frozen=True)
class Screen:
    """How far each model may go."""

    limits: Floats  # On each model's departure.
    usual_departures: Floats  # Each model's mean, with none counted as more than `_LEAST_LIMIT`.
    base_rate: Floats
    usual_miss: float
    usual_gap: float = 0.0  # Between two models. It widens the unit in a row that has only two.
    truths_reach: float = np.inf  # From the base rate.
    lone_reach: float = np.inf  # The same, for a prediction that has no other beside it.
    truths_bounds: Floats | None = None  # The least and the greatest.

    @classmethod
    def lenient(cls, base_rate: Floats, n_models: int) -> Self:
        """It sets aside only what would overflow."""
        no_limit = np.full(n_models, np.inf)
        return cls(no_limit, no_limit, base_rate, 1.0)

    @classmethod
    def without_record(cls, target: Target, predictions: Floats) -> Self:
        """For models of which nothing is known but these predictions."""
        distances = Consensus.of(target, predictions).distances
        spreads = quantile_of_given(np.where(distances > 0, distances, np.nan), 0.5, axis=1)
        usual_spread = _median(spreads)
        no_limit = np.full(predictions.shape[1], np.inf)
        fences = no_limit if target.is_bounded else np.full(predictions.shape[1], _FENCE)
        return cls(fences, no_limit, np.zeros(target.shape), usual_spread)

    @classmethod
    def learn(cls, target: Target, predictions: Floats, y: Truths) -> Self:
        """From rows that have sound truths."""
        truths = target.certain(y)
        screen = cls.lenient(target.base_rate(y), predictions.shape[1])
        if not target.is_bounded:
            reach = float(target.distance(truths, screen.base_rate).max())
            bounds = np.array([truths.min(axis=0), truths.max(axis=0)])
            screen = replace(screen, truths_reach=reach or np.inf, truths_bounds=bounds)
        consensus = screen._consult(target, predictions)
        usual_reach = _median(target.distance(consensus.centre, screen.base_rate))
        screen = replace(screen, lone_reach=_FENCE * max(screen.truths_reach, usual_reach))

        misses = target.distance(consensus.centre, truths)
        misses[screen._is_lone_beyond(target, consensus)] = np.nan
        usual_miss = float(np.nan_to_num(mean_of_given(misses, axis=0)))
        usual_gap = 2 * _median(consensus.spread[consensus.n_answers > 1])
        screen = replace(screen, usual_miss=usual_miss, usual_gap=usual_gap)

        departures = screen._departures(target, consensus)
        gains = screen._gains(target, consensus, y)
        limits = _raised_for_right_calls(_usual_limits(target, departures), departures, gains)
        capped = np.minimum(departures, _LEAST_LIMIT)
        usual = mean_of_given(np.where(departures > limits, np.nan, capped), axis=0)
        return replace(screen, limits=limits, usual_departures=np.nan_to_num(usual, nan=np.inf))

    def within_reach_of(self, target: Target, seen: Floats) -> Self:
        """With these predictions in place of truths, to judge the rows that have no majority."""
        centre = target.median(seen[None])[0]
        reach = float(target.distance(seen, centre).max())
        if len(seen) < _FEW_ROWS or not reach:  # Their size must then stand for their range.
            reach = max(reach, float(np.abs(seen).max()), self.usual_miss) or np.inf
        return replace(
            self,
            base_rate=centre,
            usual_gap=reach / _FEW_ROWS,
            truths_reach=reach,
            lone_reach=_LONE_REACHES * reach,
            truths_bounds=np.array([seen.min(axis=0), seen.max(axis=0)]),
        )

    def find(self, target: Target, predictions: Predictions) -> Mask:
        """The wild ones among rows that came together, of shape (rows, models)."""
        n_rows = predictions.shape[0]
        excess = np.empty(predictions.shape[:2], np.float32)
        is_wild = np.empty(excess.shape, bool)

        def judge(rows: slice) -> None:
            is_wild[rows], excess[rows] = self.measure(target, predictions[rows])

        map_chunks(judge, row_chunks(n_rows, int(np.prod(predictions.shape[1:]))), None)
        is_judged = ~np.isnan(excess)
        is_beyond = excess > _allowed_excess(excess)
        # The rest of a table that is mostly wild is near the others only by chance.
        is_astray = is_beyond.sum(axis=0) > np.maximum(is_judged.sum(axis=0) / 2, _FEW_ROWS)
        sample = at_most_rows(n_rows, count_sample_rows(predictions))
        is_astray |= self._has_lost_touch(target, predictions[sample])
        is_beyond |= is_judged & is_astray
        return is_wild | unless_all(is_beyond, is_judged)

    def measure(self, target: Target, predictions: Floats) -> tuple[Mask, Floats]:
        """For each row alone: what is surely wild, and each departure over its model's limit."""
        consensus = self._consult(target, predictions)
        is_lone = self._is_lone_beyond(target, consensus)
        is_wild = consensus.is_void | (is_lone[:, None] & ~np.isnan(consensus.distances))
        excess = self._departures(target, consensus) / self.limits
        if not target.is_bounded:
            is_doubtful = (excess > 1) & (excess <= 2**_MOST_DOUBLINGS)
            excess[_find_seconded(target, consensus, is_doubtful)] = 1
        return is_wild, np.minimum(excess, np.finfo(np.float32).max)

    def gains(self, target: Target, predictions: Floats, y: Truths) -> Floats:
        """How much nearer than the median each prediction came to the truth."""
        return self._gains(target, self._consult(target, predictions), y)

    def _consult(self, target: Target, predictions: Floats) -> Consensus:
        if self.truths_bounds is None:
            return Consensus.of(target, predictions)
        truths = TruthRange(self.base_rate, self.truths_reach, *self.truths_bounds)
        return Consensus.of(target, predictions, truths)

    def _is_lone_beyond(self, target: Target, consensus: Consensus) -> Mask:
        is_beyond = target.distance(consensus.centre, self.base_rate) > self.lone_reach
        return is_beyond & (consensus.n_answers == 1)

    def _units(self, target: Target, consensus: Consensus) -> Floats:
        if target.is_bounded:
            return np.ones((len(consensus.spread), 1))
        gaps = np.where(consensus.n_answers == 2, self.usual_gap, 0)
        return np.maximum(consensus.spread + gaps + self.usual_miss, 1e-150)[:, None]

    def _departures(self, target: Target, consensus: Consensus) -> Floats:
        """NaN also for a prediction that has no other beside it."""
        departures = consensus.distances / self._units(target, consensus)
        departures[consensus.n_answers < 2] = np.nan
        return departures

    def _gains(self, target: Target, consensus: Consensus, y: Truths) -> Floats:
        truths = target.certain(y)
        misses = target.distance(consensus.centre, truths)
        own_misses = target.distance(consensus.predictions, truths[:, None])
        return (misses[:, None] - own_misses) / self._units(target, consensus)

    def _has_lost_touch(self, target: Target, predictions: Floats) -> Mask:
        """As a table does that is shuffled or in logarithms. One that sees further does not."""
        consensus = self._consult(target, predictions)
        departures = self._departures(target, consensus)
        counts = np.maximum((~np.isnan(departures)).sum(axis=0), 1)
        by_chance = np.where(counts < _FEW_ROWS, np.inf, 2 / np.sqrt(counts))
        allowed = np.maximum(_STEADY_MARGIN * self.usual_departures, _LEAST_STEADY_DEPARTURE)
        is_off = mean_of_given(np.minimum(departures, _LEAST_LIMIT), axis=0) > allowed + by_chance
        for model in np.flatnonzero(is_off):
            rows = ~np.isnan(departures[:, model])
            own = consensus.predictions[rows, model]
            is_off[model] = not _moves_with(own, consensus.centre[rows])
        return is_off


def unless_all(is_beyond: Mask, is_judged: Mask) -> Mask:
    """Where every model would go, nothing shows which are at fault."""
    return is_beyond & (is_judged & ~is_beyond).any(axis=1, keepdims=True)


def _median(values: Floats) -> float:
    """Of those that are given, and 0 if none is."""
    given = values[~np.isnan(values)]
    return float(np.median(given)) if given.size else 0.0


def _usual_limits(target: Target, departures: Floats) -> Floats:
    if not target.is_bounded:
        fences = np.fmax(_FENCE, _FENCE_OVER_MEDIAN * quantile_of_given(departures, 0.5, axis=0))
        departures = np.where(departures > fences, np.nan, departures)
    return np.fmax(_MARGIN * quantile_of_given(departures, 0.99, axis=0), _LEAST_LIMIT)


def _raised_for_right_calls(limits: Floats, departures: Floats, gains: Floats) -> Floats:
    """A model may know of rare events. It keeps its bold calls if, on the whole, they paid."""
    is_bold = departures > limits
    raised = _MARGIN * np.where(is_bold & (gains > 0), departures, 0).max(axis=0)
    total_gain = np.where(is_bold & (departures <= raised), gains, 0).sum(axis=0)
    return np.where(total_gain > PAYOFF, raised, limits)


def _find_seconded(target: Target, consensus: Consensus, cells: Mask) -> Mask:
    """Those of the cells that another model comes near, as when two extrapolate.

    One that says the very same is no witness, since both may stand for a missing value.
    """
    is_seconded = np.zeros(cells.shape, bool)
    for model in np.flatnonzero(cells.any(axis=0)):
        rows = np.flatnonzero(cells[:, model])
        predictions = consensus.predictions[rows]
        gaps = target.distance(predictions, predictions[:, [model]])
        is_near = (gaps > 0) & (gaps < consensus.distances[rows, model, None] / 2)
        is_seconded[rows, model] = is_near.any(axis=1)
    return is_seconded


def _allowed_excess(excess: NDArray[np.float32]) -> Floats:
    """Slips stand apart. Departures that grow by degrees are a long tail, or new ground."""
    allowed = np.ones(excess.shape[1])
    for _ in range(_MOST_DOUBLINGS):
        over_half, over, over_twice = ((excess > k * allowed).sum(axis=0) for k in (0.5, 1, 2))
        needed = np.maximum(_LEAST_IN_OCTAVE, _LEAST_SHARE_OF_NEXT_OCTAVE * (over - over_twice))
        allowed[over_half - over >= needed] *= 2
    return allowed


def _moves_with(own: Floats, centre: Floats) -> bool:
    own_variation, variation = (
        np.nanmean(np.abs(values - median_of_given(values, axis=0))) for values in (own, centre)
    )
    if own_variation < _LEAST_SHARE_OF_VARIATION * variation:
        return False
    return _rank_correlation(own, centre) >= _LEAST_CORRELATION


def _rank_correlation(first: Floats, second: Floats) -> float:
    """Over the rows, pooled over a prediction's numbers. It is 0 if either is constant."""
    ranks = [_centred_ranks(values.reshape(len(values), -1)) for values in (first, second)]
    size = np.linalg.norm(ranks[0]) * np.linalg.norm(ranks[1])
    return float(np.vdot(*ranks) / size) if size else 0.0


def _centred_ranks(values: Floats) -> Floats:
    from scipy.stats import rankdata  # Slow to import, and seldom needed.

    return np.nan_to_num(rankdata(values, axis=0, nan_policy="omit") - (len(values) + 1) / 2)
