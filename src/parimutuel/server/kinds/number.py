"""A contest on a number."""

from typing import ClassVar

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.inputs.blend.predictions import Schema, read_predictions
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.report.summary import figure
from parimutuel.server.kinds.kind import Calibration, Kind, Shown, bin_means, within_limit
from parimutuel.tables.table import Table


class Number(Kind):
    name, title, parts_are = "number", "A number", None
    scores: ClassVar = {"square": "mean squared error", "absolute": "mean absolute error"}
    calibration = Calibration(
        "Mean prediction",
        "Mean truth",
        "Questions are grouped by their prediction. On the diagonal, no group has a bias.",
        is_share=False,
    )

    @property
    def columns(self) -> list[str]:
        return ["prediction"]

    def read_predictions(self, table: Table, ids: list[str]) -> Floats:
        found = read_predictions(table, Schema(id=ids[0], target="", ignored=ids[1:]))
        return within_limit(table, found.columns[0], found.values.ravel())[:, None]

    def hub_terms(self, score: str) -> HubTerms:
        return HubTerms("mean" if score == "square" else "median", [""])

    def losses(self, predictions: Floats, y: Floats, score: str) -> Floats:
        return np.abs(predictions[..., 0] - y[:, None]) ** (2 if score == "square" else 1)

    def base_rate(self, y: Floats) -> Floats:
        return y.mean(keepdims=True)

    def calibrate(self, predictions: Floats, y: Floats) -> list[tuple[float, float]]:
        x, n_bins = predictions[:, 0], min(10, len(y) // 5)
        return bin_means(x.argsort().argsort() * n_bins // len(y), x, y)

    def show(self, prediction: Floats) -> Shown:
        return Shown(figure(prediction[0]))
