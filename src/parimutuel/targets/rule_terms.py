"""How a target and a metric are put to an `Aggregator`."""

from collections.abc import Callable
from typing import NamedTuple

from parimutuel.core.arrays import Floats
from parimutuel.targets.tasks import Tasks


def _unchanged(values: Floats) -> Floats:
    return values


class RuleTerms(NamedTuple):
    loss: str | Callable[[float, float], float]
    quantiles: list[float] | None = None
    is_metric: bool = True  # Whether the loss is the metric's own, so that guarantees carry over.
    # From the target's predictions to the rule's, and back; and from its truths to the rule's.
    to_rule: Callable[[Floats], Floats] = _unchanged
    from_rule: Callable[[Floats], Floats] = _unchanged
    truth_to_rule: Callable[[Floats], Floats] = _unchanged
    # If given, the rule only weighs the models, and this pools their own predictions. Its weights
    # have the shape (rows, models), with NaN for an answer that is absent or wild.
    pool: Callable[[Floats, Floats, Tasks | None], Floats] | None = None

    @property
    def loss_name(self) -> str:
        return self.loss if isinstance(self.loss, str) else "own"

    @property
    def why_no_bound(self) -> str:
        """If the loss is not the metric's own."""
        return f"the rule learns by the {self.loss_name} loss"
