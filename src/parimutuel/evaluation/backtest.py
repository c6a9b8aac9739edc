"""An aggregator's run over a table, beside its experts, plain baselines and the oracles."""

from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from parimutuel.combining.dated import follow, run_rule
from parimutuel.combining.parts import Guarantee, Part, clock_of, follow_parts
from parimutuel.combining.rounds import Rounds, joined
from parimutuel.combining.vintages import Stage
from parimutuel.core.arrays import Floats, Integers, Moments
from parimutuel.core.memory import release_memory
from parimutuel.core.parallel import at_most_rows
from parimutuel.core.parts import Parts
from parimutuel.evaluation.credit import Credit
from parimutuel.evaluation.earned_credit import as_credit, earned_shares
from parimutuel.evaluation.finishing import Final, Finish, Finished, finish
from parimutuel.evaluation.hindsight import Blends, find_blends
from parimutuel.evaluation.scoreboard import Scoreboard, add_boards, score_part
from parimutuel.experts.aggregator import Aggregator
from parimutuel.experts.learners import Learners
from parimutuel.experts.replay import Run
from parimutuel.targets.metric import Metric
from parimutuel.targets.rule_terms import RuleTerms

_SAMPLED_ROUNDS = 100_000


class Checkpoint(NamedTuple):
    n_issued: int
    regret: float
    bound: float  # NaN where none applies.


class Sample(NamedTuple):
    """The whole table; or, of one in parts, some of its series, which were followed afresh."""

    rounds: Rounds
    run: Run


@dataclass(frozen=True)
class Backtest:
    """Every score here is with the wild values set aside."""

    outline: Rounds  # It has the experts and all the series, but no rounds.
    times: Moments  # The different ones.
    untrained: Aggregator
    terms: RuleTerms
    metric: Metric
    asked: Finish
    parts: Parts[Finished]
    board: Scoreboard
    guarantee: Guarantee
    blends: Blends | None
    sample: Sample  # What credit and the chart of weights come from.
    credit: Credit
    weights: Floats  # (series, experts): for the next round, among those in the series' latest.

    @property
    def scored_bound(self) -> float | None:
        """The rule's bound on its regret, unless that counts wild values that these omit."""
        counts, run = self.board.counts, self.sample.run
        has_wild = bool(counts["wild forecasts"] or counts["wild truths"])
        if len(self.parts) == 1:  # Those that the rule never saw do not matter.
            has_wild = bool(run.wild_forecasts.any() or run.wild_truths.any())
        return None if has_wild else self.guarantee.bound

    @property
    def overlap(self) -> float:
        """How many times a forecast stays open for, at the longer horizons."""
        counts = self.board.waits.cumsum()
        return max(float(np.searchsorted(counts, int(0.9 * (counts[-1] - 1)), "right")), 1.0)

    def trace(self) -> list[Checkpoint]:
        """Run the sample again, noting the regret and its bound on the way."""
        path = []

        def watch(learners: Learners, n_issued: int) -> None:
            bound = learners.bound()
            known_bound = np.nan if isinstance(bound, str) else bound
            path.append(Checkpoint(n_issued, learners.regret(), known_bound))

        rounds = self.sample.rounds
        run_rule(copy(self.untrained), rounds, self.terms, Stage(0, len(rounds.y), rounds.y), watch)
        return path


def backtest(
    given: Parts[Part],
    outline: Rounds,
    aggregator: Aggregator,
    terms: RuleTerms,
    metric: Metric,
    asked: Finish,
) -> Backtest:
    clock = clock_of(given)
    combined, guarantee = follow_parts(given, clock, copy(aggregator), terms)
    parts = finish(combined, asked)
    sample = _sample(parts, len(outline.keys), int(clock.n_issued[-1]), aggregator, terms)
    blends = find_blends(_some_rounds(parts, sample), terms)
    score = partial(score_part, metric, clock.times, asked.levels_for(outline), blends)
    boards, weights = zip(*parts.gather(partial(_with_weights, score), "Scoring"), strict=True)
    if len(parts) > 1:
        release_memory()
    order = np.argsort(np.concatenate([board.places for board in boards]))
    return Backtest(
        outline=outline,
        times=clock.times,
        untrained=aggregator,
        terms=terms,
        metric=metric,
        asked=asked,
        parts=parts,
        board=add_boards(list(boards)),
        guarantee=guarantee,
        blends=blends,
        sample=sample,
        credit=_credit(sample, metric.teacher, aggregator),
        weights=np.concatenate(weights)[order],
    )


def gather_series(parts: Parts[Finished], wanted: Integers) -> tuple[Rounds, Final]:
    """Those at these places. They keep their order, and are numbered afresh."""
    found = [own for own in parts.gather(partial(_take_series, wanted)) if own]
    each, places, finals = zip(*found, strict=True)
    rounds, order = joined(each, places)
    arrays = (None if own[0] is None else np.concatenate(own) for own in zip(*finals, strict=True))
    return rounds, Final(*arrays).take(order)  # type: ignore[arg-type]


def _take_series(wanted: Integers, part: Finished) -> tuple[Rounds, Integers, Final] | None:
    combined, final = part
    is_wanted = np.isin(combined.places, wanted)
    if not is_wanted.any():
        return None
    rows = np.flatnonzero(is_wanted[combined.rounds.series])
    rounds = combined.rounds.of_series(np.flatnonzero(is_wanted), rows)
    return rounds, combined.places[is_wanted], final.take(rows)


def _with_weights(score: "partial[Scoreboard]", part: Finished) -> tuple[Scoreboard, Floats]:
    return score(part), part.combined.next_weights


def _sample(
    parts: Parts[Finished], n_series: int, n_rounds: int, aggregator: Aggregator, terms: RuleTerms
) -> Sample:
    if len(parts) == 1:
        (whole,) = parts.gather(lambda part: part.combined)
        assert whole.run is not None
        return Sample(whole.rounds, whole.run)
    wanted = at_most_rows(n_series, max(n_series * _SAMPLED_ROUNDS // n_rounds, 1))
    rounds, _ = gather_series(parts, wanted)
    return Sample(rounds, follow(rounds, copy(aggregator), terms).run)


def _some_rounds(parts: Parts[Finished], sample: Sample) -> Rounds:
    """From every series, since the few largest may decide which blend is best."""
    if len(parts) == 1:
        return sample.rounds

    def take(n_rounds: int, part: Finished) -> tuple[Rounds, Integers]:
        rounds = part.combined.rounds
        return rounds.take(at_most_rows(len(rounds.y), n_rounds)), part.combined.places

    return joined(
        *zip(*parts.gather(partial(take, 1 + _SAMPLED_ROUNDS // len(parts))), strict=True)
    )[0]


def _credit(sample: Sample, metric: Metric, aggregator: Aggregator) -> Credit:
    target = sample.rounds.target
    each_alone = target.marginal_metric(metric)
    terms = target.marginal.rule_terms(each_alone)

    def run_on(rounds: Rounds) -> Run:
        return follow(rounds, copy(aggregator), terms).run

    return as_credit(earned_shares(sample.rounds.marginal(), each_alone, run_on, sample.run))
