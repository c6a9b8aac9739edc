"""The metric of quantiles, which depends on their levels."""

from collections.abc import Sequence

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.evaluation.metric import Metric
from parimutuel.experts.losses import losses_of
from parimutuel.experts.problem import Problem


def for_levels(levels: Sequence[float]) -> Metric:
    """The mean pinball loss; or twice that, the weighted interval score, for central intervals."""
    is_central = (
        len(levels) > 1 and len(levels) % 2 and np.allclose(np.add(levels, levels[::-1]), 1)
    )
    name, title, factor = ("wis", "WIS", 2) if is_central else ("pinball", "pinball loss", 1)
    loss = Problem("pinball", (len(levels),), levels, None).loss

    def measure(quantiles: Floats, y: Floats) -> float:
        return float(factor * losses_of(loss, quantiles.reshape(len(y), -1, 1), y).mean())

    return Metric(name, title, "quantiles", measure, False, "pinball", lambda it: factor * it)
