"""From class probabilities to the labels that a metric rewards.

Probabilities that mean what they say give the counts that a decision can expect, with far less
noise than the truths give. So a decision is tuned on the mean of the two.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, answered

_TRUST_IN_TRUTHS = 0.5
_ROUNDS, _NUDGE = 30, 1e-6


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
    columns = y, chosen, y[chosen == y]
    return Counts(*(np.bincount(it, minlength=n_classes) / len(y) for it in columns))


def likeliest(probabilities: Floats, y: Integers) -> Decision:
    return Decision(np.ones(probabilities.shape[1]), np.zeros(probabilities.shape[1]))


def for_counts(score: Callable[[Counts], Any], probabilities: Floats, y: Integers) -> Decision:
    """For any smooth score of the counts, whose last axis is the classes.

    The best decision is linear, with the score's own slopes as its terms, so Frank and Wolfe's
    method finds it (Narasimhan, Ramaswamy, Saha & Agarwal 2015).
    """
    rows, n_classes = np.arange(len(y)), probabilities.shape[1]
    beliefs = _beliefs(probabilities, y)
    actual, nudges = beliefs.mean(axis=0), _NUDGE * np.eye(n_classes)
    chosen, hits = actual, (beliefs * probabilities).mean(axis=0)
    for t in range(_ROUNDS):
        now = np.full(n_classes, score(Counts(actual, chosen, hits)))
        decision = Decision(
            (score(Counts(actual, chosen, hits + nudges)) - now) / _NUDGE,
            (score(Counts(actual, chosen + nudges, hits)) - now) / _NUDGE,
        )
        choice, step = decision.choose(probabilities), 2 / (t + 3)
        chosen = chosen + step * (np.bincount(choice, minlength=n_classes) / len(y) - chosen)
        hits = hits + step * (np.bincount(choice, beliefs[rows, choice], n_classes) / len(y) - hits)
    return decision


def for_kappa(grades: Floats, probabilities: Floats, y: Integers) -> Decision:
    """Quadratic kappa is best served by stretching the expected grade by 1/κ about the mean."""
    beliefs = _beliefs(probabilities, y)
    expected = beliefs @ grades
    mean, square = expected.mean(), (beliefs @ grades**2).mean()
    kappa = 1.0
    for _ in range(_ROUNDS):
        decision = Decision(2 * grades, -grades * (2 * (1 - kappa) * mean + kappa * grades), grades)
        said = grades[decision.choose(probabilities)]
        by_chance = square + (said**2).mean() - 2 * mean * said.mean()
        found = 2 * (said @ expected / len(y) - mean * said.mean()) / (by_chance or 1)
        kappa = max((kappa + found) / 2, 1e-3)
    return decision


def by_search(
    cost: Callable[[Floats, Integers], float], probabilities: Floats, y: Integers
) -> Decision:
    """For a metric known only by its values: each class's scale in turn, or else cut points.

    Costs are averaged over neighbouring scales, so that a lucky few rows do not settle it.
    """

    def cost_of(decision: Decision) -> float:
        return float(np.nan_to_num(cost(decision.apply(probabilities), y), nan=np.inf))

    n_classes, plain = probabilities.shape[1], likeliest(probabilities, y)
    best = balanced = plain._replace(scales=1 / (probabilities.mean(axis=0) + 1e-12))
    best = min([plain, balanced], key=cost_of)
    factors = np.exp(np.linspace(-4, 4, 41) if n_classes == 2 else np.linspace(-2, 2, 17))
    for k in np.argsort(probabilities.sum(axis=0))[: min(n_classes - 1, 10)]:
        is_k = np.arange(n_classes) == k
        trials = [best._replace(scales=best.scales * factor**is_k) for factor in factors]
        costs = np.convolve(list(map(cost_of, trials)), [1, 2, 3, 2, 1], "valid")
        best = min([best, trials[2 + int(np.argmin(costs))]], key=cost_of)
    ordered = for_kappa(np.arange(float(n_classes)), probabilities, y)
    return min([best, ordered] if n_classes > 2 else [best], key=cost_of)


def _beliefs(probabilities: Floats, y: Integers) -> Floats:
    is_truth = y[:, None] == np.arange(probabilities.shape[1])
    return (1 - _TRUST_IN_TRUTHS) * probabilities + _TRUST_IN_TRUTHS * is_truth
