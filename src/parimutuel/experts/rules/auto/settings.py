"""What `auto` believes before any truth, for each loss."""

import numpy as np

from parimutuel.experts.losses import ABSOLUTE, BRIER, LOG, OWN, PERCENTAGE, PINBALL, Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rules.auto.judge import Brief
from parimutuel.experts.rules.auto.rule import Auto
from parimutuel.experts.rules.auto.waves import Response

# Fitted on thirteen seasons of six hubs, by `benchmarks/fit_waves.py`.
RESPONSE = Response(surprise=0.26, lag=-0.29, tails=0.44, height=0.42, miss=0.14)


@rule("auto", joins=True, design=3)
def make_auto(loss: Loss, shared: bool) -> Auto:
    # A class says far less than a number does, so it is remembered for longer.
    are_classes = loss.kind in (LOG, BRIER)
    blend_priors = np.log(_odds_of_blends(loss))
    correction_priors = np.log(_odds_of_corrections(loss))
    return Auto(
        blending=Brief(blend_priors, 0.999 if are_classes else 0.98, by_tangent=False),
        correcting=Brief(correction_priors, 0.999 if are_classes else 0.995, by_tangent=True),
        skill_discount=0.99 if are_classes else 0.95,
        band=0.4 if loss.kind == PINBALL else 0.2,
        response=RESPONSE,
        # ML-Poly's intervals do not hold, and a user's loss may refuse a made-up truth.
        guards_closely=not shared and loss.kind not in (PINBALL, OWN),
    )


def _odds_of_blends(loss: Loss) -> list[float]:
    """In the order of `blends.py`. A median suits a loss with a kink, and not probabilities."""
    if loss.kind in (ABSOLUTE, PERCENTAGE, PINBALL):
        return [1, 1, 1, 1, 4, 48, 1, 2]
    if loss.kind in (LOG, BRIER):
        return [4, 1, 1, 8, 2, 1, 1, 1]
    return [3, 3, 2, 2, 8, 8, 1, 2]


def _odds_of_corrections(loss: Loss) -> list[float]:
    """In the order of `corrections.py`. What is learned on the way up a wave fails at its peak."""
    if loss.kind == PINBALL:
        return [8, 1, 8, 160]
    return [1, 1, 4] if loss.kind in (LOG, BRIER) else [1, 1, 2]
