"""Metrics of predictions of a number."""

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.losses import rmse
from parimutuel.evaluation.metric import Metric, enrol


def mape(predictions: Floats, y: Floats) -> float:
    """In per cent; undefined if a truth is zero."""
    return float(100 * np.abs((predictions - y) / y).mean()) if y.all() else np.nan


enrol(
    Metric("rmse", "RMSE", "number", rmse, loss="square", from_loss=np.sqrt),
    Metric("mae", "MAE", "number", lambda x, y: np.abs(x - y).mean(), loss="absolute"),
    Metric("mape", "MAPE (%)", "number", mape, loss="percentage", from_loss=lambda it: 100 * it),
)
