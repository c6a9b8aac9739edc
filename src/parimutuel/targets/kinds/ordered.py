"""Probabilities of classes that come in order, so that a near miss is better than a far one."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.targets.display import HubOutput
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.metric import Metric
from parimutuel.targets.ranked import Ranked
from parimutuel.targets.reading.experts import Cells, Forecasts
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.target import kind


@kind
@dataclass(frozen=True)
class Ordered(Classes, Ranked):
    name: ClassVar = "ordered"
    title: ClassVar = "Probabilities of ordered classes"
    metric_names: ClassVar[tuple[str, ...]] = ("rps", "log", "brier", "accuracy")
    scored_as: ClassVar = ("classes",)

    @classmethod
    def read_experts(cls, given: Forecasts) -> Cells:
        """Words are in the order of their columns."""
        cells = super().read_experts(given)
        target = cells.target
        assert isinstance(target, Ordered)
        if target.ranks is not None:
            return cells
        return cells._replace(target=replace(target, grades=target.classes))

    def cumulative(self, predictions: Floats) -> Floats:
        if self.ranks is None:
            text = f"the RPS needs the order of the classes {listed(self.classes)}"
            raise InputError(text, advice="list them in order with {grades}")
        return predictions[..., np.argsort(self.ranks)[:-1]].cumsum(axis=-1)

    def rule_terms(self, metric: Metric) -> RuleTerms:
        return self.ranked_terms() if metric.kind == self.name else super().rule_terms(metric)

    def hub_output(self, metric: Metric) -> HubOutput:
        return super().hub_output(metric)._replace(about={"target_type": "ordinal"})
