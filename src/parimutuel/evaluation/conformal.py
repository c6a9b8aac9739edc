"""Quantiles around a point forecast, from the errors known when it was made.

An error is divided by the scale that was expected for it. Those ratios are pooled over all series,
and their quantiles, corrected by how often they have been missed, are scaled back.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.averages import median_of_given
from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.jit import compiled, frozen, kernel
from parimutuel.experts.by_level import sort

# The ratios are counted in bins that are even in asinh, from -_EDGE to _EDGE.
_N_BINS = 400
_EDGE = 5.0
_N_PRIOR = 60  # The bins start with this many draws of Student's t₃.

# The share of the pool that is forgotten at each time.
_FORGOTTEN_A_ROUND = 0.005
_MOST_FORGOTTEN = 0.15

# The rates of a series' running means.
_SLOW = 0.02
_FAST = 0.25
_PRIOR_ROUNDS = 2  # What the other series count for, in a series' own scale.
_LEAST_SEEN = 3  # Fewer errors than this give no scale to rely on.

# Limits, as multiples of the usual scale.
_MOST_RATIO = 8.0  # For an error.
_MOST_SPREADS = 50.0  # For an error, while the scale is only the experts' spread.
_MOST_OWN = 4.0  # For a guess from the series itself.
_MOST_POOLED = 1.5  # For a guess from all series.

_FIRST_MARGIN = 1.3
_EARLY_SHARE, _EARLY_UPDATES = 0.7, 5.0  # Of the pool's size; and the times by which it is halved.
_TRACKING = 0.01  # The rate at which misses move a level's offset.
_N_GUESSES = 6  # At the scale; see `_guess`.
_JUDGING = 0.3  # The rate at which the guesses' weights move.
_JUDGE_MEMORY = 0.995

# What is kept of each series, by position.
_COUNT = 0
_ERROR = 1  # The slow mean of the errors' sizes.
_RECENT = 2  # The fast one.
_SPREAD = 3  # The slow mean of the experts' spread.
_SIZE = 4  # The slow mean of the forecasts' sizes.
_LAST = 5  # The size of the latest error.
_IS_SIGNED = 6  # Above 0 once a truth has been negative.
_ZEROS = 7  # The slow mean of whether the truth was 0.
_N_KEPT = 8
_MOST_REVIVAL = 3.0  # A forecast of so many times the usual size owes nothing to past zeros.
_PRIOR_ERRORS = 20  # What a factor of 1 counts for, in a horizon's.


class Timing(NamedTuple):
    """Rounds in time order, as the loops over them need it."""

    starts: Integers  # The first round of each time, and then the number of rounds.
    settlements: Integers  # As in a `Schedule`.
    series: Integers
    horizons: Integers  # From 0.


class _Pool(NamedTuple):
    counts: Floats  # Of the ratios, by bin.
    sums: Floats  # Of the error, spread and size, each over the scale; and of the ratios' sizes.
    offsets: Floats  # One for each level.
    by_horizon: Floats  # (horizons, 2): the errors over their series' usual one, and their number.
    gains: Floats  # One for each guess at the scale, and then their sum of squares.


def expert_spread(forecasts: Floats) -> Floats:
    """The mean distance from the median. Of three or more, the farthest is left out."""
    distances = np.abs(forecasts - median_of_given(forecasts, axis=1)[:, None])
    counts = (~np.isnan(distances)).sum(axis=1)
    counts -= counts >= 3
    nearest = np.where(np.arange(distances.shape[1]) < counts[:, None], np.sort(distances), 0)
    return nearest.sum(axis=1) / np.maximum(counts, 1)


def conformal_quantiles(
    forecast: Floats, y: Floats, spread: Floats, timing: Timing, levels: Floats
) -> Floats:
    """Shape (rounds, levels). NaN until there is an error, or a spread, to take a scale from."""
    edges = np.sinh(np.linspace(-_EDGE, _EDGE, _N_BINS + 1))
    prior_sizes = _N_PRIOR * 2 * math.sqrt(3) / math.pi  # The mean of |t₃| is 2√3/π.
    pool = _Pool(
        counts=_N_PRIOR * np.diff(stdtr(3, edges)),
        sums=np.array([0, 0, 0, prior_sizes]),
        offsets=np.zeros(len(levels)),
        by_horizon=np.zeros((timing.horizons.max() + 1, 2)),
        gains=np.zeros(_N_GUESSES + 1),
    )
    starts, settlements, series_of, horizons = (frozen(part, np.intp) for part in timing)
    return _run(
        frozen(forecast),
        frozen(y),
        frozen(spread),
        starts,
        settlements,
        series_of,
        horizons,
        frozen(levels),
        pool,
    )


def _cost(forecast: Floats, starts: Integers, levels: Floats, **_: object) -> Cost:
    return Cost(2e-4 * len(starts) + 3e-6 * len(forecast) * (20 + len(levels)), 5)


@interpretable(_cost)
@kernel
def _run(  # noqa: PLR0915
    forecast: Floats,
    y: Floats,
    spread: Floats,
    starts: Integers,
    settlements: Integers,
    series_of: Integers,
    horizons: Integers,
    levels: Floats,
    pool: _Pool,
) -> Floats:
    """Rounds of one time move together, so they make one step of whatever is pooled."""
    n_rounds = len(forecast)
    n_levels = len(levels)
    own = np.zeros((series_of.max() + 1, _N_KEPT))
    quantiles = np.empty((n_rounds, n_levels))
    guesses = np.zeros((n_rounds, _N_GUESSES))
    scales = np.zeros(n_rounds)
    weights = np.zeros(_N_GUESSES)
    gain = np.zeros(_N_GUESSES)
    ratios = np.zeros(n_levels)
    factors = np.ones(len(pool.by_horizon))
    done = 0
    n_seen = 0
    n_updates = 0  # Times at which the pool has learned.
    first_informed = n_rounds  # The first round whose scale rests on enough errors.
    for moment in range(len(starts) - 1):
        end = done
        n_pooled = 0
        while end < len(settlements) and settlements[end, 1] <= starts[moment]:
            t = settlements[end, 0]
            n_pooled += t >= first_informed and scales[t] > 0
            end += 1
        _forget(pool, 1 - min(_MOST_FORGOTTEN, _FORGOTTEN_A_ROUND * n_pooled))
        if len(factors) > 1 and end > done:
            _compare_horizons(settlements[done:end, 0], forecast, y, series_of, horizons, own, pool)
            _find_factors(pool.by_horizon, factors)
        for t in settlements[done:end, 0]:
            error = y[t] - forecast[t]
            scale = scales[t]
            series = own[series_of[t]]
            if math.isnan(error):
                continue
            n_seen += 1
            size = abs(error)
            if t >= first_informed and scale > 0:
                size = min(size, _MOST_RATIO * scale)
                _add_sums(pool, size, min(spread[t], _MOST_RATIO * scale), forecast[t], scale)
                _add_ratio(pool, error / scale)
                _track(pool.offsets, levels, quantiles[t], y[t], n_pooled)
                for k in range(_N_GUESSES):  # The slope of the Laplace likelihood.
                    slope = (min(size / scale, 4.0) - 1) * (guesses[t, k] / scale - 1)
                    gain[k] += slope / n_pooled
                # One wild truth is cut short, but a second in a row is believed.
                size = min(abs(error), _MOST_RATIO * max(scale, series[_LAST]))
            elif scale > 0:  # It was only the experts' spread.
                size = min(size, _MOST_SPREADS * scale)
            _learn(series, size / factors[horizons[t]], spread[t], abs(forecast[t]), y[t] == 0)
            series[_LAST] = abs(error)
            series[_IS_SIGNED] += y[t] < 0
        settled = settlements[done:end, 0]
        _add_first_sums(settled, first_informed, forecast, y, spread, scales, series_of, own, pool)
        n_updates += n_pooled > 0
        done = end
        if n_seen >= _LEAST_SEEN:
            first_informed = min(first_informed, starts[moment])
        _judge(pool.gains, gain, n_pooled > 0, weights)
        _find_ratios(pool, levels, n_updates, ratios)

        for t in range(starts[moment], starts[moment + 1]):
            series = own[series_of[t]]
            size, factor = abs(forecast[t]), factors[horizons[t]]
            scales[t] = _guess(series, pool.sums, weights, spread[t], size, factor, guesses[t])
            centre = forecast[t] if scales[t] > 0 or series[_COUNT] else math.nan
            is_amount = not series[_IS_SIGNED] and (forecast[t] >= 0 or series[_ZEROS] > 0)
            floor = 0.0 if is_amount else -math.inf
            zeros = _chance_of_zero(series, size) if is_amount else 0.0
            for d in range(n_levels):
                quantile = 0.0 if levels[d] < zeros else centre + scales[t] * ratios[d]
                quantiles[t, d] = floor if quantile < floor else quantile
    return quantiles


@compiled
def _forget(pool: _Pool, kept: float) -> None:
    for b in range(len(pool.counts)):
        pool.counts[b] *= kept
    for k in range(len(pool.sums)):
        pool.sums[k] *= kept


@compiled
def _add_first_sums(
    rounds: Integers,
    first_informed: int,
    forecast: Floats,
    y: Floats,
    spread: Floats,
    scales: Floats,
    series_of: Integers,
    own: Floats,
    pool: _Pool,
) -> None:
    """Of the rounds that had no scale to rely on, now that their series have one."""
    for t in rounds:
        if t < first_informed and scales[t] > 0 and not math.isnan(y[t] - forecast[t]):
            size = min(abs(y[t] - forecast[t]), _MOST_SPREADS * scales[t])
            _add_sums(pool, size, spread[t], forecast[t], scales[t] + own[series_of[t], _ERROR])


@compiled
def _compare_horizons(
    rounds: Integers,
    forecast: Floats,
    y: Floats,
    series_of: Integers,
    horizons: Integers,
    own: Floats,
    pool: _Pool,
) -> None:
    """These rounds' errors count in their series' mean one, which includes them."""
    totals = own[:, _ERROR] * np.minimum(own[:, _COUNT], 1 / _SLOW)
    counts = np.minimum(own[:, _COUNT], 1 / _SLOW)
    for t in rounds:
        if not math.isnan(y[t] - forecast[t]):
            totals[series_of[t]] += abs(y[t] - forecast[t])
            counts[series_of[t]] += 1
    for t in rounds:
        ratio = abs(y[t] - forecast[t]) * counts[series_of[t]] / totals[series_of[t]]
        if not math.isnan(ratio):
            pool.by_horizon[horizons[t], 0] += min(ratio, _MOST_RATIO)
            pool.by_horizon[horizons[t], 1] += 1


@compiled
def _find_factors(by_horizon: Floats, factors: Floats) -> None:
    """Each horizon's errors over the usual. One that has few starts from the one before it."""
    usual = (by_horizon[:, 0].sum() + 1) / (by_horizon[:, 1].sum() + 1)
    prior = 1.0
    for h in range(len(factors)):
        total, count = by_horizon[h]
        prior = (total / usual + _PRIOR_ERRORS * prior) / (count + _PRIOR_ERRORS)
        factors[h] = prior


@compiled
def _chance_of_zero(series: Floats, size: float) -> float:
    """As far as that puts lower quantiles at 0. Just above it, they would miss every zero."""
    if size > _MOST_REVIVAL * series[_SIZE]:
        return 0.0
    return min(series[_ZEROS] * series[_COUNT] / (series[_COUNT] + _PRIOR_ROUNDS), 0.5)


@compiled
def _add_sums(pool: _Pool, size: float, spread: float, forecast: float, scale: float) -> None:
    pool.sums[0] += size / scale
    pool.sums[1] += spread / scale
    pool.sums[2] += abs(forecast) / scale


@compiled
def _add_ratio(pool: _Pool, ratio: float) -> None:
    place = (math.asinh(ratio) / _EDGE + 1) * _N_BINS / 2
    pool.counts[int(min(max(place, 0.0), _N_BINS - 1.0))] += 1
    pool.sums[3] += min(abs(ratio), _MOST_RATIO)


@compiled
def _track(offsets: Floats, levels: Floats, quantiles: Floats, y: float, n_together: int) -> None:
    """A step down the pinball loss. A truth on an interval's end is inside it."""
    for d in range(len(levels)):
        level = levels[d]
        is_below = y < quantiles[d] if level < 0.5 else y <= quantiles[d]
        offsets[d] += _TRACKING * (level - is_below) / math.sqrt(level * (1 - level)) / n_together


@compiled
def _learn(series: Floats, size: float, spread: float, level: float, is_zero: bool) -> None:
    series[_COUNT] += 1
    slow = max(1 / series[_COUNT], _SLOW)
    fast = max(1 / series[_COUNT], _FAST)
    if series[_SPREAD] > 0:
        spread = min(spread, _MOST_RATIO * max(series[_SPREAD], size))
    series[_ERROR] += slow * (size - series[_ERROR])
    series[_RECENT] += fast * (size - series[_RECENT])
    series[_SPREAD] += slow * (spread - series[_SPREAD])
    series[_SIZE] += slow * (level - series[_SIZE])
    series[_ZEROS] += slow * (is_zero - series[_ZEROS])


@compiled
def _judge(gains: Floats, gain: Floats, is_news: bool, weights: Floats) -> None:
    """Exponentiated gradient, at a rate that the gains' own sizes set. This uses `gain` up."""
    memory = _JUDGE_MEMORY if is_news else 1.0
    top = -math.inf
    gains[_N_GUESSES] *= memory
    for k in range(_N_GUESSES):
        gains[k] = memory * gains[k] + gain[k]
        gains[_N_GUESSES] += gain[k] ** 2 / _N_GUESSES
        top = max(top, gains[k])
        gain[k] = 0.0
    total = 0.0
    for k in range(_N_GUESSES):
        weights[k] = math.exp(max(_JUDGING * (gains[k] - top) / math.sqrt(gains[-1] + 0.01), -30.0))
        total += weights[k]
    for k in range(_N_GUESSES):
        weights[k] /= total


@compiled
def _find_ratios(pool: _Pool, levels: Floats, n_updates: int, ratios: Floats) -> None:
    """In the long run the pool gives only the shape, or a shock would be answered twice.

    At first the scales rest on a window or two of errors, and tend to be too small. So the pool's
    size counts too, and until it has one, a margin stands for that.
    """
    total = 0.0
    for count in pool.counts:
        total += count
    size = max(pool.sums[3] / total, 0.1)
    share = _EARLY_SHARE / (1 + (n_updates / _EARLY_UPDATES) ** 2)
    stretch = (size**share if n_updates else _FIRST_MARGIN) / size
    b = 0
    below = 0.0
    for d in range(len(levels)):
        while b < _N_BINS - 1 and below + pool.counts[b] < levels[d] * total:
            below += pool.counts[b]
            b += 1
        place = b + (levels[d] * total - below) / pool.counts[b]
        shape = math.sinh((2 * place / _N_BINS - 1) * _EDGE) * stretch
        ratios[d] = shape + pool.offsets[d]
    sort(ratios)


@compiled
def _guess(
    series: Floats,
    sums: Floats,
    weights: Floats,
    spread: float,
    size: float,
    factor: float,
    guesses: Floats,
) -> float:
    """The expected size of the error: a blend of four guesses from the series, and two pooled.

    `factor` is the horizon's. A guess from the spread needs none, since that grows with it too.
    """
    by_spread = spread * (sums[0] + 1) / (sums[1] + 1)
    by_size = factor * size * sums[0] / sums[2] if sums[2] > 0 else by_spread
    pooled = (weights[4] * by_spread + weights[5] * by_size) / (weights[4] + weights[5])
    error = factor * series[_ERROR]
    trust = series[_COUNT] / (series[_COUNT] + _PRIOR_ROUNDS)
    if series[_COUNT] >= _LEAST_SEEN and error > 0:
        pooled = min(pooled, _MOST_POOLED * error)
    guesses[0] = error
    guesses[1] = factor * series[_RECENT]
    guesses[2] = series[_ERROR] * spread / series[_SPREAD] if series[_SPREAD] > 0 else error
    guesses[3] = error * size / series[_SIZE] if series[_SIZE] > 0 else error
    usual = trust * error + (1 - trust) * pooled
    for k in range(4):
        guesses[k] = min(trust * guesses[k] + (1 - trust) * pooled, _MOST_OWN * usual)
    guesses[4] = min(by_spread, _MOST_POOLED * usual)
    guesses[5] = min(by_size, _MOST_POOLED * usual)
    scale = 0.0
    for k in range(_N_GUESSES):
        scale += weights[k] * guesses[k]
    return scale
