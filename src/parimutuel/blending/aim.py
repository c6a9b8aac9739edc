"""What a blend is fitted to."""

from collections.abc import Callable
from typing import Any, NamedTuple

from parimutuel.core.arrays import Floats


class Aim(NamedTuple):
    """By default, the least square error."""

    level: float | None = None  # The pinball loss of this quantile; 0.5 is the absolute error.
    is_relative: bool = False  # Each error counts as a share of its truth.
    in_logs: bool = False  # Errors are those of log(1 + x).
    cost: Callable[[Floats, Any], float] | None = None  # For a metric that is none of these.
    decision: str | None = None  # For several labels: the metric that their sets are chosen for.
