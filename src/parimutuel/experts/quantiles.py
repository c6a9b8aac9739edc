"""Measures of one forecast's quantiles. A plain number is a forecast with one quantile."""

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.experts.by_level import sort
from parimutuel.experts.rounds import Round


@borrowing
def middle(quantiles: Floats, levels: Floats) -> float:
    """The median, by interpolation; or the quantile nearest to it, if all lie on one side."""
    above = 0
    while above + 1 < len(quantiles) and levels[above] < 0.5:
        above += 1
    if above == 0 or levels[above] <= 0.5:
        return quantiles[above]
    share = (levels[above] - 0.5) / (levels[above] - levels[above - 1])
    return quantiles[above] + share * (quantiles[above - 1] - quantiles[above])


@borrowing
def distance(quantiles: Floats, y: float) -> float:
    """The mean over the levels."""
    result = 0.0
    for d in range(len(quantiles)):
        result += abs(quantiles[d] - y)
    return result / len(quantiles)


@borrowing
def uncross(now: Round) -> None:
    """Put each expert's quantiles in order, which never raises its loss."""
    n_crossings = 0
    for d in range(1, len(now.advice)):
        for i in range(len(now.awake)):
            n_crossings += now.advice[d, i] < now.advice[d - 1, i]
    if not n_crossings:
        return
    for i in range(len(now.awake)):
        sort(now.advice[:, i])
