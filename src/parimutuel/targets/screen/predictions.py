"""Predictions that are far from the other models', and out of character for their own.

A prediction's departure is its distance from the row's median. For numbers it is in units of the
row's spread plus the median's usual miss. No truth is needed to judge a prediction, so rows that
are learned from and rows that are new are judged alike.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from parimutuel.blending.predictions import Predictions
from parimutuel.core.arrays import Floats, Integers, Mask, Truths
from parimutuel.core.averages import mean_of_given, quantile_of_given
from parimutuel.core.parallel import map_chunks, row_chunks
from parimutuel.targets.screen.consensus import Consensus
from parimutuel.targets.target import Target

# A model's limit is this many times the departure that it keeps within on 99 rows of 100.
_MARGIN = 4.0
_LEAST_LIMIT = 8.0
# However often a number departs beyond both of these, that does not become its model's character.
_FENCE = 30.0
_FENCE_OVER_MEDIAN = 10.0
# A model's whole batch is set aside if its mean departure is this many times its usual one, and
# at least the second number. In both means, no departure counts for more than `_LEAST_LIMIT`.
_STEADY_MARGIN = 3.0
_LEAST_STEADY_DEPARTURE = 0.75
# Fewer numbers than this have no majority. One is then wild only if it lies this many times as far
# from the base rate as any truth has.
_QUORUM = 3
_BEYOND_THE_TRUTHS = 5.0


@dataclass(frozen=True)
class Screen:
    """How far each model may go. Its arrays have an entry for each model."""

    limits: Floats  # On a departure.
    usual_departures: Floats
    reaches: Floats  # On the distance from the base rate, where there is no majority.
    base_rate: Floats
    usual_miss: float

    @classmethod
    def lenient(cls, base_rate: Floats, n_models: int) -> Self:
        """It sets aside only what would overflow."""
        no_limit = np.full(n_models, np.inf)
        return cls(no_limit, no_limit, no_limit, base_rate, 1.0)

    @classmethod
    def without_record(cls, target: Target, predictions: Floats) -> Self:
        """For models of which nothing is known but these predictions."""
        distances = Consensus.of(target, predictions).distances
        spreads = quantile_of_given(np.where(distances > 0, distances, np.nan), 0.5, axis=1)
        usual_spread = float(np.nan_to_num(quantile_of_given(spreads, 0.5, axis=0)))
        no_limit = np.full(predictions.shape[1], np.inf)
        fences = no_limit if target.is_bounded else np.full(predictions.shape[1], _FENCE)
        return cls(fences, no_limit, no_limit, np.zeros(target.shape), usual_spread)

    @classmethod
    def learn(cls, target: Target, predictions: Floats, y: Truths) -> Self:
        """From rows that have sound truths."""
        consensus = Consensus.of(target, predictions)
        truths = target.certain(y)
        base_rate = target.base_rate(y)
        reach_of_truths = target.distance(truths, base_rate).max() or np.inf
        from_base = target.distance(consensus.predictions, base_rate)
        own_reaches = _MARGIN * quantile_of_given(from_base, 0.5, axis=0)
        reaches = _BEYOND_THE_TRUTHS * np.fmax(reach_of_truths, own_reaches)

        misses = target.distance(consensus.centre, truths)
        is_sound = ~(from_base > reaches).any(axis=1) | (consensus.n_answers >= _QUORUM)
        usual_miss = float(np.nan_to_num(mean_of_given(misses[is_sound], axis=0)))
        units = _units(target, consensus, usual_miss)
        departures = _departures(target, consensus, usual_miss)
        own_misses = target.distance(consensus.predictions, truths[:, None])
        gains = (misses[:, None] - own_misses) / units

        record = departures
        if not target.is_bounded:
            medians = quantile_of_given(departures, 0.5, axis=0)
            fences = np.fmax(_FENCE, _FENCE_OVER_MEDIAN * medians)
            record = np.where(departures > fences, np.nan, departures)
        limits = np.fmax(_MARGIN * quantile_of_given(record, 0.99, axis=0), _LEAST_LIMIT)
        limits = _raised_for_right_calls(limits, departures, gains)
        capped = np.minimum(departures, _LEAST_LIMIT)
        usual = mean_of_given(np.where(departures > limits, np.nan, capped), axis=0)
        return cls(limits, np.nan_to_num(usual, nan=np.inf), reaches, base_rate, usual_miss)

    def find(
        self, target: Target, predictions: Predictions, batches: Integers | None = None
    ) -> Mask:
        """The wild ones, of shape (rows, models).

        `batches` numbers the rows that came together, from 0 and in order. By default all did.
        """
        n_rows, n_models = predictions.shape[:2]
        batch_of = np.zeros(n_rows, np.intp) if batches is None else batches
        is_wild = np.zeros((n_rows, n_models), bool)
        is_judged = np.zeros((n_rows, n_models), bool)

        def judge(rows: slice) -> tuple[Integers, Floats, Floats]:
            consensus = Consensus.of(target, predictions[rows])
            departures = _departures(target, consensus, self.usual_miss)
            is_judged[rows] = ~np.isnan(departures)
            is_wild[rows] = consensus.is_huge | (departures > self.limits)
            if not target.is_bounded:
                is_wild[rows] |= self._beyond_reach(target, consensus)
            present, starts = np.unique(batch_of[rows], return_index=True)
            capped = np.nan_to_num(np.minimum(departures, _LEAST_LIMIT))
            counts = np.add.reduceat(is_judged[rows].astype(float), starts)
            return present, counts, np.add.reduceat(capped, starts)

        counts = np.zeros((batch_of.max(initial=0) + 1, n_models))
        totals = np.zeros(counts.shape)
        chunks = row_chunks(n_rows, int(np.prod(predictions.shape[1:])))
        for present, chunk_counts, chunk_totals in map_chunks(judge, chunks, None):
            counts[present] += chunk_counts
            totals[present] += chunk_totals
        is_wild |= is_judged & self._is_steadily_off(counts, totals)[batch_of]

        # Where every model would go, nothing shows which are at fault.
        all_go = ~(is_judged & ~is_wild).any(axis=1, keepdims=True)
        return is_wild & ~(all_go & is_judged)

    def _beyond_reach(self, target: Target, consensus: Consensus) -> Mask:
        """In the rows that have no majority, unless a second model bears it out."""
        is_beyond = np.zeros(consensus.distances.shape, bool)
        rows = np.flatnonzero(consensus.n_answers < _QUORUM)
        found = target.distance(consensus.predictions[rows], self.base_rate) > self.reaches
        is_beyond[rows] = found & (found.sum(axis=1, keepdims=True) == 1)
        return is_beyond

    def _is_steadily_off(self, counts: Floats, totals: Floats) -> Mask:
        """From each batch's departures for each model."""
        counts = np.maximum(counts, 1)
        by_chance = _LEAST_LIMIT / np.sqrt(counts)  # So one row alone is never enough.
        allowed = np.maximum(_STEADY_MARGIN * self.usual_departures, _LEAST_STEADY_DEPARTURE)
        return totals / counts > allowed + by_chance


def _units(target: Target, consensus: Consensus, usual_miss: float) -> Floats:
    if target.is_bounded:
        return np.ones((len(consensus.spread), 1))
    return np.maximum(consensus.spread + usual_miss, 1e-150)[:, None]


def _departures(target: Target, consensus: Consensus, usual_miss: float) -> Floats:
    """NaN also in a row that has too few answers to judge by."""
    # Of two probabilities, the distance itself blames the one that is too sure.
    quorum = 2 if target.is_bounded else _QUORUM
    departures = consensus.distances / _units(target, consensus, usual_miss)
    departures[consensus.n_answers < quorum] = np.nan
    return departures


def _raised_for_right_calls(limits: Floats, departures: Floats, gains: Floats) -> Floats:
    """A model may know of rare events. It keeps its bold calls if, on the whole, they paid."""
    is_bold = departures > limits
    raised = _MARGIN * np.where(is_bold & (gains > 0), departures, 0).max(axis=0)
    total_gain = np.where(is_bold & (departures <= raised), gains, 0).sum(axis=0)
    return np.where(total_gain > _LEAST_LIMIT, raised, limits)
