"""Metrics of predictions of a number."""

import numpy as np

from parimutuel.blending.aim import Aim
from parimutuel.core.arrays import Floats
from parimutuel.core.errors import InputError
from parimutuel.core.losses import rmse
from parimutuel.evaluation.metric import Metric, Target, enrol


def mae(predictions: Floats, y: Floats) -> float:
    return float(np.abs(predictions - y).mean())


def mape(predictions: Floats, y: Floats) -> float:
    """In per cent; undefined if a truth is zero."""
    return float(100 * np.abs((predictions - y) / y).mean()) if y.all() else np.nan


def rmsle(predictions: Floats, y: Floats) -> float:
    """A negative prediction counts as zero."""
    return rmse(np.log1p(np.maximum(predictions, 0)), np.log1p(y))


def r2(predictions: Floats, y: Floats) -> float:
    return float(1 - rmse(predictions, y) ** 2 / y.var()) if np.ptp(y) else np.nan


def pinball_at(level: float) -> Metric:
    if not 0 < level < 1:
        raise InputError(advice="give {metric} a level between 0 and 1, as in pinball@0.9")

    def measure(predictions: Floats, y: Floats) -> float:
        return float(np.mean((y - predictions) * (level - (y < predictions))))

    name, title = f"pinball@{level:g}", f"pinball loss at {level:g}"
    return Metric(name, title, "number", measure, aim=Aim(level), at=pinball_at)


def _mape_for(target: Target) -> Metric:
    if not target.y.all():
        raise InputError("MAPE divides by the truth, which holds a zero", advice="see {metric}")
    return _MAPE


def _rmsle_for(target: Target) -> Metric:
    if target.y.min() < 0:
        text = f"RMSLE is for truths that are not negative, and one is {target.y.min():g}"
        raise InputError(text, advice="if they are logarithms already, pass {metric:rmse}")
    return _RMSLE


_MAPE = Metric("mape", "MAPE (%)", "number", mape, aim=Aim(0.5, is_relative=True))
_RMSLE = Metric("rmsle", "RMSLE", "number", rmsle, aim=Aim(in_logs=True))
enrol(
    Metric("rmse", "RMSE", "number", rmse, loss="square", from_loss=np.sqrt),
    Metric("mae", "MAE", "number", mae, loss="absolute", aim=Aim(0.5)),
    _MAPE._replace(loss="percentage", from_loss=lambda it: 100 * it, for_target=_mape_for),
    _RMSLE._replace(for_target=_rmsle_for),
    Metric("r2", "R²", "number", r2, True),
    pinball_at(0.5),
)
