"""From class probabilities to the labels that a metric rewards.

Probabilities that mean what they say give the counts that a decision can expect, with far less
noise than the truths give. So a decision is tuned on the mean of the two.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parimutuel.blending.blender import Cost
from parimutuel.blending.weights import Weights, shares_of_rows
from parimutuel.core.arrays import Floats, Integers, answered
from parimutuel.core.averages import sum_by
from parimutuel.core.losses import likeliest_class, of_truth

_TRUST_IN_TRUTHS = 0.5
_ROUNDS = 30
_NUDGE = 1e-6  # The step of a finite difference.
_ROUNDING = 1e-12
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
        # With the rows together in memory, since arithmetic along short rows is slow.
        return likeliest_class(self.scales * np.asfortranarray(evidence) + self.shifts)

    def apply(self, probabilities: Floats) -> Floats:
        """Probability 1 for each row's choice. An abstention stays one."""
        chosen = np.zeros(probabilities.shape)
        chosen[np.arange(len(chosen)), self.choose(probabilities)] = 1
        chosen[~answered(probabilities)] = np.nan
        return chosen

    def scaling(self, k: int, factor: float) -> "Decision":
        """With the scale of the class k multiplied."""
        scales = self.scales.copy()
        scales[k] *= factor
        return self._replace(scales=scales)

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


# From held-out probabilities, the truths' positions and the rows' weights.
Decider = Callable[[Floats, Integers, Weights], Decision]
CountScore = Callable[[Counts], Floats]  # It works along the last axis, which is the classes.


def count(chosen: Integers, y: Integers, n_classes: int, weight: Weights = None) -> Counts:
    shares = shares_of_rows(weight, len(y))
    return Counts(
        actual=sum_by(y, shares, n_classes),
        chosen=sum_by(chosen, shares, n_classes),
        hits=sum_by(y, shares * (chosen == y), n_classes),
    )


def likeliest(probabilities: Floats, y: Integers, weight: Weights = None) -> Decision:
    return Decision(np.ones(probabilities.shape[1]), np.zeros(probabilities.shape[1]))


def for_counts(
    score: CountScore, probabilities: Floats, y: Integers, weight: Weights = None
) -> Decision:
    """For any smooth score of the counts.

    The best decision is linear, with the score's own slopes as its terms, so Frank and Wolfe's
    method finds it (Narasimhan, Ramaswamy, Saha & Agarwal 2015).
    """
    rows = np.arange(len(y))
    n_classes = probabilities.shape[1]
    nudges = _NUDGE * np.eye(n_classes)
    beliefs = _beliefs(probabilities, y)
    shares = shares_of_rows(weight, len(y))
    actual = shares @ beliefs
    chosen = actual
    hits = shares @ (beliefs * probabilities)
    for t in range(_ROUNDS):
        now = np.full(n_classes, score(Counts(actual, chosen, hits)))
        decision = Decision(
            scales=(score(Counts(actual, chosen, hits + nudges)) - now) / _NUDGE,
            shifts=(score(Counts(actual, chosen + nudges, hits)) - now) / _NUDGE,
        )
        choice = decision.choose(probabilities)
        new_chosen = sum_by(choice, shares, n_classes)
        new_hits = sum_by(choice, shares * beliefs[rows, choice], n_classes)
        step = 2 / (t + 3)
        chosen = chosen + step * (new_chosen - chosen)
        hits = hits + step * (new_hits - hits)
    return decision


def for_kappa(
    grades: Floats, probabilities: Floats, y: Integers, weight: Weights = None
) -> Decision:
    """Quadratic kappa is best served by stretching the expected grade by 1/κ about the mean."""
    beliefs = _beliefs(probabilities, y)
    expected = beliefs @ grades
    shares = shares_of_rows(weight, len(y))
    mean = shares @ expected
    mean_square = shares @ beliefs @ grades**2
    kappa = 1.0
    for _ in range(_ROUNDS):
        shifts = -grades * (2 * (1 - kappa) * mean + kappa * grades)
        decision = Decision(2 * grades, shifts, grades)
        chosen = grades[decision.choose(probabilities)]
        covariance = float(shares @ (chosen * (expected - mean)))
        error_by_chance = mean_square + shares @ (chosen * (chosen - 2 * mean))
        reached = 2 * covariance / float(error_by_chance or 1)
        kappa = max((kappa + reached) / 2, _LEAST_KAPPA)
    return decision


def by_search(cost: Cost, probabilities: Floats, y: Integers, weight: Weights = None) -> Decision:
    """For a metric known only by its values: each class's scale in turn, or else cut points."""

    def cost_of(decision: Decision) -> float:
        return float(np.nan_to_num(cost(decision.apply(probabilities), y, weight), nan=np.inf))

    def costs_along(decision: Decision, k: int, factors: Floats) -> Floats:
        return np.array([cost_of(decision.scaling(k, factor)) for factor in factors])

    candidates = [_search_scales(cost_of, costs_along, probabilities)]
    n_classes = probabilities.shape[1]
    if n_classes > 2:  # They may be ordered grades.
        candidates.append(for_kappa(np.arange(float(n_classes)), probabilities, y, weight))
    return min(candidates, key=cost_of)


def by_counting(
    score: CountScore, probabilities: Floats, y: Integers, weight: Weights = None
) -> Decision:
    """The scales that `by_search` would find, with all of a class's factors counted at once."""
    n_classes = probabilities.shape[1]
    shares = shares_of_rows(weight, len(y))
    actual = sum_by(y, shares, n_classes)

    def cost_of(decision: Decision) -> float:
        return -float(score(count(decision.choose(probabilities), y, n_classes, weight)))

    def costs_along(decision: Decision, k: int, factors: Floats) -> Floats:
        evidence = decision.scales * np.asfortranarray(probabilities)
        own = evidence[:, k].copy()
        evidence[:, k] = -1
        other = likeliest_class(evidence)
        # Each row has its other class below some factor, and the class k from there on.
        turn = np.searchsorted(factors, of_truth(evidence, other) / np.maximum(own, 1e-300))

        def totals(of_other: Floats, of_own: Floats) -> Floats:
            n_turns = len(factors) + 1
            by_turn = np.bincount(turn * n_classes + other, of_other, n_turns * n_classes)
            # At each factor, the other classes keep the rows that turn later.
            later_turns = by_turn.reshape(n_turns, n_classes)[1:]
            found = later_turns[::-1].cumsum(axis=0)[::-1]
            found[:, k] = np.bincount(turn, of_own, n_turns).cumsum()[:-1]
            return found

        hits = totals(shares * (y == other), shares * (y == k))
        return -score(Counts(actual, totals(shares, shares), hits))

    return _search_scales(cost_of, costs_along, probabilities)


def _search_scales(
    cost_of: Callable[[Decision], float],
    costs_along: Callable[[Decision, int, Floats], Floats],
    probabilities: Floats,
) -> Decision:
    """Costs are averaged over neighbouring scales, so that a lucky few rows do not settle it."""
    n_classes = probabilities.shape[1]
    frequencies = np.einsum("tk->k", probabilities) / len(probabilities)
    plain = Decision(np.ones(n_classes), np.zeros(n_classes))
    balanced = plain._replace(scales=1 / (frequencies + 1e-12))
    best = min([plain, balanced], key=cost_of)
    factors = np.exp(np.linspace(-4, 4, 41) if n_classes == 2 else np.linspace(-2, 2, 17))
    rarest_first = np.argsort(frequencies)
    for k in rarest_first[: min(n_classes - 1, _MOST_SEARCHED)]:
        costs = costs_along(best, k, factors)
        cheapest = len(_SMOOTHING) // 2 + np.argmin(np.convolve(costs, _SMOOTHING, "valid"))
        unchanged = len(factors) // 2
        if costs[cheapest] < costs[unchanged] - _ROUNDING:
            best = best.scaling(k, factors[cheapest])
    return best


def _beliefs(probabilities: Floats, y: Integers) -> Floats:
    is_truth = y[:, None] == np.arange(probabilities.shape[1])
    return (1 - _TRUST_IN_TRUTHS) * probabilities + _TRUST_IN_TRUTHS * is_truth
