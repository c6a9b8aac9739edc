"""Combining rows that come in no order."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.decisions import Decision
from parimutuel.blending.limits import Limits
from parimutuel.blending.predictions import Picked, Predictions, without
from parimutuel.blending.weights import Weights, weights_at
from parimutuel.blending.worth import Worth, design_effect
from parimutuel.core.arrays import Floats, Integers, Mask, Truths, any_answered
from parimutuel.core.parallel import at_most_rows, row_chunks
from parimutuel.targets.metric import Metric
from parimutuel.targets.screen import Wild, find_wild, learn_screen
from parimutuel.targets.screen.consensus import Consensus
from parimutuel.targets.screen.predictions import Screen
from parimutuel.targets.target import Target

# Past this many numbers, decisions and comparisons rest on a random sample of the rows.
_MOST_CELLS = 20_000_000
_LEAST_ROWS = 5000
_MOST_SPREADS = 8.0  # From the median, for a prediction with no record to count in the average.

_Array = TypeVar("_Array", Floats, Integers)


class Sample(NamedTuple):
    """Some rows of a history, in memory."""

    rows: Integers
    predictions: Floats
    y: Truths
    features: Floats | None
    weight: Weights
    groups: Integers | None

    def take(self, places: Integers) -> "Sample":
        return Sample(
            self.rows[places],
            self.predictions[places],
            self.y[places],
            _at(self.features, places),
            weights_at(self.weight, places),
            _at(self.groups, places),
        )

    def worth(self, target: Target, places: Integers | slice = slice(None)) -> Worth:
        weight = weights_at(self.weight, places)
        if self.groups is None:
            return Worth(weight)
        groups = self.groups[places]
        truths = target.certain(self.y[places])
        effect = design_effect(self.predictions[places], truths, weight, groups)
        return Worth(weight, groups, effect)

    def where(self, is_kept: Mask) -> "Sample":
        return self if is_kept.all() else self.take(np.flatnonzero(is_kept))

    def served_by(self, blender: Blender) -> Mask:
        """The rows that some member answers."""
        members = blender.members
        return any_answered(self.predictions if members.all() else self.predictions[:, members])

    def predicted_by(self, blender: Blender) -> Floats:
        """With its prior wherever no member answers, so that it can be scored on every row."""
        combined = np.full((len(self.y), *self.predictions.shape[2:]), blender.prior)
        is_served = self.served_by(blender)
        if is_served.any():
            served = self.where(is_served)
            combined[is_served] = blender.predict(served.predictions, served.features)
        return np.where(np.isnan(combined), blender.prior, combined)


@dataclass(frozen=True)
class History:
    """Predictions whose truth is known, with the wild values set aside."""

    target: Target
    predictions: Predictions
    y: Truths
    rows: Integers  # Their places among those that were given.
    wild: Wild  # Of all that were given.
    screen: Screen
    keeps_wild: bool = False
    features: Floats | None = None  # Of those rows, for a market with specialists.
    weight: Weights = None
    groups: Integers | None = None  # Rows of one group may be alike.
    limits: Limits | None = None  # Within which its predictions are kept.

    @classmethod
    def of(
        cls,
        target: Target,
        predictions: Predictions,
        y: Truths,
        *,
        keep_wild: bool = False,
        features: Floats | None = None,
        weight: Weights = None,
        groups: Integers | None = None,
    ) -> Self:
        if keep_wild:
            screen = Screen.lenient(target.base_rate(y), predictions.shape[1])
            wild = Wild(screen.find(target, predictions), np.zeros(len(y), bool))
        else:
            wild, screen = find_wild(target, predictions, y)
        rows = np.flatnonzero(~wild.truths)
        sound = without(predictions, wild.predictions, rows)
        features = _at(features, rows)
        return cls(
            target,
            sound,
            y[rows],
            rows,
            wild,
            screen,
            keep_wild,
            features,
            weights_at(weight, rows),
            _at(groups, rows),
        )

    def worth(self) -> Worth:
        if self.groups is None:
            return Worth(self.weight)
        return Worth(self.weight, self.groups, self.sample().worth(self.target).design_effect)

    def limited(self) -> Self:
        """For new rows that are like these, and not later ones that may break new ground."""
        if self.target.is_bounded or self.keeps_wild:
            return self
        return replace(self, limits=Limits.of(self.y))

    def sample(self) -> "Sample":
        """Rows that some model answers, as many as can be held."""
        most = max(_LEAST_ROWS, _MOST_CELLS // int(np.prod(self.predictions.shape[1:])))
        rows = at_most_rows(len(self.y), most)
        predictions = np.asarray(self.predictions[rows], dtype=float)
        is_answered = any_answered(predictions)
        sample = Sample(
            rows,
            predictions,
            self.y[rows],
            _at(self.features, rows),
            weights_at(self.weight, rows),
            _at(self.groups, rows),
        )
        return sample.where(is_answered)


class Combined(NamedTuple):
    """For new rows. A row that no member gave a sound answer for is NaN."""

    values: Floats
    wild: Mask  # (rows, models)


@dataclass(frozen=True)
class Combination:
    """All that was learned from a history."""

    target: Target
    blender: Blender
    screen: Screen
    decision: Decision | None = None  # From probabilities to the labels that the metric rewards.
    limits: Limits | None = None

    @classmethod
    def fit(
        cls,
        history: History,
        names: list[str],
        metric: Metric | None,
        max_agents: int | None = None,
    ) -> Self:
        blender = history.target.fit(
            history.predictions, history.y, names, metric, max_agents, history.worth()
        )
        return cls.around(blender, history, metric)

    @classmethod
    def around(cls, blender: Blender, history: History, metric: Metric | None) -> Self:
        """With a blender that is fitted already."""
        target = history.target
        screen = history.screen
        if not blender.members.all() and not history.keeps_wild:
            # New rows are judged among the members alone, since the others need not predict them.
            members = _only(history.predictions, blender.members)
            screen = learn_screen(target, members, history.y)
        decision = None
        if metric and metric.decider:
            decision = fit_decision(blender, history.sample(), metric)
        return cls(target, blender, screen, decision, history.limits)

    def predict(self, predictions: Predictions, features: Floats | None = None) -> Combined:
        """Classes come as probabilities, to which `decision` has yet to be applied."""
        members = _only(predictions, self.blender.members)
        wild = self.screen.find(self.target, members)
        sound = without(members, wild)
        n_rows = predictions.shape[0]
        chunks = row_chunks(n_rows, int(np.prod(predictions.shape[1:])))
        is_served = np.zeros(n_rows, bool)
        for rows in chunks:
            is_served[rows] = any_answered(sound[rows])
        if is_served.all():
            return self._limited(self.blender.decide(sound, features), wild)
        values = np.full((n_rows, *self.target.shape), np.nan)
        if is_served.any():
            served = np.flatnonzero(is_served)
            values[served] = self.blender.decide(Picked(sound, served), _at(features, served))
        return self._limited(values, wild)

    def _limited(self, values: Floats, wild: Mask) -> Combined:
        return Combined(self.limits.apply(values) if self.limits else values, wild)


def combine_unlearned(target: Target, predictions: Floats) -> Combined:
    """For models that have no record."""
    wild = Screen.without_record(target, predictions).find(target, predictions)
    is_left_out = wild
    # The average trims a quarter at each end, and a minority may be more.
    if not target.is_bounded:
        consensus = Consensus.of(target, predictions)
        is_left_out = wild | (consensus.distances > _MOST_SPREADS * consensus.spread[:, None])
    return Combined(target.robust_average(without(predictions, is_left_out)[:]), wild)


def fit_decision(blender: Blender, sample: Sample, metric: Metric) -> Decision | None:
    """From the blend's own probabilities on the rows that it was fitted on."""
    if metric.decider is None:
        return None
    return metric.decider(sample.predicted_by(blender), sample.y.astype(np.intp), sample.weight)


def _only(predictions: Predictions, models: Mask) -> Predictions:
    return without(predictions, np.broadcast_to(~models, predictions.shape[:2]))


def _at(values: _Array | None, rows: Integers) -> _Array | None:
    return None if values is None else values[rows]
