"""What could have been done with a table of forecasts, knowing every truth."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from parimutuel.combining.dated import Rounds
from parimutuel.core.arrays import Floats, any_answered
from parimutuel.core.parallel import at_most_rows
from parimutuel.experts.best_blend import fill_with_mean
from parimutuel.experts.oracle import oracle
from parimutuel.targets.rule_terms import RuleTerms

SWITCHES = 5
MOST_EXPERTS_FOR_BLENDS = 1000  # The work grows as the cube of their number.
# Under these losses a best blend is a linear program, which is slow past this many forecasts.
_PIECEWISE_LOSSES = {"absolute", "percentage", "pinball"}
_MOST_FOR_PROGRAM = 50_000
_LEAST_ROUNDS = 100


class Oracles(NamedTuple):
    losses: dict[str, Floats]  # Round by round, for each kind of oracle.
    n_sampled: int | None = None  # The rounds that the blends were fitted on, if not all.


def find_oracles(rounds: Rounds, terms: RuleTerms, losses: Callable[[Floats], Floats]) -> Oracles:
    """There are none unless the metric is one of the rules' own losses."""
    scored = np.flatnonzero(any_answered(rounds.forecasts) & ~np.isnan(rounds.y))
    if not scored.size or not terms.is_metric or not isinstance(terms.loss, str):
        return Oracles({})
    target = rounds.target
    forecasts = terms.to_rule(rounds.forecasts)
    y = terms.truth_to_rule(rounds.y)
    best = partial(oracle, loss=terms.loss, quantiles=terms.quantiles, switches=SWITCHES)
    found = {kind: best(forecasts, y, kind=kind).forecasts for kind in ("expert", "shifting")}

    sample = scored
    if terms.loss in _PIECEWISE_LOSSES:
        most = max(_MOST_FOR_PROGRAM // len(target.columns), _LEAST_ROUNDS)
        sample = scored[at_most_rows(len(scored), most)]
    if len(rounds.experts) <= MOST_EXPERTS_FOR_BLENDS:
        filled = fill_with_mean(np.moveaxis(forecasts, 1, -1))
        for kind in ["convex"] if target.is_bounded else ["convex", "linear"]:
            found[kind] = filled @ best(forecasts[sample], y[sample], kind=kind).weights
    if target.is_bounded:  # Against rounding.
        found = {kind: blend.clip(0, 1) for kind, blend in found.items()}
    each = {kind: losses(terms.from_rule(blend)) for kind, blend in found.items()}
    return Oracles(each, len(sample) if len(sample) < len(scored) else None)
