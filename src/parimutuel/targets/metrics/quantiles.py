"""Metrics of quantiles, which depend on their levels."""

from dataclasses import replace
from functools import partial

import numpy as np

from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.losses import pinball_loss
from parimutuel.targets.metric import Metric, enrol
from parimutuel.targets.target import Target


def mean_pinball_loss(quantiles: Floats, y: Truths, levels: Floats) -> Floats:
    return pinball_loss(quantiles, y[:, None], levels).mean(axis=1)


def _at_levels(metric: Metric, target: Target) -> Metric:
    return replace(metric, row_loss=partial(mean_pinball_loss, levels=np.array(target.levels)))


_PINBALL = Metric(
    "mean_pinball",
    "pinball loss",
    "quantiles",
    aliases=("pinball",),
    rule_loss="pinball",
    meaning="How far each quantile is from the truth. A miss on its unlikely side costs more.",
)
# For a median and central intervals, twice the mean pinball loss is the weighted interval score.
_WIS = Metric(
    "wis",
    "WIS",
    "quantiles",
    from_loss=lambda loss: 2 * loss,
    rule_loss="pinball",
    meaning=(
        "The weighted interval score is an error in the truth's own units. It adds the width of a "
        "forecast's intervals to a penalty for each that misses the truth."
    ),
)

enrol(
    replace(_PINBALL, for_target=partial(_at_levels, _PINBALL)),
    replace(_WIS, for_target=partial(_at_levels, _WIS)),
)
