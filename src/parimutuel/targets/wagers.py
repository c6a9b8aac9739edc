"""The terms on which models earn credit: the house's forecast, a fair correction, and a loss."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.targets.calibrated_alone import (
    recalibrate_classes,
    recalibrate_number,
    recalibrate_quantiles,
)

_MOST_LEVELS = 5
_REACH = 2  # A number counts as no further from the truths than this many times their range.


class Wagers(NamedTuple):
    """Forecasts here have the shape (rows, width, any number of them)."""

    house: Floats  # (rows, width)
    recalibrate: Callable[[Floats, Mask], Floats]  # From a model's answers, and their rows.
    loss: Callable[[Floats], tuple[Floats, Floats]]  # Each row's, and its slope in the forecasts.


def on_classes(truth: Floats, n_classes: int) -> Wagers:
    """A forecast is the probability that it gave to the true class."""
    y = truth.astype(np.intp)
    base_rates = np.bincount(y, minlength=n_classes) / len(y)
    return Wagers(
        house=base_rates[y, None],
        recalibrate=lambda beliefs, rows: recalibrate_classes(beliefs, y[rows], base_rates),
        loss=lambda given: (-np.log(given[:, 0]), -1 / given),
    )


def on_numbers(truth: Floats, levels: list[float] | None) -> Wagers:
    """A forecast is its error, in units of the truths' range."""
    low = truth.min()
    unit = np.ptp(truth)
    y = (truth - low) / unit

    def rescaled(x: Floats) -> Floats:
        return np.clip((x - low) / unit, -_REACH, 1 + _REACH)

    if levels is None:
        return _on_points(y, rescaled)
    return _on_quantiles(y, rescaled, np.array(levels))


def _on_points(y: Floats, rescaled: Callable[[Floats], Floats]) -> Wagers:
    def recalibrate(x: Floats, rows: Mask) -> Floats:
        point = rescaled(x).mean(axis=1, keepdims=True)
        return recalibrate_number(point, y[rows]) - y[rows, None]

    def loss(errors: Floats) -> tuple[Floats, Floats]:
        return (errors**2).sum(axis=1), 2 * errors

    return Wagers(y.mean() - y[:, None], recalibrate, loss)


def _on_quantiles(y: Floats, rescaled: Callable[[Floats], Floats], all_levels: Floats) -> Wagers:
    n_kept = min(_MOST_LEVELS, len(all_levels))
    kept = ((np.arange(n_kept) + 0.5) * len(all_levels) / n_kept).astype(int)
    levels = all_levels[kept]

    def recalibrate(x: Floats, rows: Mask) -> Floats:
        return recalibrate_quantiles(rescaled(x[:, kept]), y[rows], levels) - y[rows, None]

    def loss(errors: Floats) -> tuple[Floats, Floats]:
        slope = (errors > 0) - levels[:, None]
        return (slope * errors).sum(axis=1), slope

    return Wagers(np.quantile(y, levels) - y[:, None], recalibrate, loss)
