"""Setting aside predictions that are out of character, before their truth is known."""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.evaluation.entries import (
    mean_of_known,
    median_of_known,
    present,
    quantile_of_known,
)

# An entrant's limit on a row is a multiple of the departure that it keeps within on nine rows of
# ten, and at least the second number. Numbers depart in units of the others' departures.
_LIMITS = {"classes": (2.0, 1.5), "number": (4.0, 4.0), "quantiles": (4.0, 4.0)}
# A whole round is set aside past this share of such rows, or this multiple of the usual mean.
_MOST_WILD, _OVER_A_ROUND = 0.15, 2.5
# Whatever its record, no number departs further than both this and three times what truths do.
_FENCE = 30.0
_TRIM, _HEDGE = 0.25, 0.1
_QUORUM = 3


class Timeline(NamedTuple):
    """The rows of several rounds. Those of the last are closing, and have no truth yet."""

    entries: Floats  # (rows, entrants, width)
    y: Floats
    round: Integers
    series: Integers

    @property
    def closing(self) -> Mask:
        return self.round == self.round[-1]


def robust_average(entries: Floats, kind: str) -> Floats:
    """The mean of the middle half of each row's answers. Of three or four, that is the median."""
    count = present(entries).sum(axis=1)[:, None, None]
    cut, place = np.floor(_TRIM * (count + 1)), np.arange(entries.shape[1])[:, None]
    middle = (place >= cut) & (place < count - cut)
    average = mean_of_known(np.where(middle, np.sort(entries, axis=1), np.nan))
    if kind != "classes":
        return average
    # A class that anyone thinks possible keeps some probability, and so does one that nobody does.
    average += _HEDGE * mean_of_known(entries) + 0.01 / entries.shape[2]
    return average / average.sum(axis=1, keepdims=True)


def has_quorum(here: Mask, veterans: Mask) -> Mask:
    """The rows on which those with a record can speak for all: three of them, or half."""
    return here[:, veterans].sum(axis=1) >= np.clip(here.sum(axis=1) / 2, 1, _QUORUM)


def out_of_character(timeline: Timeline, veterans: Mask, kind: str) -> Mask:
    """The answers that depart from the others' far more than their entrant's usually do."""
    entries, y, _, series = timeline
    here = present(entries)
    voters = here & (veterans | ~has_quorum(here, veterans)[:, None])
    centre = _centre(np.where(voters[:, :, None], entries, np.nan), timeline, kind)
    if kind == "classes":
        departures, beyond = _divergences(entries, centre), np.zeros_like(here)
        truth = y[:, None] == np.arange(entries.shape[2])
    else:
        departures, truth = _gaps(entries, centre), y[:, None]
        unit = _unit(np.where(voters, departures, np.nan), series, timeline.closing)[:, None]
        departures, surprises = departures / unit, _gaps(truth[:, None], centre) / unit
        beyond = departures > np.fmax(_FENCE, 3 * quantile_of_known(surprises, 0.99, axis=0))
    record = np.where(~np.isnan(y)[:, None] & ~beyond, departures, np.nan)
    was_right = _gaps(entries, truth) < _gaps(centre[:, None], truth)
    limit = _limit(record, was_right, *_LIMITS[kind])
    wild = beyond | (departures > limit)
    flagged = here & (wild | _bad_rounds(departures, wild, record, limit, timeline.round))
    return flagged & (here & ~flagged).any(axis=1, keepdims=True)


def no_surer_than(beliefs: Floats, record: Floats) -> Floats:
    """Smoothed where an entrant is surer than it has ever been, since that has not been tested."""
    excess = np.maximum(beliefs.max(axis=2) - np.nanmax(record, axis=(0, 2)), 0)[:, :, None]
    return (1 - excess) * beliefs + excess / beliefs.shape[2]


def _limit(record: Floats, was_right: Mask, multiple: float, least: float) -> Floats:
    """Each entrant's. It is raised for one whose rare bold calls were mostly right."""
    limit = np.fmax(multiple * quantile_of_known(record, 0.9, axis=0), least)
    bold = record > limit
    n_right = (bold & was_right).sum(axis=0)
    is_vindicated = n_right > 2 * (bold & ~was_right).sum(axis=0) + 1
    boldest = np.where(bold & was_right, record, 0).max(axis=0)
    return np.where(is_vindicated, 1.5 * boldest, limit)


def _bad_rounds(
    departures: Floats, wild: Mask, record: Floats, limit: Floats, rounds: Integers
) -> Mask:
    """Every row of a round in which an entrant was often wild, or steadily far off."""
    usual = np.fmax(mean_of_known(np.where(wild, np.nan, record), axis=0), limit / 8)
    starts = np.flatnonzero(np.diff(rounds, prepend=-1))
    count, n_wild, total = (
        np.add.reduceat(1.0 * it, starts)
        for it in (~np.isnan(departures), wild, np.nan_to_num(np.minimum(departures, limit)))
    )
    chance = np.sqrt(count) / 2
    is_bad = n_wild > _MOST_WILD * count + chance
    is_bad |= total > _OVER_A_ROUND * usual * count + limit * chance
    return np.repeat(is_bad, np.diff([*starts, len(rounds)]), axis=0)


def _centre(votes: Floats, timeline: Timeline, kind: str) -> Floats:
    """The median. Between just two numbers, the series' median truth casts the deciding vote."""
    if kind == "classes":
        return robust_average(votes, kind)
    centre, pairs = median_of_known(votes), present(votes).sum(axis=1) == 2
    if pairs.any():
        truth = _median_by_series(timeline.y, timeline.series)[pairs, None, None]
        third = np.broadcast_to(truth, (pairs.sum(), 1, votes.shape[2]))
        centre[pairs] = median_of_known(np.concatenate([votes[pairs], third], axis=1))
    return centre


def _gaps(entries: Floats, centre: Floats) -> Floats:
    return np.abs(entries - centre[:, None]).mean(axis=2)


def _divergences(beliefs: Floats, centre: Floats) -> Floats:
    """The root of Jeffreys' divergence, in which a false certainty stands out."""
    p, q = beliefs + 1e-6, centre[:, None] + 1e-6
    return np.sqrt(((p - q) * np.log(p / q)).sum(axis=2))


def _unit(departures: Floats, series: Integers, closing: Mask) -> Floats:
    """The row's median departure, plus its series' usual one in case all agree by chance."""
    own = np.nan_to_num(quantile_of_known(departures, 0.5, axis=1))
    spread = quantile_of_known(np.where(departures > 0, departures, np.nan), 0.5, axis=1)
    usual = _median_by_series(np.where(closing, np.nan, spread), series)
    usual = np.where(np.isnan(usual), _median_by_series(spread, series), usual)
    return own + np.fmax(usual, 1e-100)


def _median_by_series(values: Floats, series: Integers) -> Floats:
    """For each row, the lower median of its series' known values; NaN if there are none."""
    ordered = values[np.lexsort((values, series))]
    sizes, known = np.bincount(series), np.bincount(series, ~np.isnan(values)).astype(np.intp)
    middles = np.cumsum(sizes) - sizes + np.maximum(known - 1, 0) // 2
    return ordered[middles[series]]
