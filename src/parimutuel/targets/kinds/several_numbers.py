"""Several numbers a row, each with a truth of its own."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from parimutuel.blending.aim import LEAST_SQUARES
from parimutuel.blending.blender import Blender
from parimutuel.blending.predictions import Predictions
from parimutuel.blending.weights import Weights
from parimutuel.blending.worth import Worth
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.averages import median_of_given
from parimutuel.targets.metric import Metric
from parimutuel.targets.reading.schema import Evidence
from parimutuel.targets.target import Target, kind


@kind
@dataclass(frozen=True)
class SeveralNumbers(Target):
    targets: list[str]
    spreads: list[float]  # Of each one's truths, so that their distances can be compared.

    name: ClassVar = "numbers"
    title: ClassVar = "Several numbers"
    metric_names: ClassVar = ("rmse", "mae")
    scored_as: ClassVar = ("number",)
    is_hosted: ClassVar = False
    is_dated: ClassVar = False

    @property
    def columns(self) -> list[str]:
        return self.targets

    @property
    def truth_columns(self) -> list[str]:
        return self.targets

    @property
    def truth_shape(self) -> tuple[int, ...]:
        return self.shape

    @classmethod
    def recognises(cls, evidence: Evidence) -> bool:
        return len(evidence.names) > 1

    @classmethod
    def discover(cls, evidence: Evidence) -> tuple[Self, Floats]:
        y = np.column_stack([evidence.table.numbers(name) for name in evidence.names])
        y[np.isnan(y).any(axis=1)] = np.nan
        gaps = np.abs(y - median_of_given(y, axis=0))
        spreads = median_of_given(np.where(gaps > 0, gaps, np.nan), axis=0)
        return cls(evidence.names, np.nan_to_num(spreads, nan=1).tolist()), y

    def certain(self, y: Truths) -> Floats:
        return np.asarray(y, float)

    def distance(self, predictions: Floats, centre: Floats) -> Floats:
        return (np.abs(predictions - centre) / self.spreads).max(axis=-1)

    def adapt(self, metric: Metric) -> Metric:
        """The mean of the targets' scores."""

        def mean_score(predictions: Floats, y: Truths, weight: Weights = None) -> float:
            measure = partial(metric.measure, weight=weight)
            return float(np.mean(list(map(measure, predictions.T, y.T))))

        return replace(metric, formula=mean_score, row_loss=None, aim=metric.fitted_aim)

    @classmethod
    def blender(cls) -> type[Blender]:
        from parimutuel.blending.several_numbers import SeveralNumbersBlender

        return SeveralNumbersBlender

    def fit(
        self,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        metric: Metric | None,
        max_agents: int | None,
        worth: Worth,
    ) -> Blender:
        from parimutuel.blending.several_numbers import SeveralNumbersBlender

        aim = metric.fitted_aim if metric else LEAST_SQUARES
        return SeveralNumbersBlender.fit(
            predictions, y, names, self.targets, max_agents, aim, worth
        )
