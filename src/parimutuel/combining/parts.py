"""Following a large table in parts, each of whole series, for the same forecasts as in one."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from parimutuel.combining.dated import (
    KnownRange,
    as_predictions,
    follow,
    void_ahead,
    without_huge,
)
from parimutuel.combining.future import all_say_zero, find_untested
from parimutuel.combining.points import WIDENED, find_points, widened
from parimutuel.combining.rounds import Rounds, changes, joined
from parimutuel.combining.vintages import Stage
from parimutuel.core.arrays import Floats, Integers, Moments, answered, positions_in
from parimutuel.core.memory import release_memory
from parimutuel.core.parts import Parts
from parimutuel.core.positions import narrowed
from parimutuel.core.progress import counted
from parimutuel.experts.accounts import Accounts, word_no_bound
from parimutuel.experts.aggregator import Aggregator
from parimutuel.experts.lockstep import Clock, Common, Player
from parimutuel.experts.replay import Run
from parimutuel.experts.rounds import State
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.screen import Wild

MOST_IN_ONE_PART = 500_000  # Rounds.
_ROUNDS_A_PART = 2**15  # So few that the work on a part stays near the processor.
_LEAST_AT_A_TIME = 1000  # Rounds of a part. With fewer, Python's share of the work shows.


class Part(NamedTuple):
    rounds: Rounds
    rows: Integers  # Its rounds' positions in their table.
    places: Integers  # Its series' positions among all.

    def with_forecasts(self, of_table: Floats) -> "Part":
        return self._replace(rounds=replace(self.rounds, forecasts=of_table.take(self.rows, 0)))


@dataclass(frozen=True)
class Combined:
    """A part, once the rule has been through it."""

    rounds: Rounds  # With the wild values set aside.
    rows: Integers
    places: Integers
    wild: Wild
    stages: list[Stage]
    forecasts: Floats
    next_weights: Floats  # (series, experts), among those in each series' latest round.
    n_untested: int  # Future rounds that were not corrected.
    run: Run | None = None  # If this is the only part.


class Guarantee(NamedTuple):
    """As a `Run` has them."""

    regret: float
    bound: float | None
    text: str

    def void(self, reason: str) -> "Guarantee":
        return Guarantee(self.regret, None, word_no_bound(reason))


def can_be_split(rounds: Rounds) -> bool:
    """Probabilities are screened, and a hub's truths revised, across all series."""
    target = rounds.target
    is_of_numbers = not target.is_bounded and (not target.shape or bool(target.levels))
    is_a_table = rounds.vintages is None and rounds.tasks is None and not rounds.undesignated
    return is_of_numbers and is_a_table


def as_one_part(rounds: Rounds) -> list[Part]:
    return [Part(rounds, np.arange(len(rounds.y)), np.arange(len(rounds.keys)))]


def split(rounds: Rounds) -> list[Part]:
    """Each part has a run of the series."""
    n_rounds, n_series = len(rounds.y), len(rounds.keys)
    at_a_time = n_rounds // int(changes(rounds.time).sum())
    n_parts = min(n_rounds // _ROUNDS_A_PART, at_a_time // _LEAST_AT_A_TIME, n_series)
    if n_parts < 2:
        return as_one_part(rounds)
    part_of = (np.arange(n_series) * n_parts // n_series).astype(np.min_scalar_type(n_parts))
    of_rounds = part_of[rounds.series]
    order = narrowed(np.argsort(of_rounds, kind="stable"))
    parts = []
    for k, rows in enumerate(np.split(order, np.bincount(of_rounds).cumsum()[:-1])):
        places = np.flatnonzero(part_of == k)
        parts.append(Part(rounds.of_series(places, rows), rows, places))
    return parts


def clock_of(parts: Parts[Part]) -> Clock:
    def count(part: Part) -> tuple[Moments, Integers]:
        time = part.rounds.time
        starts = np.flatnonzero(changes(time))
        return time[starts], np.diff(starts, append=len(time))

    each = parts.gather(count)
    times, counts = map(np.concatenate, zip(*each, strict=True))
    different, position = np.unique(times, return_inverse=True)
    return Clock(different, np.bincount(position, counts).astype(np.intp).cumsum())


def follow_parts(
    parts: Parts[Part], clock: Clock, aggregator: Aggregator, terms: RuleTerms
) -> tuple[Parts[Combined], Guarantee]:
    """As `follow` does, with the future's untested rounds left uncorrected."""
    if len(parts) == 1:
        combined, (guarantee,) = parts.advance(partial(_follow_alone, aggregator, terms))
        return combined, guarantee

    stated, found = parts.advance(partial(_state_timing, clock.times))
    ranges, shapes = zip(*found, strict=True)
    known_range = reduce(KnownRange.wider, ranges)
    n_experts, *shape = shapes[0]
    common = Common(aggregator, tuple(shape), n_experts)
    playing = stated.map(partial(_begin, aggregator, terms, clock, known_range))
    n_steps = len(clock.times)
    for step in counted(range(n_steps), "Forecasting", n_steps):
        playing, lessons = playing.advance(partial(_play, terms, step, common.state))
        common.add(lessons, int(clock.n_issued[step]))
    combined, each = playing.advance(partial(_end, terms, common.state))
    release_memory()
    accounts = reduce(Accounts.plus, each)
    bound = None if isinstance(accounts.bound, str) else accounts.bound
    guarantee = Guarantee(accounts.regret, bound, aggregator._word_guarantee(accounts.bound))
    if aggregator.rule == "auto" and any(combined.gather(_has_points)):
        return _with_points_widened(combined), guarantee.void(WIDENED)
    return combined, guarantee if terms.is_metric else guarantee.void(terms.why_no_bound)


class Outline(NamedTuple):
    """All the parts' rounds, without their experts, in time order."""

    rounds: Rounds
    forecasts: Floats
    order: Integers  # Each one's position among the parts' in turn.
    rows_of_parts: list[Integers]


def gather_outline(parts: Parts[Combined]) -> Outline:
    found = parts.gather(lambda part: (part.rounds.without_experts(), part.places, part.forecasts))
    each, places, forecasts = zip(*found, strict=True)
    rounds, order = joined(each, places)
    rows = np.empty_like(order)
    rows[order] = np.arange(len(order))
    ends = np.cumsum([len(own) for own in forecasts])[:-1]
    return Outline(rounds, np.concatenate(forecasts)[order], order, np.split(rows, ends))


def _has_points(part: Combined) -> bool:
    return len(part.rounds.target.levels or ()) > 1 and bool(find_points(part.forecasts).any())


def _with_points_widened(parts: Parts[Combined]) -> Parts[Combined]:
    rounds, forecasts, _, rows_of_parts = gather_outline(parts)
    levels = rounds.target.levels or []
    known_from = rounds.known_from(rounds.y)
    wide = widened(forecasts, levels, rounds.time, rounds.y, known_from, slice(None))
    each = [wide[rows] for rows in rows_of_parts]
    return parts.map(lambda part, own: replace(part, forecasts=own), each)


def _follow_alone(
    aggregator: Aggregator, terms: RuleTerms, part: Part
) -> tuple[Combined, Guarantee]:
    forecasts, run, wild, stages = follow(part.rounds, aggregator, terms)
    part = part._replace(rounds=part.rounds.without(wild))
    combined = _conclude(part, aggregator, terms, forecasts, wild, stages)
    return replace(combined, run=run), Guarantee(run.regret, run.bound, run.guarantee)


class _Playing(NamedTuple):
    part: Part  # With the wild values that are known beforehand set aside.
    wild: Wild
    player: Player


def _state_timing(times: Moments, part: Part) -> tuple[Part, tuple[KnownRange, tuple[int, ...]]]:
    rounds = part.rounds.with_known_at(times[-1])
    assert rounds.known_at is not None
    due = np.maximum(*(positions_in(times, own, "right") for own in (rounds.time, rounds.known_at)))
    known_range = KnownRange.of(without_huge(rounds.y), due, len(times))
    return part._replace(rounds=rounds), (known_range, rounds.forecasts.shape[1:])


def _begin(
    aggregator: Aggregator, terms: RuleTerms, clock: Clock, known_range: KnownRange, part: Part
) -> _Playing:
    rounds = part.rounds
    wild = Wild(np.zeros(rounds.forecasts.shape[:2], bool), np.zeros(len(rounds.y), bool))
    if aggregator.rule == "auto":
        steps = positions_in(clock.times, rounds.time)
        is_void = void_ahead(rounds.forecasts, known_range.low[steps], known_range.high[steps])
        wild = Wild(is_void, np.isnan(without_huge(rounds.y)) & ~np.isnan(rounds.y))
        rounds = rounds.without(wild)
    assert rounds.known_at is not None
    player = Player(
        aggregator, rounds.forecasts, rounds.y, rounds.time, rounds.series, rounds.known_at, clock
    )
    return _Playing(part._replace(rounds=rounds), wild, player)


def _play(terms: RuleTerms, step: int, common: State, now: _Playing) -> tuple[_Playing, State]:
    rounds = now.part.rounds
    rows = now.player.rounds_at(step)
    forecasts = terms.to_rule(rounds.forecasts[rows])
    player, lessons = now.player.played(
        step, forecasts, terms.truth_to_rule(rounds.y[rows]), common
    )
    return now._replace(player=player), lessons


def _end(terms: RuleTerms, common: State, done: _Playing) -> tuple[Combined, Accounts]:
    part, ahead, player = done
    aggregator = player.trained(common)
    wild = Wild(ahead.predictions | player.wild_forecasts, ahead.truths | player.wild_truths)
    part = part._replace(rounds=part.rounds.without(wild))
    stages = [Stage(0, len(wild.truths), part.rounds.y)]
    learners = aggregator._started()
    forecasts = terms.from_rule(learners.problem.present(player.forecasts))
    return _conclude(part, aggregator, terms, forecasts, wild, stages), learners.accounts()


def _conclude(
    part: Part,
    aggregator: Aggregator,
    terms: RuleTerms,
    forecasts: Floats,
    wild: Wild,
    stages: list[Stage],
) -> Combined:
    """The part is without its wild values, and the aggregator has learned every truth."""
    rounds = part.rounds
    untested = np.flatnonzero(find_untested(rounds, wild.predictions) & (aggregator.rule == "auto"))
    if untested.size:
        run = _predict(aggregator._without_shifts(), rounds, terms, untested)
        forecasts = forecasts.copy()
        again = rounds.take(untested)
        forecasts[untested] = as_predictions(again, terms, run)
        forecasts[untested[all_say_zero(again)]] = 0  # And not a rounding error more.
    weights = _next_weights(aggregator, rounds, terms, forecasts)
    return Combined(rounds, part.rows, part.places, wild, stages, forecasts, weights, len(untested))


def _predict(aggregator: Aggregator, rounds: Rounds, terms: RuleTerms, rows: Integers) -> Run:
    """These rounds again, from what has been learned by now."""
    forecasts = terms.to_rule(rounds.forecasts[rows])
    return copy(aggregator).run(forecasts, np.full(len(rows), np.nan), series=rounds.series[rows])


def _next_weights(
    aggregator: Aggregator, rounds: Rounds, terms: RuleTerms, forecasts: Floats
) -> Floats:
    """Those who have retired would otherwise seem to keep their weight."""
    latest = rounds.latest_of(answered(forecasts))
    has_played = latest >= 0
    weights = np.full((len(latest), len(rounds.experts)), np.nan)
    if has_played.any():
        again = _predict(aggregator, rounds, terms, latest[has_played]).weights
        weights[has_played] = again.reshape(*again.shape[:2], -1).mean(axis=2)
    return weights
