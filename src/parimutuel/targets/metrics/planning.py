"""The measures of demand planners, which have no unit and allow for truths of zero."""

from functools import partial

import numpy as np

from parimutuel.blending.aim import LEAST_SQUARES, Aim
from parimutuel.blending.weights import Weights
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.errors import InputError
from parimutuel.targets.metric import Metric, Ratio, enrol
from parimutuel.targets.metrics.number import absolute_error, square_error


def _percent(share: float) -> float:
    return 100 * abs(share)


def symmetric_error(predictions: Floats, y: Truths) -> Floats:
    """From 0 to 2. To predict 0 for a truth of 0 is no error."""
    sizes = np.abs(predictions) + np.abs(y)
    return 2 * np.abs(predictions - y) / np.where(sizes > 0, sizes, 1)


def _share_of_truths(ratio: Ratio, predictions: Floats, y: Truths, weight: Weights = None) -> float:
    mean = partial(np.average, weights=weight)
    size = mean(np.abs(y))
    return _percent(mean(ratio.errors(predictions, y)) / size) if size else np.nan


def _over_truths(name: str, title: str, ratio: Ratio, learned_by: str, aim: Aim) -> Metric:
    return Metric(
        name,
        title,
        "number",
        from_loss=_percent,
        formula=partial(_share_of_truths, ratio),
        ratio=ratio,
        learned_by=learned_by,
        aim=aim,
    )


def _scaled(name: str, season: float) -> Metric:
    if season < 1 or season % 1:
        raise InputError(advice=f"give {{metric}} a whole number of dates, as in {name}@7")
    is_squared = name == "rmsse"
    return Metric(
        name if season == 1 else f"{name}@{season:g}",
        name.upper() if season == 1 else f"{name.upper()} (season {season:g})",
        "number",
        from_loss=np.sqrt if is_squared else np.abs,
        ratio=Ratio(square_error if is_squared else absolute_error, int(season)),
        learned_by="mse" if is_squared else "mae",
        at=partial(_scaled, name),
    )


_WAPE = _over_truths("wape", "WAPE (%)", Ratio(absolute_error), "mae", Aim(level=0.5))
# It is not convex, so no rule could learn by it.
_SMAPE = Metric("smape", "sMAPE (%)", "number", symmetric_error, _percent, learned_by="mae")
_BIAS = _over_truths(
    "bias", "absolute bias (%)", Ratio(np.subtract, is_signed=True), "mse", LEAST_SQUARES
)


def measures_for(metric: Metric) -> list[Metric]:
    """All five, with this metric's season if it has one."""
    season = (metric.ratio and metric.ratio.season) or 1
    return [_WAPE, _scaled("mase", season), _scaled("rmsse", season), _SMAPE, _BIAS]


enrol(*measures_for(_WAPE))
