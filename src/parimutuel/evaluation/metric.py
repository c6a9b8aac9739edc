"""What a metric is. The metrics themselves are in `metrics/`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from parimutuel.core.arrays import Floats


class Metric(NamedTuple):
    name: str
    title: str
    kind: str  # Of target.
    measure: Callable[[Floats, Any], float]  # From predictions and truths.
    higher_is_better: bool = False
    # If it is a function of the mean of one of `Aggregator`'s losses: that loss, and the function.
    loss: str | None = None
    from_loss: Callable[[Any], Any] = float

    @property
    def key(self) -> str:
        """Its name in a summary's data."""
        return "log_loss" if self.name == "log" else self.name

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]


METRICS: dict[str, Metric] = {}


def enrol(*metrics: Metric) -> None:
    METRICS.update({metric.name: metric for metric in metrics})
