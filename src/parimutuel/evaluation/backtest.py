"""An aggregator's run over a table, beside its experts, plain baselines and the oracles."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from parimutuel.combining.dated import Followed, Rounds, follow, run_rule
from parimutuel.combining.vintages import Stage
from parimutuel.core.arrays import Floats, Integers, Moments, answered, any_answered
from parimutuel.evaluation.conformal import Timing, conformal_quantiles, expert_spread
from parimutuel.evaluation.credit import Credit
from parimutuel.evaluation.earned_credit import as_credit, earned_shares
from parimutuel.evaluation.hindsight import Oracles, find_oracles
from parimutuel.evaluation.recalibration import recalibrated
from parimutuel.experts.aggregator import Aggregator
from parimutuel.experts.learners import Learners
from parimutuel.experts.replay import Run
from parimutuel.targets.kinds.quantiles.columns import inner_levels
from parimutuel.targets.metric import Metric
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.screen import Wild

# Of quantiles made from point forecasts: the hubs' levels, at which WIS is close to CRPS.
_LEVELS = (0.01, 0.025, *(n / 20 for n in range(1, 20)), 0.975, 0.99)


class Fan(NamedTuple):
    """The combination as quantiles, and the coverages of any intervals that were asked for."""

    quantiles: Floats
    levels: list[float]
    coverages: Sequence[float] = ()


class Checkpoint(NamedTuple):
    n_issued: int
    regret: float
    bound: float  # NaN where none applies.


@dataclass(frozen=True)
class Backtest:
    """Losses round by round, which are NaN where there is no forecast or no truth."""

    rounds: Rounds  # With the wild values set aside, as every loss here has them.
    wild: Wild
    terms: RuleTerms
    run: Run
    forecasts: Floats  # The rule's, unless they were recalibrated.
    fan: Fan | None
    is_recalibrated: bool
    combined: Floats
    uncalibrated: Floats
    mean: Floats
    median: Floats
    benchmarks: dict[str, Floats]
    undesignated: dict[str, Floats]
    last_truth: Floats
    experts: Floats  # (rounds, experts)
    oracles: Oracles
    credit: Credit
    weights: Floats  # (series, experts): for the next round, among those in the series' latest
    overlap: float  # How many times a forecast stays open for, at the longer horizons.
    trace: Callable[[], list[Checkpoint]]  # Runs again, noting the regret and its bound on the way.

    @property
    def scored_bound(self) -> float | None:
        """The rule's bound on its regret, unless that counts wild values that these omit."""
        has_wild = self.run.wild_forecasts.any() or self.run.wild_truths.any()
        return None if has_wild else self.run.bound


def backtest(
    given: Rounds,
    aggregator: Aggregator,
    terms: RuleTerms,
    metric: Metric,
    *,
    coverages: Sequence[float] = (),
    recalibrate: bool = False,
) -> Backtest:
    """`coverages` asks for intervals around point forecasts; `recalibrate` is for quantiles."""
    fresh = copy(aggregator)
    trace = partial(_trace, copy(aggregator), terms)
    followed = follow(given, aggregator, terms)
    rounds = given.without(followed.wild)
    target = rounds.target
    run = followed.run
    fan = _fan(rounds, followed, coverages, recalibrate)
    is_recalibrated = bool(recalibrate and fan and not coverages)
    forecasts = fan.quantiles if fan and is_recalibrated else followed.forecasts
    scored_y = np.where(any_answered(rounds.forecasts), rounds.y, np.nan)
    losses = partial(metric.losses, y=scored_y)

    last_truth = np.concatenate(
        [last_known_truth(rounds, y)[start:stop] for start, stop, y in followed.stages]
    )
    each_alone = target.marginal_metric(metric)
    terms_alone = target.marginal.rule_terms(each_alone)
    shares = earned_shares(
        rounds.marginal(), each_alone, lambda some: follow(some, fresh, terms_alone).run, run
    )
    return Backtest(
        rounds=rounds,
        wild=followed.wild,
        terms=terms,
        run=run,
        forecasts=forecasts,
        fan=fan,
        is_recalibrated=is_recalibrated,
        combined=losses(forecasts),
        uncalibrated=losses(followed.forecasts),
        mean=losses(target.mean(rounds.forecasts, rounds.tasks)),
        median=losses(target.median(rounds.forecasts)),
        benchmarks={name: losses(theirs) for name, theirs in rounds.benchmarks.items()},
        undesignated={name: losses(theirs) for name, theirs in rounds.undesignated.items()},
        last_truth=losses(target.certain(last_truth)),
        experts=np.column_stack([losses(own) for own in rounds.forecasts.swapaxes(0, 1)]),
        oracles=find_oracles(rounds, terms, losses),
        credit=as_credit(shares),
        weights=_next_weights(aggregator, rounds, terms, run),
        overlap=_overlap(rounds.time, rounds.settlements(followed.stages[0].y)),
        trace=partial(trace, rounds),
    )


def ends_of(coverages: Sequence[float]) -> list[float]:
    """The levels at which central intervals begin and end."""
    ends = {0.5 + side * coverage / 2 for coverage in coverages for side in (-1, 1)}
    return sorted({round(end, 9) for end in ends})


def horizons(rounds: Rounds) -> Integers:
    """Where a series has several rounds at one time, their order by when truth is due, from 0."""
    steps = np.zeros(len(rounds.y), np.intp)
    if rounds.known_at is None:
        return steps
    order = np.lexsort((rounds.known_at, rounds.series, rounds.time))
    is_first = _changes(rounds.time[order]) | _changes(rounds.series[order])
    count = np.cumsum(_changes(rounds.known_at[order]))
    steps[order] = count - np.maximum.accumulate(np.where(is_first, count, 0))
    return steps


def last_known_truth(rounds: Rounds, y: Floats) -> Floats:
    """For each round, the latest of these truths of the same series that it could have used."""
    settled, due = rounds.settlements(y).T
    series = rounds.series
    base = len(y) + 1  # Each series gets its own stretch of the number line.
    arrivals = series[settled] * base + due
    order = np.argsort(arrivals, kind="stable")
    latest = np.append(-1, np.maximum.accumulate((series[settled] * base + settled)[order]))
    found = latest[np.searchsorted(arrivals[order], series * base + np.arange(len(y)), "right")]
    return np.where(found // base == series, y[found % base % len(y)], np.nan)


def _changes(values: Moments) -> Moments:
    return np.append(True, values[1:] != values[:-1])


def _fan(
    rounds: Rounds, followed: Followed, coverages: Sequence[float], recalibrate: bool
) -> Fan | None:
    forecasts = followed.forecasts
    if coverages:
        levels = sorted({*_LEVELS, *ends_of(coverages)})
        spread = expert_spread(rounds.forecasts)
        widen = partial(conformal_quantiles, forecasts, spread=spread, levels=np.array(levels))
        return Fan(_calibrate_in_stages(widen, rounds, followed.stages), levels, coverages)
    levels = rounds.target.levels or []
    if len(levels) < 2:
        return None
    if recalibrate:
        stretch = partial(recalibrated, forecasts, levels=inner_levels(levels))
        forecasts = _calibrate_in_stages(stretch, rounds, followed.stages)
    return Fan(forecasts, levels)


def _calibrate_in_stages(
    calibrate: Callable[..., Floats], rounds: Rounds, plan: list[Stage]
) -> Floats:
    starts = np.append(np.unique(rounds.time, return_index=True)[1], len(rounds.y))
    streams = np.unique(horizons(rounds) * len(rounds.keys) + rounds.series, return_inverse=True)[1]
    parts = []
    for start, stop, y in plan:
        timing = Timing(starts[starts <= stop], rounds.settlements(y), streams)
        parts.append(calibrate(y=y, timing=timing)[start:stop])
    return np.concatenate(parts)


def _overlap(time: Moments, settlements: Integers) -> float:
    moments = np.unique(time, return_inverse=True)[1]
    issued, due = settlements.T
    waits = moments[due - 1] - moments[issued] + 1
    return float(np.quantile(waits, 0.9, method="lower")) if waits.size else 1.0


def _trace(aggregator: Aggregator, terms: RuleTerms, rounds: Rounds) -> list[Checkpoint]:
    path = []

    def watch(learners: Learners, n_issued: int) -> None:
        bound = learners.bound()
        known_bound = np.nan if isinstance(bound, str) else bound
        path.append(Checkpoint(n_issued, learners.regret(), known_bound))

    run_rule(copy(aggregator), rounds, terms, Stage(0, len(rounds.y), rounds.y), watch)
    return path


def _next_weights(aggregator: Aggregator, rounds: Rounds, terms: RuleTerms, run: Run) -> Floats:
    """Those who have retired would otherwise seem to keep their weight."""
    series = np.arange(len(rounds.keys))
    played = np.flatnonzero(answered(run.forecasts))
    latest = np.zeros(len(series), np.intp)
    np.maximum.at(latest, rounds.series[played], played)
    forecasts = terms.to_rule(rounds.forecasts[latest])
    again = copy(aggregator).run(forecasts, np.full(len(series), np.nan), series=series)
    weights = again.weights.reshape(*again.weights.shape[:2], -1).mean(axis=2)
    has_played = rounds.series[latest] == series
    return np.where(has_played[:, None], weights, np.nan)
