"""A series' recent truths, losses and errors, summed at several speeds."""

from typing import Any

from parimutuel.core.jit import borrowing, inlined, places
from parimutuel.core.vectors import span
from parimutuel.experts.rounds import Sizes, State

LATEST, RECENT, USUAL, LONG = places(4)  # A row for each of these discounts.
_DISCOUNTS = (0.0, 0.7, 0.9, 0.98)
# A row goes on with `vectors`.
COUNT, LOSS, MISS, SPREAD, NEGATIVE = range(5)


def sizes(width: int) -> Sizes:
    return Sizes(0, len(_DISCOUNTS) * (5 + 3 * width))


@inlined
def row(state: State, speed: int) -> Any:
    length = len(state.totals) // len(_DISCOUNTS)
    return span(state.totals, speed * length, length)


@borrowing
def vectors(sums: Any) -> tuple[Any, Any, Any]:
    """Truths, errors, and the errors' weights: for each class, or else in the first place."""
    width = (len(sums) - 5) // 3
    return span(sums, 5, width), span(sums, 5 + width, width), span(sums, 5 + 2 * width, width)


@borrowing
def record(
    state: State, blend: Any, y: float, are_classes: bool, usual_loss: float, spread: float
) -> None:
    miss = distance(blend, y)
    for speed in range(len(_DISCOUNTS)):
        sums = row(state, speed)
        sums[COUNT] += 1
        sums[LOSS] += usual_loss
        sums[MISS] += miss
        sums[SPREAD] += spread
        sums[NEGATIVE] += y < 0
        truths, errors, weights = vectors(sums)
        for d in range(len(blend) if are_classes else 1):
            truth, x = (1.0 * (y == d), blend[d]) if are_classes else (y, middle(blend))
            truths[d] += truth
            errors[d] += truth - x
            weights[d] += x * (1 - x) if are_classes else 1.0


@borrowing
def age(state: State) -> None:
    for speed in range(len(_DISCOUNTS)):
        sums = row(state, speed)
        for j in range(len(sums)):
            sums[j] *= _DISCOUNTS[speed]


@borrowing
def middle(quantiles: Any) -> float:
    return quantiles[(len(quantiles) - 1) // 2] / 2 + quantiles[len(quantiles) // 2] / 2


@borrowing
def distance(quantiles: Any, y: float) -> float:
    result = 0.0
    for d in range(len(quantiles)):
        result += abs(quantiles[d] - y)
    return result / len(quantiles)
