"""What could have been done with a table of forecasts, knowing every truth."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Floats, any_answered
from parimutuel.core.averages import mean_of_given
from parimutuel.core.parallel import at_most_rows
from parimutuel.experts.best_blend import fill_with_mean
from parimutuel.experts.oracle import best_sequence, oracle
from parimutuel.targets.rule_terms import RuleTerms

SWITCHES = 5
MOST_EXPERTS_FOR_BLENDS = 1000  # The work grows as the cube of their number.
# Under these losses a best blend is a linear program, which is slow past this many forecasts.
_PIECEWISE_LOSSES = {"absolute", "percentage", "pinball"}
_MOST_FOR_PROGRAM = 50_000
_LEAST_ROUNDS = 100


class Blends(NamedTuple):
    """The best fixed weights, convex and linear."""

    terms: RuleTerms
    weights: dict[str, Floats]
    n_fitted: int  # The rounds that they were fitted on.

    def forecasts(self, rounds: Rounds) -> Iterator[tuple[str, Floats]]:
        filled = fill_with_mean(np.moveaxis(self.terms.to_rule(rounds.forecasts), 1, -1))
        for kind, weights in self.weights.items():
            blend = filled @ weights
            if rounds.target.is_bounded:  # Against rounding.
                blend = blend.clip(0, 1)
            yield kind, self.terms.from_rule(blend)


def find_blends(rounds: Rounds, terms: RuleTerms) -> Blends | None:
    """There is no hindsight unless the metric is one of the rules' own losses."""
    rows = np.flatnonzero(any_answered(rounds.forecasts) & ~np.isnan(rounds.y))
    if not rows.size or not terms.is_metric or not isinstance(terms.loss, str):
        return None
    target = rounds.target
    if terms.loss in _PIECEWISE_LOSSES:
        most = max(_MOST_FOR_PROGRAM // len(target.columns), _LEAST_ROUNDS)
        rows = rows[at_most_rows(len(rows), most)]
    kinds = ["convex"] if target.is_bounded else ["convex", "linear"]
    if len(rounds.experts) > MOST_EXPERTS_FOR_BLENDS:
        kinds = []
    forecasts = terms.to_rule(rounds.forecasts[rows])
    y = terms.truth_to_rule(rounds.y[rows])
    weights = {
        kind: oracle(forecasts, y, kind=kind, loss=terms.loss, quantiles=terms.quantiles).weights
        for kind in kinds
    }
    return Blends(terms, weights, len(rows))


def as_if_awake(
    each: list[Floats], rounds: Rounds, terms: RuleTerms, losses: Callable[[Floats], Floats]
) -> list[Floats]:
    """Each expert's losses, with the mean's where it sleeps, and 0 where nothing is scored."""
    if not any(np.isnan(own).any() for own in each):
        return each
    of_mean = losses(terms.from_rule(mean_of_given(terms.to_rule(rounds.forecasts))))
    of_mean[np.isnan(of_mean)] = 0
    return [np.where(np.isnan(own), of_mean, own) for own in each]


def least_losses(by_time: Floats) -> dict[str, float]:
    """Of the best expert, and of the best sequence, which switches only between times."""
    sequence = best_sequence(by_time, SWITCHES)
    return {
        "expert": float(by_time.sum(axis=0).min()),
        "shifting": float(by_time[np.arange(len(by_time)), sequence].sum()),
    }
