"""The ends of a central 80% interval for a number."""

from dataclasses import dataclass

import numpy as np

from parimutuel.blending.quantiles import QuantilesBlender
from parimutuel.targets.target import Target, kind


@kind
@dataclass(frozen=True)
class Interval(Target):
    name = "interval"
    title = "An 80% interval"
    metric_names = ("winkler",)

    @property
    def columns(self):
        return ["lower", "upper"]

    @property
    def levels(self):
        return [0.1, 0.9]

    @classmethod
    def blender(cls):
        return QuantilesBlender

    def fit(self, predictions, y, names, metric, max_agents, worth):
        return QuantilesBlender.fit(predictions, y, names, np.array(self.levels), worth)
