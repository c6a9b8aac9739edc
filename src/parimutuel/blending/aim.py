"""What a blend is fitted to."""

from typing import NamedTuple

from parimutuel.blending.blender import Cost


class Aim(NamedTuple):
    """By default, the least square error."""

    level: float | None = None  # The pinball loss of this quantile; 0.5 is the absolute error.
    is_relative: bool = False  # Each error counts as a share of its truth.
    in_logs: bool = False  # Errors are those of log(1 + x).
    cost: Cost | None = None  # For a metric that is none of these.
    decision: str | None = None  # For several labels: the metric that their sets are chosen for.


LEAST_SQUARES = Aim()
