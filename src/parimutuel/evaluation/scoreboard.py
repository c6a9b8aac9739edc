"""All that a backtest's summary says of its scores, as sums that are made a part at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from parimutuel.combining.parts import Combined
from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Floats, Integers, Moments, answered, any_answered, positions_in
from parimutuel.core.averages import middle_quantile
from parimutuel.evaluation.coverage import Coverage
from parimutuel.evaluation.finishing import Finished
from parimutuel.evaluation.hindsight import Blends, as_if_awake
from parimutuel.evaluation.sums import Actuals, Groups, Scorer, Sums
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.metric import Metric
from parimutuel.targets.metrics.planning import measures_for
from parimutuel.targets.target import Target


class Method(NamedTuple):
    group: str
    name: str = ""


OURS = Method("combination")
BY_RULE = Method("by rule")  # Before it was added up or recalibrated.
MEAN = Method("mean")
MEDIAN = Method("median")
LAST_TRUTH = Method("last truth")
BENCHMARK, EXPERT, UNDESIGNATED, ORACLE = "benchmark", "expert", "undesignated", "oracle"


class Scoreboard(NamedTuple):
    """The rivals are the plain averages and the benchmarks."""

    places: Integers  # Of the series.
    by_series: dict[Method, Sums]
    by_time: dict[Method, Sums]  # Of the rivals.
    by_horizon: dict[Method, Sums]  # Of the combination and the rivals.
    regrets: dict[Method, Sums]  # Each expert's total, with the rule's own forecasts as ours.
    measures: dict[tuple[str, Method], Sums]  # The planners', in total, for point forecasts.
    hindsight: Floats  # (times, experts): their losses, as if they never slept.
    waits: Integers  # The number of truths that stayed open for so many times.
    coverage: dict[Method, Coverage]
    counts: Counter[str]

    def total(self, method: Method) -> Sums:
        return self.by_series[method].total()

    def methods(self, group: str) -> list[Method]:
        return [method for method in self.by_series if method.group == group]


def add_boards(boards: list[Scoreboard]) -> Scoreboard:
    """With the series in the order of their places."""
    first = boards[0]
    places = np.concatenate([board.places for board in boards])
    order = np.argsort(places)
    by_series = {
        method: Sums(*np.hstack([board.by_series[method] for board in boards])[:, order])
        for method in first.by_series
    }
    added = {
        field: {
            key: reduce(type(own).plus, (getattr(board, field)[key] for board in boards))
            for key, own in getattr(first, field).items()
        }
        for field in ("by_time", "by_horizon", "regrets", "measures", "coverage")
    }
    return Scoreboard(
        places=places[order],
        by_series=by_series,
        hindsight=reduce(np.add, (board.hindsight for board in boards)),
        waits=reduce(np.add, (board.waits for board in boards)),
        counts=sum((board.counts for board in boards), Counter()),
        **added,
    )


def score_part(
    metric: Metric, times: Moments, levels: list[float], blends: Blends | None, part: Finished
) -> Scoreboard:
    """`times` are those of the whole table, and `levels` those of the fan."""
    combined, final = part
    rounds = replace(combined.rounds)  # A copy, so that what it works out is not kept.
    target = rounds.target
    actuals = Actuals(rounds)
    forecasts = _where_answered(final.forecasts, rounds)
    scorer = Scorer(actuals, metric, forecasts)
    rivals = {
        MEAN: target.mean(rounds.forecasts, rounds.tasks),
        MEDIAN: target.median(rounds.forecasts),
    } | {Method(BENCHMARK, name): own for name, own in rounds.benchmarks.items()}
    of_rivals = {method: scorer.losses(own) for method, own in rivals.items()}
    of_experts = {
        Method(EXPERT, name): scorer.losses(own)
        for name, own in zip(rounds.experts, rounds.forecasts.swapaxes(0, 1).copy(), strict=True)
    }
    others = {
        method: scorer.losses(own) for method, own in _other_methods(rounds, combined, blends)
    }
    losses = {OURS: scorer.ours} | of_rivals | of_experts | others
    by_series = {method: scorer.by_series(own) for method, own in losses.items()}

    against_rule = by_series
    if final.forecasts is not combined.forecasts:
        of_rule = Scorer(actuals, metric, _where_answered(combined.forecasts, rounds))
        against_rule = {method: of_rule.by_series(own) for method, own in of_experts.items()}
    steps = Groups(positions_in(times, rounds.time), len(times))
    horizons = Groups(rounds.horizons, rounds.horizons.max() + 1)
    hindsight = np.zeros((0, 0))
    if blends:
        each = as_if_awake(list(of_experts.values()), rounds, blends.terms, scorer.losses)
        hindsight = np.column_stack(list(map(steps.total, each)))
    return Scoreboard(
        places=combined.places,
        by_series=by_series,
        by_time={method: scorer.plain_sums(own, steps) for method, own in of_rivals.items()},
        by_horizon={method: scorer.by(losses[method], horizons) for method in (OURS, *rivals)},
        regrets={method: against_rule[method].total() for method in of_experts},
        measures=_measure(target, metric, actuals, {OURS: forecasts} | rivals),
        hindsight=hindsight,
        waits=_count_waits(rounds, combined.stages[0].y, times, steps.group_of),
        coverage=_cover(part, levels),
        counts=_count(part),
    )


def _where_answered(forecasts: Floats, rounds: Rounds) -> Floats:
    """A round is not scored if all its experts were set aside."""
    is_answered = any_answered(rounds.forecasts)
    if is_answered.all():
        return forecasts
    return np.where(is_answered.reshape(-1, *[1] * (forecasts.ndim - 1)), forecasts, np.nan)


def _other_methods(
    rounds: Rounds, combined: Combined, blends: Blends | None
) -> Iterator[tuple[Method, Floats]]:
    yield BY_RULE, combined.forecasts
    last_truth = [last_known_truth(rounds, y)[start:stop] for start, stop, y in combined.stages]
    yield LAST_TRUTH, rounds.target.certain(np.concatenate(last_truth))
    for name, own in rounds.undesignated.items():
        yield Method(UNDESIGNATED, name), own
    for kind, own in blends.forecasts(rounds) if blends else ():
        yield Method(ORACLE, kind), own


def last_known_truth(rounds: Rounds, y: Floats) -> Floats:
    """For each round, the latest of these truths of the same series that it could have used."""
    latest = rounds.latest_known(y)
    return np.where(latest >= 0, y[latest], np.nan)


def _measure(
    target: Target, metric: Metric, actuals: Actuals, forecasts: dict[Method, Floats]
) -> dict[tuple[str, Method], Sums]:
    """Of numbers, and of the medians of quantiles."""
    levels = target.levels or []
    if len(levels) > 1 and levels[0] <= 0.5 <= levels[-1]:
        forecasts = {method: middle_quantile(own, levels) for method, own in forecasts.items()}
    elif not isinstance(target, Number):
        return {}
    found = {}
    with np.errstate(over="ignore", invalid="ignore"):  # Other rules keep huge numbers.
        for measure in measures_for(metric):
            scorer = Scorer(actuals, measure, forecasts[OURS])
            for method, own in forecasts.items():
                losses = scorer.ours if method == OURS else scorer.losses(own)
                found[measure.name, method] = scorer.by_series(losses).total()
    return found


def _count_waits(rounds: Rounds, y: Floats, times: Moments, steps: Integers) -> Integers:
    issued, due = rounds.settlements(y).T
    closed = steps[due - 1]
    if rounds.known_at is not None:  # Other parts may have times that this one lacks.
        closed = np.maximum(positions_in(times, rounds.known_at[issued], "right") - 1, closed)
    return np.bincount(closed - steps[issued] + 1, minlength=len(times) + 1)


def _cover(part: Finished, levels: list[float]) -> dict[Method, Coverage]:
    combined, final = part
    if final.fan is None:
        return {}
    fans = {OURS: final.fan}
    if combined.rounds.target.levels and final.fan is not combined.forecasts:
        fans[BY_RULE] = combined.forecasts
    return {method: Coverage.of(fan, combined.rounds.y, levels) for method, fan in fans.items()}


def _count(part: Finished) -> Counter[str]:
    combined, final = part
    rounds = combined.rounds
    has_forecast = answered(final.forecasts)
    has_weights = has_forecast if combined.run is None else answered(combined.run.forecasts)
    is_scored = has_forecast & ~np.isnan(rounds.y)
    masks = {
        "missing": ~has_weights,
        "undrawn": has_weights & ~has_forecast,
        "without interval": False if final.fan is None else has_forecast & ~answered(final.fan),
        "open totals": final.is_open,
        "negative truths": rounds.y < 0,
        "gaps": np.isnan(rounds.forecasts.reshape(len(is_scored), -1)) & is_scored[:, None],
        "wild forecasts": combined.wild.predictions,
        "wild truths": combined.wild.truths,
        "future": False if rounds.is_future is None else rounds.is_future,
    }
    counts = {name: int(np.count_nonzero(mask)) for name, mask in masks.items()}
    return Counter(counts | {"rounds": len(rounds.y), "untested": combined.n_untested})
