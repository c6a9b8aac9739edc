"""Metrics of predictions of a number."""

from functools import partial

import numpy as np

from parimutuel.blending.aim import LEAST_SQUARES, Aim
from parimutuel.blending.weights import Weights
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.errors import InputError
from parimutuel.core.losses import pinball_loss
from parimutuel.targets.metric import Metric, Undefined, enrol


def square_error(predictions: Floats, y: Truths) -> Floats:
    return (predictions - y) ** 2


def absolute_error(predictions: Floats, y: Truths) -> Floats:
    return np.abs(predictions - y)


def relative_error(predictions: Floats, y: Truths) -> Floats:
    return np.abs((predictions - y) / y)


def square_log_error(predictions: Floats, y: Truths) -> Floats:
    """A negative prediction counts as zero."""
    return (np.log1p(np.maximum(predictions, 0)) - np.log1p(y)) ** 2


def r2(predictions: Floats, y: Truths, weight: Weights = None) -> float:
    if not np.ptp(y):
        return np.nan
    mean = partial(np.average, weights=weight)
    return float(1 - mean(square_error(predictions, y)) / mean((y - mean(y)) ** 2))


def pinball_at(level: float) -> Metric:
    if not 0 < level < 1:
        raise InputError(advice="give {metric} a level between 0 and 1, as in pinball@0.9")
    return Metric(
        f"pinball@{level:g}",
        f"pinball loss at {level:g}",
        "number",
        partial(pinball_loss, level=level),
        aliases=("pinball",) if level == 0.5 else (),
        rule_loss="pinball",
        aim=Aim(level=level),
        at=pinball_at,
    )


_of_squares = partial(
    Metric, kind="number", row_loss=square_error, rule_loss="square", aim=LEAST_SQUARES
)

enrol(
    _of_squares("rmse", "RMSE", from_loss=np.sqrt),
    _of_squares("mse", "mean squared error", aliases=("square",)),
    Metric(
        "mae",
        "MAE",
        "number",
        absolute_error,
        aliases=("absolute",),
        rule_loss="absolute",
        aim=Aim(level=0.5),
    ),
    Metric(
        "mape",
        "MAPE (%)",
        "number",
        relative_error,
        from_loss=lambda loss: 100 * loss,
        aliases=("percentage",),
        undefined=Undefined(
            lambda y: y == 0,
            "is zero, so it has no percentage error",
            "for data with zeros, pass {metric:wape}, or mase, rmsse or smape",
        ),
        rule_loss="percentage",
        aim=Aim(level=0.5, is_relative=True),
    ),
    Metric(
        "rmsle",
        "RMSLE",
        "number",
        square_log_error,
        from_loss=np.sqrt,
        undefined=Undefined(
            lambda y: y < 0,
            "is negative, and RMSLE is for truths that are not",
            "if they are logarithms already, pass {metric:rmse}",
        ),
        rule_loss="square",
        aim=Aim(in_logs=True),
    ),
    Metric("r2", "R²", "number", formula=r2, higher_is_better=True, aim=LEAST_SQUARES),
    pinball_at(0.5),
)
