"""Making a closing round's market add up, as `forecast` does for the same history."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parimutuel.combining.totals import add_up
from parimutuel.combining.totals.checks import check_truths
from parimutuel.combining.totals.hierarchy import Hierarchy
from parimutuel.combining.totals.summing import Summing, points_of
from parimutuel.combining.vintages import Stage
from parimutuel.core.arrays import Floats, Integers, Mask, answered
from parimutuel.core.errors import InputError, note_of
from parimutuel.core.parallel import one_blas_thread
from parimutuel.workflows.contest.closed_rounds import Entrant, Terms
from parimutuel.workflows.contest.history import RoundHistory
from parimutuel.workflows.contest.publish import Published
from parimutuel.workflows.contest.timeline import Timeline
from parimutuel.workflows.contest.totals.series import Questions, as_series, check_terms

# Between a total's prediction and its parts' sum, as a share of the larger. If they are rates, then
# even two parts give a half.
_MOST_GAP = 1 / 3


class Added(NamedTuple):
    """What came of a round's totals."""

    n_totals: int = 0  # Of the questions, those that are now the sums of their parts.
    n_left: int = 0  # Totals that are as they were, for want of sound predictions.
    why_none: str = ""


class Closing(NamedTuple):
    """Each has a row for each question of the round."""

    ids: pa.Table
    market: Floats
    n_entrants: Integers  # That the market was made from.


class Backtest(NamedTuple):
    """The earlier rounds, with what the market makes of them before any adding up."""

    asked: list[Questions]
    market: Floats  # For their rows in turn. It is NaN unless they were followed as series.
    keys: list[str]  # The id columns that recur.

    @classmethod
    def of(
        cls, history: RoundHistory[Entrant], timeline: Timeline, published: Published
    ) -> "Backtest":
        y = np.where(published.wild.truths, np.nan, timeline.y)
        n_past = timeline.round[-1]
        asked = []
        for number in range(n_past):
            round = history.rounds[number - n_past]
            rows_read, _ = history.read(round)
            is_own = timeline.round == number
            ids = round.read_questions().take(rows_read[timeline.place[is_own]])
            delay = (timeline.known_at[is_own] - number).astype(np.intp)
            asked.append(Questions(ids, y[is_own], delay))
        is_past = ~timeline.closing
        if published.replayed is None:
            market = np.full((is_past.sum(), *published.market.shape[1:]), np.nan)
        else:
            market = published.replayed[is_past]
        return cls(asked, market, history.keys)


def add_up_market(
    closing: Closing, backtest: Backtest | None, hierarchy: Hierarchy, terms: Terms
) -> tuple[Floats, Added]:
    """The market stays as it is if the totals do not suit it."""
    try:
        check_terms(terms)
        if backtest is None:
            raise InputError("it has no prediction")
        with one_blas_thread():
            return _add_up(closing, backtest, hierarchy, terms)
    except InputError as error:
        return closing.market, Added(why_none=note_of(error).text)


def _add_up(
    closing: Closing, backtest: Backtest, hierarchy: Hierarchy, terms: Terms
) -> tuple[Floats, Added]:
    target = terms.target
    ids, market, n_entrants = closing
    now = Questions(ids, np.full(len(ids), np.nan))
    rounds = as_series([*backtest.asked, now], backtest.keys, target, hierarchy)
    check_truths(rounds, hierarchy)
    stage = Stage(len(backtest.market), len(rounds.y), rounds.y)
    forecasts = np.concatenate([backtest.market, market.reshape(len(ids), *target.shape)])

    sums = Summing(rounds, hierarchy)
    points = points_of(forecasts, target)
    of_parts = sums.of_parts(points)
    is_total = sums.is_total & answered(points)
    is_total[: stage.start] = False
    # A part that a round does not ask for is unknown. To count it as 0 would shrink its total.
    is_left = is_total & np.isnan(of_parts)
    # Through the sums, a minority that is alone in one row could move all the others.
    is_thin = np.append(np.zeros(stage.start, bool), 2 * n_entrants <= n_entrants.max())
    rests_on_few = is_thin | (sums.of_parts(is_thin.astype(float)) > 0)
    is_far = _are_far(points, of_parts)
    is_left |= is_total & rests_on_few & is_far
    is_added = is_total & ~is_left
    if not is_added.any():
        raise InputError("no total has a sound prediction along with all of its parts")
    has_summed_truth = answered(rounds.y - sums.of_parts(rounds.y)).any()
    if not has_summed_truth and is_far[is_added].mean() > 0.5:  # They may be rates.
        text = "the totals are far from the sums of their parts, and no truth yet shows them to add"
        raise InputError(text)

    given = forecasts.copy()
    given[is_left] = np.nan
    adjusted = add_up(rounds, given, hierarchy, [stage]).forecasts
    adjusted[is_left] = forecasts[is_left]
    allowed = sums.as_allowed(adjusted, terms.values.nearest)[stage.start :]
    return allowed.reshape(market.shape), Added(int(is_added.sum()), int(is_left.sum()))


def _are_far(totals: Floats, of_parts: Floats) -> Mask:
    sizes = np.maximum(np.abs(totals), np.abs(of_parts))
    return np.asarray(np.abs(totals - of_parts) > _MOST_GAP * sizes)
