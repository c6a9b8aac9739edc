"""Carrying what the earlier designs of `auto` learned over to today's.

The experts, the open rounds and the accounts stay as they were, and so does the anchor, on which
the guarantee rests. What an earlier design did not keep starts as it does in a new aggregator.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.experts.earlier_auto import first_design, second_design
from parimutuel.experts.learners import Learners, OpenRound
from parimutuel.experts.loop import ACCOUNTS, SETTLED, SETTLED_AT_ISSUE
from parimutuel.experts.rounds import Sizes
from parimutuel.experts.rules.auto.state import Memo, Memory

_DESIGNS = {1: first_design, 2: second_design}


class _Shapes(NamedTuple):
    """Enough of a rule to check a saved state by."""

    fixed: Sizes

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return self.fixed


def migrate(
    design: int,
    blank: Learners,
    saved: dict[str, Any],
    open_rounds: dict[Hashable, OpenRound | None],
) -> tuple[Learners, dict[Hashable, OpenRound | None]]:
    """`blank` is of today's design, and `saved` is what `Learners.to_state` once gave."""
    earlier, problem = _DESIGNS[design], blank.problem
    sizes = earlier.sizes(problem.loss)
    shapes: Any = _Shapes(sizes)
    old = Learners(shapes, problem, None, blank.n_experts)
    old.restored(saved, [issued for issued in open_rounds.values() if issued])

    shift = 0 if sizes.common else 1  # To make room for the common memory, which comes first.
    learners = _with_the_accounts(blank, old, shift)
    common = _memory(learners, 0)
    for place in range(old.n_learners):
        memory = _memory(learners, place + shift)
        rows = old.each[place, ACCOUNTS:]
        values = old.totals[place, ACCOUNTS:]
        n_truths = old.totals[place, SETTLED]
        earlier.carry_over(rows, values, n_truths, problem.loss, memory, common)
        common.calendar.n_dates = max(common.calendar.n_dates, memory.calendar.n_dates)

    reissued = {
        key: issued and _reissued(learners, issued, issued.learner + shift)
        for key, issued in open_rounds.items()
    }
    return learners, reissued


def _with_the_accounts(blank: Learners, old: Learners, shift: int) -> Learners:
    room = old.n_learners + shift + 1
    each = np.zeros((room, *blank.each.shape[1:]))
    totals = np.zeros((room, *blank.totals.shape[1:]))
    each[shift:-1, :ACCOUNTS] = old.each[: old.n_learners, :ACCOUNTS]
    totals[shift:-1, :ACCOUNTS] = old.totals[: old.n_learners, :ACCOUNTS]
    by_series = {key: [place + shift for place in pool] for key, pool in old.by_series.items()}
    changes = {"each": each, "totals": totals, "n_learners": room - 1, "learners": by_series}
    changes["busy"] = [place + shift for place in old.busy]
    return blank.restored(old.to_state() | changes, [])


def _memory(learners: Learners, place: int) -> Memory:
    rows, values = learners.each[place, ACCOUNTS:], learners.totals[place, ACCOUNTS:]
    return Memory(rows, values, learners.problem.width)


def _reissued(learners: Learners, issued: OpenRound, place: int) -> OpenRound:
    """With today's memo, and the forecast that was given at the time."""
    width = learners.problem.width
    is_awake, given = issued.rows[0] != 0, issued.rows[1 : 1 + width]
    advice: Floats = np.full((width, learners.n_experts), np.nan)
    advice[:, : len(is_awake)] = np.where(is_awake, given, np.nan)
    _, again = learners.issue(advice, place)

    forecast = slice(2, 2 + width)  # It follows the loop's two counts, and the memo follows it.
    again.values[forecast] = issued.values[forecast]
    again.values[SETTLED_AT_ISSUE] = issued.values[SETTLED_AT_ISSUE]
    share_settled = issued.values[SETTLED_AT_ISSUE] / max(learners.totals[place, SETTLED], 1)
    memo = Memo(again.rows, again.values[forecast.stop :], width)
    memo.date = round(memo.date * share_settled)
    return again
