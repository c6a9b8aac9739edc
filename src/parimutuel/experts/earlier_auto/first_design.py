"""The state that the first release saved. It had no common memory, and set nothing aside."""

from parimutuel.core.arrays import Floats
from parimutuel.core.layout import Layout, Part
from parimutuel.experts.losses import BRIER, LOG, PINBALL, SQUARE, Loss
from parimutuel.experts.rounds import Sizes
from parimutuel.experts.rules.auto import guard
from parimutuel.experts.rules.auto.blends import Regrets
from parimutuel.experts.rules.auto.state import Memory
from parimutuel.experts.skill import Skill

_ROUNDS_REMEMBERED = 10  # By a discount of 0.9.


class _Candidates(Layout):
    """The six that it had under every loss. Some for the loss, and the guard, came after them."""

    regrets = Part(Regrets)
    relative_regrets = Part(Regrets)
    recent_regrets = Part(Regrets)
    losses = Part(Skill)
    recent_losses = Part(Skill)
    no_losses = Part(Skill)


def sizes(loss: Loss) -> Sizes:
    width = len(loss.levels)
    usual = _Candidates.size(width)
    n_candidates, more = _with_those_for(loss)
    guard_totals = 2
    judge_totals = 3 + 2 * n_candidates  # It was an ML-Poly, with the candidates for experts.
    judge_memo = (width + 3) * n_candidates + width
    return Sizes(
        rows=usual.rows + more.rows,
        totals=usual.values + more.totals + guard_totals + judge_totals,
        memo=more.memo + width * n_candidates + judge_memo,
    )


def carry_over(
    rows: Floats, values: Floats, n_truths: float, loss: Loss, own: Memory, common: Memory
) -> None:
    if not n_truths:
        return
    width = len(loss.levels)
    old = _Candidates(rows, values, width)
    own.records.regrets.take(old.regrets)
    own.records.recent_regrets.take(old.recent_regrets)
    common.records.regrets.each[:] += old.relative_regrets.each

    # The losses were in the series' unit, and are now in rounds.
    recent = old.recent_losses
    per_round = recent.usual.max() / min(n_truths, _ROUNDS_REMEMBERED) or 1.0
    for memory in (own, common):
        memory.records.skill.loss[:] += recent.loss / per_round
        memory.records.skill.usual[:] += recent.usual / per_round
        memory.calendar.n_truths += n_truths
    common.screen.attended[:] += recent.usual / per_round
    own.calendar.n_dates = n_truths
    common.calendar.n_series += 1
    common.calendar.n_reports += 1

    _, more = _with_those_for(loss)
    guard_start = _Candidates.size(width).values + more.totals
    savings, anchor_loss = values[guard_start : guard_start + 2]
    guard.resume(own.guard, -savings, anchor_loss, slack=0.03 if loss.kind == SQUARE else 0.015)


def _with_those_for(loss: Loss) -> tuple[int, Sizes]:
    """How many candidates there were in all, and the sizes of those for this loss."""
    width = len(loss.levels)
    if loss.kind == PINBALL:
        return 7, Sizes(2 * width, 3 * width, width)
    if loss.kind in (LOG, BRIER):
        return 9, Sizes(1, 4 * (width + 1), 2 * width)
    return 10, Sizes(2, 4, 6)
