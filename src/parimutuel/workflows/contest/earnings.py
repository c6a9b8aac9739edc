"""Credit in a contest whose questions are series: what `forecast` gives for the same history."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np

from parimutuel.combining.dated import follow_by_auto
from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Floats, Mask
from parimutuel.evaluation.earned_credit import earned_shares
from parimutuel.experts.replay import Run
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target
from parimutuel.workflows.contest.closed_rounds import ClosedRound, Entrant, Terms
from parimutuel.workflows.contest.history import RoundHistory
from parimutuel.workflows.contest.timeline import Timeline

_EVER = datetime(9000, 1, 1, tzinfo=UTC)  # Credit is by the latest truths, whenever they came.


def earned_by_round(
    last: ClosedRound[Entrant],
    earlier: Sequence[ClosedRound[Entrant]],
    entrants: Sequence[Entrant],
    terms: Terms,
    already_out: Mapping[str, Mask],
) -> dict[str, Floats] | None:
    """Each round's `earned_shares`, oldest first; or None, if the questions are no series.

    `already_out` has each round's questions that earn nothing.
    """
    alone = terms.marginal()
    target = alone.target
    history = RoundHistory(last, earlier, entrants, terms, known_by=_EVER)
    if not (target.is_dated and entrants and history.may_be_series):
        return None
    _, now = history.read(last)
    timeline = Timeline.of(history.newest_first(), now.predictions, now.series)
    if not len(now.truth) or not (history.is_about_time or timeline.has_series(target)):
        return None
    timeline.y[timeline.closing] = now.truth
    n_in_timeline = timeline.round[-1] + 1  # It may lack the oldest.
    rounds = [*earlier, last][-n_in_timeline:]
    left_out = np.zeros(len(timeline.y), bool)
    for number, round in enumerate(rounds):
        if round.name in already_out:
            is_own = np.equal(timeline.round, number)
            questions, _ = history.read(round)
            left_out[is_own] = already_out[round.name][questions[timeline.place[is_own]]]
    shares = earned_in(timeline, target, alone.metric, left_out)
    return {round.name: shares[np.equal(timeline.round, n)] for n, round in enumerate(rounds)}


def earned_in(
    timeline: Timeline, target: Target, metric: Metric, left_out: Mask | None = None
) -> Floats:
    def run_on(rounds: Rounds) -> Run:
        return follow_by_auto(rounds, metric).run

    given = timeline.as_rounds(target)
    followed = follow_by_auto(given, metric)
    return earned_shares(given.without(followed.wild), metric, run_on, followed.run, left_out)
