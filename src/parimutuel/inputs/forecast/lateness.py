"""How late each truth reached the experts, as their own forecasts show.

Experts use a truth once they have seen it. So truths are taken to be late only if the experts'
errors last from one round to the next, no expert follows the latest truth, and either

- the forecasts follow the truth of a fixed number of rounds before, which gives the delay; or
- they follow no truth, and were all made at one origin, as in a hold-out.

Experts who use only outside features follow no truth either, but they show no sign of one origin.
The thresholds were chosen on simulated tables; docs/forecast.md has the error rates.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask, Moments
from parimutuel.core.averages import median_of_given
from parimutuel.inputs.forecast.stacked import Correlation, Stack, stack_by_round, z_score

_FEWEST_ROUNDS = 12
_FEWEST_CHANGES = 6  # For an expert to be examined alone.
_LONGEST_LAG = 200  # Past a week of hours.
_LONGEST_SEASON = 60  # Past a year of weeks.
_ROUNDS_PER_COEFFICIENT = 6

_LEAST_CORRELATION = 0.2  # A smaller one counts for nothing, however many rounds there are.

# The standard errors that a single test must reach. `_raised` allows for making many.
_Z_PLAIN = 3.3
_Z_DOUBT = 2.0  # Enough to withhold a finding, though not to make one.
_Z_HINT = 1.0  # Enough to look further.

_ONSET_SHARE = 0.6  # A response starts at the first lag that has this share of the strongest.
_SMALL_NEWS = 0.3  # As a share of the usual change in the error.
_QUIET_SHARE = 0.8  # Of the rounds. The rest leaves room for wild cells.
# Errors that wander from one origin give odds of 2 or more. Neighbouring weather stations, which
# are far from independent, have given 1.3 by chance.
_FAN_OUT_ODDS = 1.7


class Lateness(NamedTuple):
    """If `is_holdout`, no truth was seen until the last one; otherwise `delays` apply."""

    delays: Integers  # For each series, as the option `delay` counts: 0 is one step ahead.
    is_holdout: bool = False


class _Response(NamedTuple):
    """For each group or series, the lag of the truth that is followed, and how closely."""

    lag: Integers
    strength: Floats  # A correlation, or 0 if no lag is plain.


def find_lateness(
    forecasts: Floats,
    y: Floats,
    series: Integers,
    time: Moments,
    groupings: Sequence[Integers] = (),
) -> Lateness:
    """How late the truths must be taken to be. Where that is not plain, the delay is 0.

    Args:
        forecasts: Points or medians, of shape (rounds, experts), with NaN for gaps.
        y: The truths, with NaN for gaps.
        series: Each round's series, counting from 0 with none left out.
        time: Each round's time. Of a series' rounds at one time, only the last is examined.
        groupings: Ways to group series that may share a horizon, such as by the values of a key.
            Each gives every series a group, counting from 0. The series are also examined all
            together, and each alone.
    """
    n_series = int(series.max()) + 1
    rows, stack = stack_by_round(series, time)
    if len(rows) < _FEWEST_ROUNDS:
        return Lateness(np.zeros(n_series, np.intp))
    with np.errstate(all="ignore"):  # A constant or empty series gives NaN, which is no evidence.
        records = [_Record(stack, forecasts[rows], y[rows])]
        # Missing rows blur a lag that is fixed in days, and weekends one that is fixed in rounds.
        if calendar := stack.on_calendar(time[rows]):
            filled, places = calendar
            records.append(
                _Record(
                    filled, filled.spread(forecasts[rows], places), filled.spread(y[rows], places)
                )
            )
        delays = _find_delays(records, _with_whole_and_each(groupings, n_series))
        return Lateness(delays, is_holdout=not delays.any() and _has_one_origin(records))


def _with_whole_and_each(groupings: Sequence[Integers], n_series: int) -> list[Integers]:
    whole = np.zeros(n_series, np.intp)
    if n_series == 1:
        return [whole]
    between = [group for group in groupings if 1 < group.max() + 1 < n_series]
    return [whole, *between, np.arange(n_series)]


def _raised(z: float, n_tests: int) -> float:
    """The threshold that the best of many tests passes by chance as seldom as one passes `z`."""
    return float(np.sqrt(z**2 + 2 * np.log(max(n_tests, 1))))


def _passes(correlation: Correlation, z: float, n_tests: int = 1) -> Mask:
    return (correlation.size > _LEAST_CORRELATION) & (correlation.z > _raised(z, n_tests))


class _Record:
    """The experts' record. Each `group` gives every series the group that it is pooled with.

    The *news* in a series is the part of its changes that the truth's own past does not predict.
    """

    def __init__(self, stack: Stack, forecasts: Floats, y: Floats) -> None:
        self.stack = stack
        self.y = y
        self.errors = y - median_of_given(forecasts, axis=1)
        self.changes = stack.change(forecasts)
        self.lags = range(1, min(_LONGEST_LAG, stack.lengths.max() * 2 // 3) + 1)
        self.longest_season = int(min(_LONGEST_SEASON, stack.lengths.max() // 2))

    def persistence(self, group: Integers) -> Correlation:
        """The errors' autocorrelation, by von Neumann's ratio, which suits short series too."""
        stack = self.stack
        steps = stack.change(self._standardised_errors)
        n_errors = stack.count(self._standardised_errors)
        squares = np.nan_to_num(stack.total(steps**2) * (n_errors - 1) / n_errors)
        n_steps = np.bincount(group, stack.count(steps))
        size = np.nan_to_num(1 - np.bincount(group, squares) / (2 * n_steps))
        return Correlation(size, z_score(size, n_steps.astype(float)))

    def onset(self, group: Integers) -> Integers:
        """For each group, the lag at which the consensus starts to follow the truth, if it does."""
        by_series = self._lagged_products
        pooled = np.zeros((group.max() + 1, *by_series.shape[1:]))
        np.add.at(pooled, group, by_series)
        follows, foretells, n_pairs = pooled.transpose(1, 0, 2)
        evidence = np.nan_to_num((follows - np.maximum(foretells, 0)) / np.sqrt(n_pairs))
        is_strong = evidence >= _ONSET_SHARE * evidence.max(axis=1, keepdims=True)
        return np.asarray(is_strong.argmax(axis=1) + 1)

    @cached_property
    def truth_news(self) -> Floats:
        """Less what the experts saw coming, such as the weather, which would only dilute it."""
        return self.stack.without(self._news(self.stack.change(self.y)), self.consensus_news)

    @cached_property
    def consensus_news(self) -> Floats:
        """From the median of the changes, which does not jump when an expert comes or goes."""
        return self._forecast_news(median_of_given(self.changes, axis=1))

    @cached_property
    def experts_changes(self) -> Floats:
        """A row for each expert who has enough of a record."""
        n_changes = (~np.isnan(self.changes)).sum(axis=0)
        return self.changes.T[n_changes >= _FEWEST_CHANGES]

    @cached_property
    def experts_news(self) -> list[Floats]:
        return [self._forecast_news(changes) for changes in self.experts_changes]

    @cached_property
    def usual_step(self) -> Floats:
        """For each round, how much its series' error usually changes."""
        return self.stack.usual_size(self.stack.change(self.errors))

    @cached_property
    def _standardised_errors(self) -> Floats:
        return self.stack.standardised(self.errors)

    @cached_property
    def _dynamics(self) -> Floats:
        """How the truth's changes follow from its earlier ones, seasons included."""
        order = min(self.longest_season, len(self.y) // _ROUNDS_PER_COEFFICIENT)
        return self.stack.autoregression(self.stack.standardised(self.stack.change(self.y)), order)

    def _news(self, changes: Floats) -> Floats:
        stack = self.stack
        return stack.standardised(stack.residuals(stack.standardised(changes), self._dynamics))

    def _forecast_news(self, changes: Floats) -> Floats:
        """An expert who smooths spreads each truth over many rounds, so keep only its onset."""
        news = self._news(changes)
        return self.stack.without(news, self.stack.earlier(news, 1))

    @cached_property
    def _lagged_products(self) -> Floats:
        """(series, 3, lags): the sums of products that follow and foretell, and their number."""
        has_forecast = np.isfinite(self.consensus_news).astype(float)
        has_truth = np.isfinite(self.truth_news).astype(float)
        follows = self.stack.lagged_products(self.consensus_news, self.truth_news, self.lags)
        foretells = self.stack.lagged_products(self.truth_news, self.consensus_news, self.lags)
        n_pairs = self.stack.lagged_products(has_forecast, has_truth, self.lags)
        return np.stack([follows, foretells, n_pairs], axis=1)


def _following(
    stack: Stack, forecast: Floats, truth: Floats, lag: int | Integers, group: Integers
) -> Correlation:
    """How a forecast follows the truth of `lag` rounds before, beyond how it foretells it.

    A season or an outside feature that both share correlates as much one way as the other.
    """
    follows = stack.correlation(forecast, stack.earlier(truth, lag), group)
    foretells = stack.correlation(stack.earlier(forecast, lag), truth, group)
    size = follows.size - np.maximum(foretells.size, 0)
    return Correlation(size, np.nan_to_num(follows.z * size / follows.size))


def _find_delays(records: list[_Record], groupings: list[Integers]) -> Integers:
    """Each series takes the clearest finding of the groups that it is in.

    A group of mixed horizons follows each of its lags less closely than a group of one horizon.
    """
    n_series = len(groupings[0])
    views = list(product(records, groupings))
    responses = [_late_response(record, group) for record, group in views]
    if not any(response.strength.any() for response in responses):
        return np.zeros(n_series, np.intp)

    delays = np.zeros(n_series, np.intp)
    clearest = np.zeros(n_series)
    for (record, group), response in zip(views, responses, strict=True):
        lag, strength = _unless_latest_truth_is_followed(record, group, response)
        is_clearer = strength[group] > clearest
        delays[is_clearer] = lag[group][is_clearer] - 1
        clearest[is_clearer] = strength[group][is_clearer]
    return delays


def _late_response(record: _Record, group: Integers) -> _Response:
    """Where errors last, and the consensus plainly follows an older truth than the latest."""
    n_groups = group.max() + 1
    errors_last = _passes(record.persistence(group), _Z_HINT)
    if not errors_last.any():
        return _Response(np.ones(n_groups, np.intp), np.zeros(n_groups))
    stack = record.stack
    lag = record.onset(group)
    row_lag = lag[group][stack.series]
    following = _following(stack, record.consensus_news, record.truth_news, row_lag, group)
    is_plain = _passes(following, _Z_PLAIN, n_tests=len(record.lags) * n_groups)
    return _Response(lag, np.where(errors_last & is_plain & (lag > 1), following.size, 0))


def _unless_latest_truth_is_followed(
    record: _Record, group: Integers, response: _Response
) -> _Response:
    """If even one expert follows the latest truth, then it was known."""
    n_experts = len(record.experts_news)
    n_groups = group.max() + 1
    is_in_doubt = np.zeros(n_groups, bool)
    closest = np.zeros(n_groups)
    for news in record.experts_news:
        following = _following(record.stack, news, record.truth_news, 1, group)
        is_in_doubt |= _passes(following, _Z_DOUBT, n_experts)
        is_plain = _passes(following, _Z_PLAIN, n_experts * n_groups)
        closest = np.maximum(closest, np.where(is_plain, following.size, 0))
    return _Response(
        lag=np.where(is_in_doubt, 1, response.lag),
        strength=np.where(is_in_doubt, closest, response.strength),
    )


def _has_one_origin(records: list[_Record]) -> bool:
    """A hold-out is a finding about the whole table."""
    whole = np.zeros(len(records[0].stack.lengths), np.intp)
    if not _passes(records[0].persistence(whole), _Z_PLAIN).all():
        return False
    looks_held_out = any(map(_carries_no_news, records)) or _errors_fan_out(records[0])
    return looks_held_out and not any(_bends_to_latest_truth(record, whole) for record in records)


def _carries_no_news(record: _Record) -> bool:
    """Whether most experts only continue a line, with or without a season."""
    for season in range(1, record.longest_season + 1):
        bends = np.abs(record.stack.change(record.changes, season))
        news = median_of_given(bends, axis=1) / record.usual_step
        is_quiet = news[~np.isnan(news)] < _SMALL_NEWS
        if is_quiet.size and is_quiet.mean() >= _QUIET_SHARE:
            return True
    return False


def _errors_fan_out(record: _Record) -> bool:
    """Whether most series' errors are larger at the end than at first, beside their own steps.

    This is a sign test, so what the series have in common at each time is taken out beforehand.
    """
    stack = record.stack
    errors = record.errors / record.usual_step
    errors -= stack.median_at_each_time(errors)
    steps = np.abs(stack.change(errors))
    rows = np.flatnonzero(~np.isnan(steps))
    _, first, count = np.unique(stack.series[rows], return_index=True, return_counts=True)
    opening = rows[first]
    closing = rows[first + count - 1]
    width_at_first = np.abs(errors[opening - 1]) / steps[opening]
    width_at_end = np.abs(errors[closing]) / steps[closing]
    n_wider = (width_at_end > width_at_first).sum()
    n_narrower = (width_at_end < width_at_first).sum()
    is_beyond_chance = n_wider - n_narrower > _Z_PLAIN * np.sqrt(n_wider + n_narrower)
    return bool(is_beyond_chance and n_wider > _FAN_OUT_ODDS * n_narrower)


def _bends_to_latest_truth(record: _Record, whole: Integers) -> bool:
    """A long moving average is nearly a line too, but it bends a little with each new truth."""
    stack = record.stack
    truth = stack.standardised(stack.change(record.y))
    for changes in record.experts_changes:
        bends = stack.standardised(stack.change(changes))
        following = _following(stack, bends, truth, 1, whole)
        if _passes(following, _Z_DOUBT, len(record.experts_changes)).any():
            return True
    return False
