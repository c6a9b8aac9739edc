"""The order in which a table's rounds are forecast, and in which their truths come in."""

from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Integers, Mask, Moments, as_numbers
from parimutuel.core.checks import as_floats, check_count, find_missing, refuse_first


class Schedule(NamedTuple):
    """`order` lists the rows as they are issued; None if they are in order already.

    Each row of `settlements` holds a round, by its place in that order, and the number of rounds
    that are issued before its truth is known. `closings` is the same, but also lists the rounds
    whose truth falls due and turns out to be missing.
    """

    order: Integers | None
    settlements: Integers
    closings: Integers


def make_schedule(
    known: Mask, time: ArrayLike | None, series: Integers, delay: int, known_at: ArrayLike | None
) -> Schedule:
    """A truth is used only by rounds strictly later than the moment at which it is known.

    That moment is `known_at`, or else the time of the same series `delay` rounds on.
    """
    check_count(delay, "delay", least=0)
    if known_at is not None and (delay or time is None):
        raise ValueError("known_at needs time, and no delay")
    if time is None and not delay:
        in_turn = (np.arange(1, 2 * len(known) + 1) >> 1).reshape(-1, 2)  # (0, 1), (1, 2), ...
        return Schedule(None, in_turn if known.all() else in_turn[known], in_turn)

    times = np.arange(len(known)) if time is None else _as_times(time, "time", len(known))
    _require_times(times, "time", np.ones_like(known))
    arrivals = times
    closes = np.ones_like(known)
    if known_at is not None:
        stated = _as_times(known_at, "known_at", len(known))
        _require_times(stated, "known_at", known)
        closes = ~np.isnan(stated)
        if closes.any():
            if (stated.dtype.kind == "M") != (times.dtype.kind == "M"):
                raise ValueError("time and known_at must both be dates, or both numbers")
            arrivals = stated.astype(np.promote_types(stated.dtype, times.dtype), copy=False)
    times, arrivals = as_numbers(times.astype(arrivals.dtype, copy=False)), as_numbers(arrivals)
    is_sorted = (times[1:] >= times[:-1]).all()
    order: Integers | slice = slice(None) if is_sorted else np.argsort(times, kind="stable")
    times = times[order]
    moments = np.maximum(arrivals[order], times)
    # Among the different times, which may be far fewer.
    ends = np.append(np.flatnonzero(times[1:] != times[:-1]) + 1, len(times))[: len(times)]
    due = np.append(0, ends)[np.searchsorted(times[ends - 1], moments, "right")]
    if delay:
        due = _later(due, series[order], delay)
    rounds = np.flatnonzero(closes[order])
    rounds = rounds[np.argsort((due if known_at is None else moments)[rounds], kind="stable")]
    closings = np.stack([rounds, due[rounds]], axis=1)
    settlements = closings[known[order][rounds]]
    return Schedule(None if isinstance(order, slice) else order, settlements, closings)


def _later(ends: Integers, series: Integers, delay: int) -> Integers:
    """`ends` counts the rounds up to each one's time; move it on by `delay` times of its series."""
    base = len(ends) + 1
    # Each pair of a series and a time is one number, so that they sort by series and then time.
    pairs, position = np.unique(series * base + ends, return_inverse=True)
    ahead = np.append(pairs, -1)[np.minimum(position + min(delay, base), len(pairs))]
    return np.where(ahead // base == series, ahead % base, len(ends))


def _as_times(values: ArrayLike, name: str, n_rounds: int) -> Moments:
    times = np.asarray(values)
    if times.dtype == object and all(
        isinstance(time, Real) for time in times[~find_missing(times)]
    ):
        times = as_floats(times, name)
    if times.shape != (n_rounds,):
        raise ValueError(f"there are {n_rounds} rounds, but {name} has shape {times.shape}")
    if times.dtype.kind in "OUS":
        import pandas as pd

        try:  # Text must be ISO 8601, since 01/02/2024 would be a guess.
            dates = pd.to_datetime(times, format="ISO8601", utc=True)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold numbers, dates or ISO 8601 text: {error}") from None
        times = dates.tz_localize(None).to_numpy()
    return times


def _require_times(times: Moments, name: str, needed: Mask) -> None:
    refuse_first(np.isnan(times) & needed, lambda row: f"{name} is missing in round {row}")
