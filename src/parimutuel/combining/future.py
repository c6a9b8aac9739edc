"""How far the coming forecasts go beyond what the backtest has tried."""

import numpy as np
import pandas as pd

from parimutuel.combining.rounds import Calendar, Rounds
from parimutuel.core.arrays import Floats, Integers, Mask, answering, as_numbers

# Until a backtest shows otherwise, errors grow as a random walk's do: as this power of the horizon.
_USUAL_GROWTH = 0.5
_PRIOR_WEIGHT = 10.0  # Of that power, as a sum of squares of the horizons' logarithms.
_MOST_ERROR = 8.0  # In the series' mean errors.


def find_untested(rounds: Rounds, set_aside: Mask) -> Mask:
    """The future rounds that no correction was tried on the like of.

    They are further from the last truth than the series' scored rounds usually went, or they lack
    an expert who was in most of those; or all their experts say 0, as of an item that is dropped.
    """
    if rounds.is_future is None:
        return np.zeros(len(rounds.y), bool)
    latest = rounds.latest_known(rounds.y)
    dates = as_numbers(rounds.date)
    leads = np.where(latest >= 0, dates - dates[latest], np.nan)
    is_tried = (latest >= 0) & ~np.isnan(rounds.y)
    slack = Calendar.of(rounds.series, rounds.date).usual_step / 2  # Months differ in length.
    is_within_reach = leads <= _reach(rounds, leads, is_tried) + slack

    answers = answering(rounds.forecasts) | set_aside
    n_series = len(rounds.keys)
    series = rounds.series[is_tried]
    n_tried = np.bincount(series, minlength=n_series)
    n_answers = np.column_stack([np.bincount(series, own, n_series) for own in answers[is_tried].T])
    is_regular = 2 * n_answers > n_tried[:, None]
    lacks_a_regular = (is_regular[rounds.series] & ~answers).any(axis=1)
    return rounds.is_future & (~is_within_reach | lacks_a_regular | all_say_zero(rounds))


def all_say_zero(rounds: Rounds) -> Mask:
    forecasts = rounds.forecasts.reshape(len(rounds.y), -1)
    return np.asarray(np.fmax.reduce(np.abs(forecasts), axis=1) == 0)


def _reach(rounds: Rounds, leads: Floats, is_tried: Mask) -> Floats:
    """For each round, the longest lead that its series has at a usual time; NaN if it has none."""
    usual = _longest(rounds, leads, is_tried).groupby(level=0).quantile(0.5, interpolation="lower")
    return np.asarray(usual.reindex(range(len(rounds.keys))))[rounds.series]


def extra_widths(rounds: Rounds, forecasts: Floats) -> Floats:
    """For each round, how many times wider an interval must be than at the last horizon scored."""
    widths = np.ones(len(rounds.y))
    errors = np.abs(forecasts - rounds.y)
    is_scored = ~np.isnan(errors)
    if rounds.is_future is None or not is_scored.any():
        return widths
    steps = _steps_ahead(rounds)
    beyond = steps[rounds.is_future] / _longest(rounds, steps, is_scored).median()
    growth = _growth(rounds.series[is_scored], steps[is_scored], errors[is_scored])
    widths[rounds.is_future] = np.maximum(beyond, 1) ** growth
    return widths


def _steps_ahead(rounds: Rounds) -> Integers:
    """How many of its series' dates each round is past the last truth that it could use."""
    ranks = 1 + Calendar.of(rounds.series, rounds.date).ranks
    latest = rounds.latest_known(rounds.y)
    return np.maximum(ranks - np.where(latest >= 0, ranks[latest], 0), 1)


def _longest(rounds: Rounds, leads: Floats | Integers, is_counted: Mask) -> pd.Series:
    """For each series and time."""
    counted = pd.Series(leads[is_counted], [rounds.series[is_counted], rounds.time[is_counted]])
    return counted.groupby(level=[0, 1]).max()


def _growth(series: Integers, steps: Integers, errors: Floats) -> float:
    """The power of the horizon that these errors grow as, from 0 to 1."""
    usual = (np.bincount(series, errors) / np.bincount(series).clip(1))[series]
    has_scale = usual > 0
    relative = np.minimum(errors[has_scale] / usual[has_scale], _MOST_ERROR)
    totals = np.bincount(steps[has_scale], relative)
    horizons = np.flatnonzero(totals)
    if len(horizons) < 2:
        return _USUAL_GROWTH
    counts = np.bincount(steps[has_scale])[horizons]
    logs = np.log(horizons) - np.average(np.log(horizons), weights=counts)
    moment = counts * logs @ np.log(totals[horizons] / counts)
    slope = (moment + _PRIOR_WEIGHT * _USUAL_GROWTH) / (counts @ logs**2 + _PRIOR_WEIGHT)
    return float(np.clip(slope, 0, 1))
