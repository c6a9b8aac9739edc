"""Keeping forecasts to the values that the truth takes: no less than 0, just 0, or whole."""

import numpy as np

from parimutuel.core.jit import borrowing
from parimutuel.core.layout import Layout, Number
from parimutuel.experts.losses import Loss
from parimutuel.experts.rounds import Round

_ENOUGH = 5  # Truths of one kind, to show that it is no accident.


class Tally(Layout):
    """Of the truths so far."""

    n_negative = Number()
    n_zeros = Number()
    n_whole = Number()  # Other than 0.
    n_fractions = Number()


@borrowing
def record(tally: Tally, y: float) -> None:
    tally.n_negative += y < 0
    tally.n_zeros += y == 0
    tally.n_whole += y != 0 and y == np.rint(y)
    tally.n_fractions += y != np.rint(y)


@borrowing
def is_amount(own: Tally, least_forecast: float, is_mostly_positive: bool) -> bool:
    """Whether the truth seems unable to be negative. Models of counts often say that it can."""
    if own.n_negative:
        return False
    return least_forecast >= 0 or (own.n_zeros >= _ENOUGH and is_mostly_positive)


@borrowing
def keep_zeros(own: Tally, now: Round) -> None:
    """A quantile that half the weight puts at 0 stays there. At 0.001 it would miss every 0."""
    if not own.n_zeros and own.n_whole + own.n_fractions >= _ENOUGH:
        return
    for d in range(len(now.forecast)):
        weight = 0.0
        for i in range(len(now.awake)):
            weight += now.weights[d, i] * (now.advice[d, i] <= 0)
        if weight > 0.5 - 1e-9 or now.forecast[d] < 0:
            now.forecast[d] = 0.0


@borrowing
def keep_whole(own: Tally, common: Tally, now: Round, loss: Loss) -> None:
    """The quantiles of whole numbers are whole, unless the experts plainly expect a fraction."""
    has_truths = own.n_zeros + own.n_whole > 0
    is_whole = _is_whole(own) or (has_truths and _is_whole(common))
    spans_one = len(now.forecast) == 1 or np.floor(now.forecast[-1]) >= now.forecast[0]
    if is_whole and spans_one:
        for d in range(len(now.forecast)):
            whole = np.rint(now.forecast[d]) + 0.0  # Never -0.
            now.forecast[d] = min(max(whole, loss.low), loss.high)


@borrowing
def _is_whole(tally: Tally) -> bool:
    return tally.n_whole >= _ENOUGH and not tally.n_fractions
