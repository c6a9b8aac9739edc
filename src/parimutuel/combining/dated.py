"""Combining rows that come in time order, each from the truths that were known before it."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from parimutuel.combining.points import WIDENED, find_points, widened
from parimutuel.combining.rounds import Rounds
from parimutuel.combining.vintages import Stage, stages
from parimutuel.core.arrays import Floats, Integers, Mask, Moments, answering
from parimutuel.core.parallel import at_most_rows
from parimutuel.experts.accounts import word_no_bound
from parimutuel.experts.aggregator import Aggregator
from parimutuel.experts.learners import Learners
from parimutuel.experts.replay import Run
from parimutuel.tables.sentinels import is_sentinel, may_hold_sentinels
from parimutuel.targets.metric import Metric
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.screen import Wild
from parimutuel.targets.screen.consensus import LARGEST, find_codes, find_huge
from parimutuel.targets.screen.predictions import PAYOFF, Screen, count_sample_rows, unless_all

# An expert's first forecasts show how sure it is apt to be, so only later ones are screened.
_LEAST_RECORD = 30
_TINY = 1e-300
_GROWTH = 1.5  # The screen is learned afresh whenever the rounds have grown by this factor.


class Followed(NamedTuple):
    """An aggregator's run over the rounds."""

    forecasts: Floats  # As the target's predictions; those of `run` are the rule's.
    run: Run
    wild: Wild
    stages: list[Stage]  # With the wild truths left out.


def follow(rounds: Rounds, aggregator: Aggregator, terms: RuleTerms) -> Followed:
    """The aggregator is left as the last round leaves it.

    Only `auto` has wild values set aside. The other rules keep their guarantees on all the data.
    """
    n_rounds, n_experts = rounds.forecasts.shape[:2]
    wild = Wild(np.zeros((n_rounds, n_experts), bool), np.zeros(n_rounds, bool))
    plan = [Stage(0, n_rounds, rounds.y)]
    if rounds.vintages is not None:
        plan = stages(rounds.time, rounds.vintages)
    if aggregator.rule == "auto":
        plan = [stage._replace(y=without_huge(stage.y)) for stage in plan]
        wild = Wild(_screen_ahead(rounds.marginal(), plan[0].y), np.abs(rounds.y) > LARGEST)
        rounds = rounds.without(wild)

    run = _run_in_stages(aggregator, rounds, terms, plan)
    if rounds.target.is_bounded:  # No outcome is impossible, though the rule may see numbers.
        run = replace(run, wild_truths=np.zeros(n_rounds, bool))
    # `auto` screens numbers itself as they arrive, since a service has no table to look over.
    was_scored_truth = run.wild_truths & (plan[-1].y == rounds.y)
    wild = Wild(wild.predictions | run.wild_forecasts, wild.truths | was_scored_truth)
    sound_plan = [
        stage._replace(y=np.where(run.wild_truths & (stage.y == plan[-1].y), np.nan, stage.y))
        for stage in plan
    ]
    return Followed(as_predictions(rounds, terms, run), run, wild, sound_plan)


def as_predictions(rounds: Rounds, terms: RuleTerms, run: Run) -> Floats:
    """The target's, from the rule's run over these rounds."""
    if not terms.pool:
        return terms.from_rule(run.forecasts)
    weights = pooling_weights(run.weights, answering(rounds.forecasts) & ~run.wild_forecasts)
    return terms.pool(rounds.forecasts, weights, rounds.tasks)


def follow_by_auto(rounds: Rounds, metric: Metric) -> Followed:
    """As `forecast` does with no options."""
    terms = rounds.target.rule_terms(metric)
    return follow(rounds, Aggregator(loss=terms.loss, quantiles=terms.quantiles), terms)


def _run_stage(aggregator: Aggregator, rounds: Rounds, terms: RuleTerms, stage: Stage) -> Run:
    """`auto` widens quantiles that are all one number, by the errors of this same replay."""
    run = run_rule(aggregator, rounds, terms, stage)
    levels = rounds.target.levels or []
    if aggregator.rule != "auto" or len(levels) < 2 or not find_points(run.forecasts).any():
        return run
    start, stop, y = stage
    y = y.copy()
    y[:stop][run.wild_truths] = np.nan
    known_from = rounds.known_from(y)[:stop]
    part = slice(start, stop)
    run.forecasts[part] = widened(run.forecasts, levels, rounds.time[:stop], y, known_from, part)
    return without_bound(run, WIDENED)


def pooling_weights(of_run: Floats, is_sound: Mask) -> Floats:
    """One for each round and expert, and NaN for a forecast that is absent or wild."""
    by_level = np.nan_to_num(of_run).reshape(*is_sound.shape, -1)
    weights = np.where(is_sound, by_level.mean(axis=2).clip(0), 0)
    weights = np.where(weights.any(axis=1, keepdims=True), weights, is_sound)
    return np.where(is_sound, weights, np.nan) / weights.sum(axis=1, keepdims=True).clip(_TINY)


def run_rule(
    aggregator: Aggregator,
    rounds: Rounds,
    terms: RuleTerms,
    stage: Stage,
    watch: Callable[[Learners, int], None] | None = None,
) -> Run:
    """From the first round to the end of the stage."""
    stop = stage.stop
    return aggregator._run(
        terms.to_rule(rounds.forecasts[:stop]),
        terms.truth_to_rule(stage.y[:stop]),
        rounds.time[:stop],
        rounds.series[:stop],
        rounds.delay,
        None if rounds.known_at is None else rounds.known_at[:stop],
        watch,
    )


def without_huge(y: Floats) -> Floats:
    return np.where(np.abs(y) > LARGEST, np.nan, y)


def _screen_ahead(rounds: Rounds, y: Floats) -> Mask:
    """The forecasts that the rule must not see. Each is judged by earlier rounds alone."""
    known_from = rounds.known_from(y)
    if rounds.target.is_bounded:
        return _find_false_certainties(rounds, y, known_from)
    return void_ahead(rounds.forecasts, *KnownRange.of(y, known_from, len(y)))


class KnownRange(NamedTuple):
    """The least and the greatest truth that are known at each step; NaN while there is none."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, y: Floats, known_from: Integers, n_steps: int) -> "KnownRange":
        arrivals = np.where(is_sentinel(y), np.nan, y)
        bounds = []
        for extreme in (np.fmin, np.fmax):
            newest = np.full(n_steps + 1, np.nan)
            extreme.at(newest, known_from, arrivals)
            bounds.append(extreme.accumulate(newest)[:-1])
        return cls(*bounds)

    def wider(self, other: "KnownRange") -> "KnownRange":
        return KnownRange(np.fmin(self.low, other.low), np.fmax(self.high, other.high))


def void_ahead(forecasts: Floats, low: Floats, high: Floats) -> Mask:
    """Codes and huge numbers, given the known truths' range at each round."""
    is_void = np.zeros(forecasts.shape[:2], bool)
    if not may_hold_sentinels(forecasts):
        return is_void
    within_round = tuple(range(1, forecasts.ndim))
    is_above_low = np.fmin.reduce(forecasts, within_round) >= np.minimum(low, 0)
    is_below_high = np.fmax.reduce(forecasts, within_round) <= np.maximum(high, 0)
    rows = np.flatnonzero(~(is_above_low & is_below_high))
    low, high = (np.expand_dims(bound[rows], within_round) for bound in (low, high))
    is_void[rows] = find_huge(forecasts[rows]) | find_codes(forecasts[rows], low, high)
    return is_void


def _find_false_certainties(rounds: Rounds, y: Floats, known_from: Integers) -> Mask:
    target = rounds.target
    wild = np.zeros(rounds.forecasts.shape[:2], bool)
    for start, stop in pairwise(_checkpoints(rounds.time)):
        known = np.flatnonzero(known_from <= start)
        if not known.size:
            continue
        known = known[at_most_rows(len(known), count_sample_rows(rounds.forecasts))]
        screen = Screen.learn(target, rounds.forecasts[known], y[known])
        is_new = answering(rounds.forecasts[known]).sum(axis=0) < _LEAST_RECORD
        screen = replace(screen, limits=np.where(is_new, np.inf, screen.limits))
        forecasts = rounds.forecasts[start:stop]
        _, excess = screen.measure(target, forecasts)
        is_bold = excess > 1
        gains = np.zeros(is_bold.shape)
        rows = np.flatnonzero(is_bold.any(axis=1) & ~np.isnan(y[start:stop]))
        gains[rows] = screen.gains(target, forecasts[rows], y[start + rows])
        so_far = _totals_known(np.where(is_bold, gains, 0), known_from[start:stop] - start)
        # An expert who sees a change first is followed as soon as the truths bear it out.
        wild[start:stop] = unless_all(is_bold & (so_far <= PAYOFF), ~np.isnan(excess))
    return wild


def _totals_known(values: Floats, known_from: Integers) -> Floats:
    """For each round, the sum over the rounds whose truth was known when it was issued."""
    arrivals = np.zeros((len(values) + 1, values.shape[1]))
    np.add.at(arrivals, np.minimum(known_from, len(values)), values)
    return arrivals.cumsum(axis=0)[:-1]


def _checkpoints(time: Moments) -> list[int]:
    """Rounds that are the first of their time; and then the end."""
    starts = np.append(np.unique(time, return_index=True)[1], len(time))
    found = []
    due = _LEAST_RECORD
    while due < len(time):
        found.append(int(starts[np.searchsorted(starts, due)]))
        due = int(_GROWTH * found[-1])
    return sorted({*found, len(time)})


def _run_in_stages(
    aggregator: Aggregator, rounds: Rounds, terms: RuleTerms, plan: list[Stage]
) -> Run:
    untrained = copy(aggregator)
    run = _run_stage(aggregator, rounds, terms, plan[-1])
    for stage in plan[:-1]:  # Their rounds get what was issued at the time.
        earlier = _run_stage(copy(untrained), rounds, terms, stage)
        part = slice(stage.start, stage.stop)
        run.forecasts[part] = earlier.forecasts[part]
        run.weights[part] = earlier.weights[part]
        run.wild_forecasts[part] = earlier.wild_forecasts[part]
    if len(plan) > 1 or not np.array_equal(plan[0].y, rounds.y, equal_nan=True):
        return without_bound(run, "the truths scored are not those learned from")
    if not terms.is_metric:
        return without_bound(run, terms.why_no_bound)
    return run


def without_bound(run: Run, reason: str) -> Run:
    return replace(run, bound=None, guarantee=word_no_bound(reason))
