"""What a metric is. The metrics themselves are in `metrics/`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from parimutuel.blending.aim import Aim
from parimutuel.blending.decisions import Decider
from parimutuel.core.arrays import Floats


class Target(NamedTuple):
    """What is to be predicted, for the metrics that depend on it."""

    y: Any
    labels: Any = None  # The classes, as numbers or truth values if they all are.
    positive: int | None = None  # The position of the class that counts as an event.
    grades: Floats | None = None  # Each class's rank, if they have an order.


class Metric(NamedTuple):
    name: str
    title: str
    kind: str  # Of target.
    measure: Callable[[Floats, Any], float]  # From predictions and truths.
    higher_is_better: bool = False
    # If it is a function of the mean of one of `Aggregator`'s losses: that loss, and the function.
    loss: str | None = None
    from_loss: Callable[[Any], Any] = float
    aim: Aim = Aim()  # What numbers are fitted to.
    decider: Decider | None = None  # If labels are submitted, and not probabilities.
    top: int | None = None  # If this many of the likeliest labels are.
    is_ordered: bool = False  # Whether it takes the classes for grades.
    # The metric for a given target, which may be refused; and for the number after an @.
    for_target: Callable[[Target], "Metric"] | None = None
    at: Callable[[float], "Metric"] | None = None

    @property
    def key(self) -> str:
        """Its name in a summary's data."""
        name = self.name.removeprefix("label_")
        return "log_loss" if name == "log" else name

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    def given(self, target: Target) -> "Metric":
        """For this target. Of several numbers, it is the mean over them."""
        metric = self.for_target(target) if self.for_target else self
        if np.ndim(target.y) == 1 or self.kind == "labels":
            return metric

        def measure(predictions: Floats, y: Floats) -> float:
            return float(np.mean(list(map(metric.measure, predictions.T, y.T))))

        return metric._replace(measure=measure, for_target=None)

    def cost(self, predictions: Floats, y: Any) -> float:
        """Its value, with the sign that makes lower better."""
        return self.measure(predictions, y) * (-1 if self.higher_is_better else 1)


METRICS: dict[str, Metric] = {}


def enrol(*metrics: Metric) -> None:
    METRICS.update({metric.name: metric for metric in metrics})
