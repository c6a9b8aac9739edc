"""Simulated forecasts whose true timing is known. Each function gives (forecasts, y)."""

import numpy as np
from scipy.signal import lfilter

WARM_UP = 120
TRUTHS = ("walk", "reverting", "noisy", "smooth", "seasonal", "driven", "heavy")


def autoregressive(shocks, coefficient):
    return lfilter([1], [1, -coefficient], shocks)


def smoothed(values, rate):
    return autoregressive(rate * values, 1 - rate)


def truth_of(kind, n_rounds, random):
    """The part that experts know in advance, and the part that they must learn from the truth."""
    shocks = random.normal(size=n_rounds)
    known = np.zeros(n_rounds)
    if kind == "reverting":
        return known, autoregressive(shocks, 0.85)
    if kind == "noisy":
        return known, shocks.cumsum() + random.normal(size=n_rounds)
    if kind == "smooth":
        return known, autoregressive(shocks, 0.7).cumsum()
    if kind == "heavy":
        return known, random.standard_t(2.5, n_rounds).cumsum()
    if kind == "seasonal":
        known = np.resize(random.normal(0, 3, random.choice([4, 7, 12, 24])), n_rounds)
    if kind == "driven":
        known = autoregressive(random.normal(0, 1.5, n_rounds), 0.7)
    return known, shocks.cumsum()


def rolling(kind, n_rounds, horizon, random, rates=(1, 0.8, 0.5), noise=0.3):
    """Exponential smoothers who have seen the truth of `horizon` rounds before."""
    known, hidden = truth_of(kind, n_rounds + WARM_UP, random)
    levels = np.column_stack([np.roll(smoothed(hidden, rate), horizon) for rate in rates])
    forecasts = known[:, None] + levels + random.normal(0, noise, levels.shape)
    return 100 + forecasts[WARM_UP:], 100 + (known + hidden)[WARM_UP:]


def sluggish(kind, n_rounds, random):
    """One step ahead, by a slow smoother, a long moving average and the mean of all history."""
    y = sum(truth_of(kind, n_rounds + WARM_UP, random))
    history = y.cumsum() / np.arange(1, len(y) + 1)
    levels = np.column_stack([smoothed(y, 0.1), lfilter(np.ones(20) / 20, [1], y), history])
    return 100 + levels[WARM_UP - 1 : -1], 100 + y[WARM_UP:]


def mostly_seasonal(kind, n_rounds, random):
    """One step ahead, though two of the three experts only repeat last week."""
    y = sum(truth_of(kind, n_rounds + WARM_UP, random))
    forecasts = np.column_stack([np.roll(y, lag) for lag in (7, 7, 1)])
    forecasts += random.normal(0, 0.3, forecasts.shape)
    return 100 + forecasts[WARM_UP:], 100 + y[WARM_UP:]


def from_features(kind, n_rounds, random):
    """Experts who know the weather and the calendar, and never look at the truth."""
    size = n_rounds + WARM_UP
    known, hidden = truth_of(kind, size, random)
    weather = autoregressive(random.normal(0, 2, size), 0.8)
    slopes = random.uniform(0.7, 1.2, 3)
    forecasts = np.outer(known + weather, slopes) + random.normal(0, 0.3, (size, 3))
    return 100 + forecasts[WARM_UP:], 100 + (known + weather + hidden)[WARM_UP:]


def holdout(kind, n_rounds, random):
    """A level, a line and a damped line, all drawn before the first round."""
    known, hidden = truth_of(kind, n_rounds + WARM_UP, random)
    steps = np.arange(1, n_rounds + 1)
    trends = np.column_stack([0 * steps, steps, 10 * (1 - 0.9**steps)]) * random.normal(0, 0.2, 3)
    forecasts = known[WARM_UP:, None] + hidden[WARM_UP - 1] + trends
    return 100 + forecasts.round(1), 100 + (known + hidden)[WARM_UP:]


def spoiled(table, random):
    """With a twentieth of the cells empty, and -999 in two forecasts and a truth."""
    forecasts, y = (np.where(random.random(part.shape) < 0.05, np.nan, part) for part in table)
    forecasts.flat[random.choice(forecasts.size, 2)] = -999
    y[random.integers(len(y))] = -999
    return forecasts, y


def stacked(tables):
    """Several series as (forecasts, y, series, time)."""
    lengths = [len(y) for _, y in tables]
    forecasts, y = (np.concatenate(parts) for parts in zip(*tables, strict=True))
    series = np.repeat(np.arange(len(tables)), lengths)
    return forecasts, y, series, np.concatenate([np.arange(float(n)) for n in lengths])
