"""A weighted mean of the past, kept as two sums."""

from parimutuel.core.jit import borrowing
from parimutuel.core.layout import Layout, Number


class Average(Layout):
    total = Number()
    count = Number()


@borrowing
def add(average: Average, value: float) -> None:
    average.total += value
    average.count += 1


@borrowing
def age(average: Average, discount: float) -> None:
    average.total *= discount
    average.count *= discount


@borrowing
def mean(average: Average) -> float:
    """NaN if nothing has been added."""
    return average.total / average.count


@borrowing
def mean_with(average: Average, value: float) -> float:
    """As if this value had been added too."""
    return (average.total + value) / (average.count + 1)
