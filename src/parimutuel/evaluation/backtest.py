"""An aggregator's run over a table, beside its experts, plain baselines and the oracles."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, answered, any_answered, median_of_given
from parimutuel.evaluation.conformal import Timing, conformal_quantiles, expert_spread
from parimutuel.evaluation.recalibration import recalibrated
from parimutuel.evaluation.vintages import Stage, Vintages, stages
from parimutuel.experts.aggregator import Aggregator
from parimutuel.experts.best_blend import fill_with_mean
from parimutuel.experts.losses import losses_of
from parimutuel.experts.oracle import oracle
from parimutuel.experts.problem import Problem
from parimutuel.experts.replay import Run
from parimutuel.experts.schedule import make_schedule

SWITCHES = 5
# Of quantiles made from point forecasts: the hubs' levels, at which WIS is close to CRPS.
_LEVELS = (0.01, 0.025, *(n / 20 for n in range(1, 20)), 0.975, 0.99)
# Under these losses a best blend is a linear program, which is slow past this many forecasts.
_PIECEWISE, _MOST_FOR_PROGRAM = {"absolute", "percentage", "pinball"}, 50_000
_MOST_FOR_BLENDS = 1000  # experts; the work grows as the cube of their number


@dataclass(frozen=True)
class Rounds:
    """Forecasts in time order. Under log and Brier loss, `y` holds the classes' positions."""

    forecasts: Floats  # (rounds, experts), with one more axis for quantile levels or classes
    y: Floats
    time: Any
    series: Integers  # Positions in `keys`.
    known_at: Any
    experts: list[str]
    keys: list[tuple[str, ...]]
    columns: list[str]  # What the numbers of one forecast are called.
    loss: str
    quantiles: list[float] | None
    key_names: list[str] = field(default_factory=list)
    benchmarks: dict[str, Floats] = field(default_factory=dict)  # Scored, and not used.
    vintages: Vintages | None = None  # What is learned from, if `y` is only for scoring.


class Fan(NamedTuple):
    """The combination as quantiles, and the coverages of any intervals that were asked for."""

    quantiles: Floats
    levels: list[float]
    coverages: Sequence[float] = ()


def ends_of(coverages: Sequence[float]) -> list[float]:
    return sorted({round(0.5 + side * it / 2, 9) for it in coverages for side in (-1, 1)})


class Checkpoint(NamedTuple):
    n_issued: int
    regret: float
    bound: float  # NaN where none applies.


@dataclass(frozen=True)
class Backtest:
    """Losses round by round, which are NaN where there is no forecast or no truth."""

    run: Run
    forecasts: Floats  # The run's, unless they were recalibrated.
    fan: Fan | None
    is_recalibrated: bool
    combined: Floats
    uncalibrated: Floats
    mean: Floats
    median: Floats
    benchmarks: dict[str, Floats]
    last_truth: Floats
    experts: Floats  # (rounds, experts)
    oracles: dict[str, Floats]
    n_oracle_rounds: int | None  # The size of the sample that their blends were fitted on, if any.
    weights: Floats  # (series, experts): for the next round, among those in the series' latest
    overlap: float  # How many times a forecast stays open for, at the longer horizons.
    trace: Callable[[], list[Checkpoint]]  # Runs again, noting the regret and its bound on the way.


def backtest(
    rounds: Rounds,
    aggregator: Aggregator,
    delay: int,
    *,
    coverages: Sequence[float] = (),
    recalibrate: bool = False,
) -> Backtest:
    """`coverages` asks for intervals around point forecasts; `recalibrate` is for quantiles."""
    timing = rounds.time, rounds.series, delay, rounds.known_at
    trace = partial(_trace, copy(aggregator), rounds, timing)
    plan = [Stage(0, len(rounds.y), rounds.y)]
    plan = plan if rounds.vintages is None else stages(rounds.time, rounds.vintages)
    run = _run_in_stages(aggregator, rounds, delay, plan)
    problem = Problem(rounds.loss, rounds.forecasts.shape[2:], rounds.quantiles, None)
    advice, played = problem.advice(rounds.forecasts, None), any_answered(rounds.forecasts)

    def losses(forecasts: Floats) -> Floats:
        each = losses_of(problem.loss, problem.advice(forecasts[:, None], None), rounds.y)[:, 0]
        return np.where(played, each, np.nan)

    filled = problem.present(fill_with_mean(advice))
    last = np.concatenate([last_known_truth(y, *timing)[start:stop] for start, stop, y in plan])
    settlements = make_schedule(~np.isnan(plan[0].y), *timing).settlements
    forecasts, fan = run.forecasts, None
    if coverages:
        levels, spread = sorted({*_LEVELS, *ends_of(coverages)}), expert_spread(rounds.forecasts)
        widen = partial(conformal_quantiles, forecasts, spread=spread, levels=np.array(levels))
        fan = Fan(_calibrate_in_stages(widen, rounds, settlements, plan), levels, coverages)
    elif rounds.quantiles and len(rounds.quantiles) > 1:
        if recalibrate:
            stretch = partial(recalibrated, forecasts, levels=rounds.quantiles)
            forecasts = _calibrate_in_stages(stretch, rounds, settlements, plan)
        fan = Fan(forecasts, rounds.quantiles)
    oracles, n_oracle_rounds = _oracles(rounds, filled, problem.is_probability)
    return Backtest(
        run=run,
        forecasts=forecasts,
        fan=fan,
        is_recalibrated=forecasts is not run.forecasts,
        combined=losses(forecasts),
        uncalibrated=losses(run.forecasts),
        mean=losses(filled.mean(axis=-1)),
        median=losses(problem.present(_median(advice, problem.is_probability))),
        benchmarks={name: losses(it) for name, it in rounds.benchmarks.items()},
        last_truth=losses(_as_forecast(last, problem)),
        experts=losses_of(problem.loss, advice, rounds.y),
        oracles={kind: losses(forecasts) for kind, forecasts in oracles.items()},
        n_oracle_rounds=n_oracle_rounds,
        weights=_next_weights(aggregator, rounds, run),
        overlap=_overlap(rounds.time, settlements),
        trace=trace,
    )


def _run_in_stages(aggregator: Aggregator, rounds: Rounds, delay: int, plan: list[Stage]) -> Run:
    """The aggregator is left as the last stage leaves it."""
    forecasts, weights = [], []
    for start, stop, y in plan:
        learner = aggregator if stop == len(y) else copy(aggregator)
        known_at = None if rounds.known_at is None else rounds.known_at[:stop]
        timing = rounds.time[:stop], rounds.series[:stop], delay, known_at
        run = learner._run(rounds.forecasts[:stop], y[:stop], *timing)
        forecasts.append(run.forecasts[start:].copy())
        weights.append(run.weights[start:].copy())
    run = replace(run, forecasts=np.concatenate(forecasts), weights=np.concatenate(weights))
    if len(plan) == 1 and np.array_equal(plan[0].y, rounds.y, equal_nan=True):
        return run
    reason = "No bound on the regret applies: the truths scored are not those learned from."
    return replace(run, bound=None, guarantee=reason)


def _calibrate_in_stages(
    calibrate: Callable[..., Floats], rounds: Rounds, settlements: Integers, plan: list[Stage]
) -> Floats:
    starts = np.append(np.unique(rounds.time, return_index=True)[1], len(rounds.y))
    streams = np.unique(horizons(rounds) * len(rounds.keys) + rounds.series, return_inverse=True)[1]
    return np.concatenate(
        [
            calibrate(y=y, timing=Timing(starts[starts <= stop], settlements, streams))[start:stop]
            for start, stop, y in plan
        ]
    )


def _median(advice: Floats, is_probability: bool) -> Floats:
    """Level by level, or class by class and then scaled to a sum of 1."""
    median = median_of_given(advice, axis=2)
    if not is_probability:
        return median
    median += 1e-300  # Each class's median may be 0.
    return median / median.sum(axis=1, keepdims=True)


def _overlap(time: Any, settlements: Integers) -> float:
    moments = np.unique(time, return_inverse=True)[1]
    issued, due = settlements.T
    waits = moments[due - 1] - moments[issued] + 1
    return float(np.quantile(waits, 0.9, method="lower")) if waits.size else 1.0


def horizons(rounds: Rounds) -> Integers:
    """Where a series has several rounds at one time, their order by when truth is due, from 0."""
    steps = np.zeros(len(rounds.y), np.intp)
    if rounds.known_at is not None:
        order = np.lexsort((rounds.known_at, rounds.series, rounds.time))
        time, series, due = rounds.time[order], rounds.series[order], rounds.known_at[order]
        is_first = np.append(True, (time[1:] != time[:-1]) | (series[1:] != series[:-1]))
        count = np.cumsum(np.append(True, due[1:] != due[:-1]))
        steps[order] = count - np.maximum.accumulate(np.where(is_first, count, 0))
    return steps


def _trace(aggregator: Aggregator, rounds: Rounds, timing: Any) -> list[Checkpoint]:
    path = []

    def watch(state: Any, n_issued: int) -> None:
        bound = state.bound()
        path.append(
            Checkpoint(n_issued, state.regret(), np.nan if isinstance(bound, str) else bound)
        )

    copy(aggregator)._run(rounds.forecasts, rounds.y, *timing, watch=watch)  # type: ignore[misc]
    return path


def last_known_truth(y: Floats, time: Any, series: Integers, delay: int, known_at: Any) -> Floats:
    """For rounds in time order, the latest truth of the same series that each could have used."""
    settled, due = make_schedule(~np.isnan(y), time, series, delay, known_at).settlements.T
    base = len(y) + 1  # Each series gets its own stretch of the number line.
    arrivals = series[settled] * base + due
    order = np.argsort(arrivals, kind="stable")
    latest = np.append(-1, np.maximum.accumulate((series[settled] * base + settled)[order]))
    found = latest[np.searchsorted(arrivals[order], series * base + np.arange(len(y)), "right")]
    return np.where(found // base == series, y[found % base % len(y)], np.nan)


def _as_forecast(truth: Floats, problem: Problem) -> Floats:
    """Certainty that this will be the truth."""
    if not problem.shape:
        return truth
    if problem.is_probability:
        return (truth[:, None] == np.arange(problem.width)) + 0 * truth[:, None]
    return np.repeat(truth[:, None], problem.width, axis=1)


def _oracles(
    rounds: Rounds, filled: Floats, is_probability: bool
) -> tuple[dict[str, Floats], int | None]:
    """Each one's forecasts. `filled` has the experts as its last axis, and no gaps in a round."""
    scored = np.flatnonzero(answered(filled) & ~np.isnan(rounds.y))
    if not scored.size:
        return {}, None
    most = _MOST_FOR_PROGRAM // len(rounds.columns) if rounds.loss in _PIECEWISE else len(scored)
    sample = np.sort(np.random.default_rng(0).permutation(scored)[: max(most, 100)])
    problem: Any = {"loss": rounds.loss, "quantiles": rounds.quantiles, "switches": SWITCHES}
    found = {
        kind: oracle(rounds.forecasts, rounds.y, kind=kind, **problem).forecasts
        for kind in ("expert", "shifting")
    }
    blends = ["convex"] if is_probability else ["convex", "linear"]
    for kind in blends if len(rounds.experts) <= _MOST_FOR_BLENDS else []:
        best = oracle(rounds.forecasts[sample], rounds.y[sample], kind=kind, **problem)
        found[kind] = filled @ best.weights
    if is_probability:
        found = {kind: it.clip(0, 1) for kind, it in found.items()}  # Against rounding.
    return found, len(sample) if len(sample) < len(scored) else None


def _next_weights(aggregator: Aggregator, rounds: Rounds, run: Run) -> Floats:
    """Those who have retired would otherwise seem to keep their weight."""
    latest, series = np.zeros(len(rounds.keys), np.intp), np.arange(len(rounds.keys))
    played = np.flatnonzero(answered(run.forecasts))
    np.maximum.at(latest, rounds.series[played], played)
    again = copy(aggregator).run(rounds.forecasts[latest], series * np.nan, series=series)
    weights = again.weights.reshape(*again.weights.shape[:2], -1).mean(axis=2)
    return np.where((rounds.series[latest] == series)[:, None], weights, np.nan)
