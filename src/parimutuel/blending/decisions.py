"""From class probabilities to the labels that a metric rewards.

Probabilities that mean what they say give the counts that a decision can expect, with far less
noise than the truths give. So a decision is tuned on the mean of the two.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, answered

_TRUST_IN_TRUTHS = 0.5
_ROUNDS = 30
_NUDGE = 1e-6  # The step of a finite difference.
_LEAST_KAPPA = 1e-3
_MOST_SEARCHED = 10  # classes, from the rarest
_SMOOTHING = (1, 2, 3, 2, 1)  # The weights of neighbouring scales' costs.


class Decision(NamedTuple):
    """Choose the class of the highest `scales[k] · evidence + shifts[k]`.

    The evidence is the class's own probability; or, given `grades`, the expected grade.
    """

    scales: Floats
    shifts: Floats
    grades: Floats | None = None

    def choose(self, probabilities: Floats) -> Integers:
        evidence = probabilities if self.grades is None else (probabilities @ self.grades)[:, None]
        return np.argmax(self.scales * evidence + self.shifts, axis=1)

    def apply(self, probabilities: Floats) -> Floats:
        """Probability 1 for each row's choice. An abstention stays one."""
        chosen = np.zeros(probabilities.shape)
        chosen[np.arange(len(chosen)), self.choose(probabilities)] = 1
        chosen[~answered(probabilities)] = np.nan
        return chosen

    @property
    def cuts(self) -> Floats:
        """Where the choice changes: in the expected grade, or the second class's probability."""
        if self.grades is None:
            return (self.scales[:1] - np.diff(self.shifts)) / self.scales.sum()
        order = np.argsort(self.grades)
        return -np.diff(self.shifts[order]) / np.diff(self.scales[order])


class Counts(NamedTuple):
    """For each class, the shares of the rows that have it, are given it, and both."""

    actual: Floats
    chosen: Floats
    hits: Floats


# From held-out probabilities and the truths' positions.
Decider = Callable[[Floats, Integers], Decision]


def count(chosen: Integers, y: Integers, n_classes: int) -> Counts:
    def shares(classes: Integers) -> Floats:
        return np.bincount(classes, minlength=n_classes) / len(y)

    return Counts(actual=shares(y), chosen=shares(chosen), hits=shares(y[chosen == y]))


def likeliest(probabilities: Floats, y: Integers) -> Decision:
    return Decision(np.ones(probabilities.shape[1]), np.zeros(probabilities.shape[1]))


def for_counts(
    score: Callable[[Counts], float | Floats], probabilities: Floats, y: Integers
) -> Decision:
    """For any smooth score of the counts, whose last axis is the classes.

    The best decision is linear, with the score's own slopes as its terms, so Frank and Wolfe's
    method finds it (Narasimhan, Ramaswamy, Saha & Agarwal 2015).
    """
    rows = np.arange(len(y))
    n_classes = probabilities.shape[1]
    nudges = _NUDGE * np.eye(n_classes)
    beliefs = _beliefs(probabilities, y)
    actual = beliefs.mean(axis=0)
    chosen = actual
    hits = (beliefs * probabilities).mean(axis=0)
    for t in range(_ROUNDS):
        now = np.full(n_classes, score(Counts(actual, chosen, hits)))
        decision = Decision(
            scales=(score(Counts(actual, chosen, hits + nudges)) - now) / _NUDGE,
            shifts=(score(Counts(actual, chosen + nudges, hits)) - now) / _NUDGE,
        )
        choice = decision.choose(probabilities)
        new_chosen = np.bincount(choice, minlength=n_classes) / len(y)
        new_hits = np.bincount(choice, beliefs[rows, choice], n_classes) / len(y)
        step = 2 / (t + 3)
        chosen = chosen + step * (new_chosen - chosen)
        hits = hits + step * (new_hits - hits)
    return decision


def for_kappa(grades: Floats, probabilities: Floats, y: Integers) -> Decision:
    """Quadratic kappa is best served by stretching the expected grade by 1/κ about the mean."""
    beliefs = _beliefs(probabilities, y)
    expected = beliefs @ grades
    mean = expected.mean()
    mean_square = (beliefs @ grades**2).mean()
    kappa = 1.0
    for _ in range(_ROUNDS):
        shifts = -grades * (2 * (1 - kappa) * mean + kappa * grades)
        decision = Decision(2 * grades, shifts, grades)
        chosen = grades[decision.choose(probabilities)]
        covariance = chosen @ expected / len(y) - mean * chosen.mean()
        error_by_chance = mean_square + (chosen**2).mean() - 2 * mean * chosen.mean()
        reached = 2 * covariance / (error_by_chance or 1)
        kappa = max((kappa + reached) / 2, _LEAST_KAPPA)
    return decision


def by_search(
    cost: Callable[[Floats, Integers], float], probabilities: Floats, y: Integers
) -> Decision:
    """For a metric known only by its values: each class's scale in turn, or else cut points.

    Costs are averaged over neighbouring scales, so that a lucky few rows do not settle it.
    """

    def cost_of(decision: Decision) -> float:
        return float(np.nan_to_num(cost(decision.apply(probabilities), y), nan=np.inf))

    n_classes = probabilities.shape[1]
    plain = likeliest(probabilities, y)
    balanced = plain._replace(scales=1 / (probabilities.mean(axis=0) + 1e-12))
    best = min([plain, balanced], key=cost_of)
    factors = np.exp(np.linspace(-4, 4, 41) if n_classes == 2 else np.linspace(-2, 2, 17))
    rarest_first = np.argsort(probabilities.sum(axis=0))
    for k in rarest_first[: min(n_classes - 1, _MOST_SEARCHED)]:
        is_k = np.arange(n_classes) == k
        trials = [
            best._replace(scales=np.where(is_k, best.scales * factor, best.scales))
            for factor in factors
        ]
        costs = np.convolve([cost_of(trial) for trial in trials], _SMOOTHING, "valid")
        cheapest = trials[len(_SMOOTHING) // 2 + int(np.argmin(costs))]
        best = min([best, cheapest], key=cost_of)
    candidates = [best]
    if n_classes > 2:  # They may be ordered grades.
        candidates.append(for_kappa(np.arange(float(n_classes)), probabilities, y))
    return min(candidates, key=cost_of)


def _beliefs(probabilities: Floats, y: Integers) -> Floats:
    is_truth = y[:, None] == np.arange(probabilities.shape[1])
    return (1 - _TRUST_IN_TRUTHS) * probabilities + _TRUST_IN_TRUTHS * is_truth
