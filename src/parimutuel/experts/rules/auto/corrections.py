"""From the blend to the forecast that `auto` would like to give: correct it, and calibrate it."""

from parimutuel.core.jit import borrowing
from parimutuel.core.vectors import copy
from parimutuel.experts import calibration
from parimutuel.experts.losses import OWN, PINBALL, Loss
from parimutuel.experts.quantiles import middle
from parimutuel.experts.rounds import Round, extremes
from parimutuel.experts.rules.auto import blends, counts, dates, judge, regression, waves
from parimutuel.experts.rules.auto.judge import Brief
from parimutuel.experts.rules.auto.room import Room
from parimutuel.experts.rules.auto.state import Memo, Memory
from parimutuel.experts.rules.auto.waves import Response

# The second judge's candidates. The last is for quantiles only.
OWN_FIT, COMMON_FIT, UNCORRECTED, WAVES = range(4)

# What the priors count for, in dates: of the regressions, and of the stretches.
_PENALTY = 20.0
_COMMON_PATIENCE, _OWN_PATIENCE = 30.0, 60.0


@borrowing
def measure(own: Memory, memo: Memo, room: Room, now: Round, loss: Loss) -> None:
    """How far the forecasts differ, and what range a correction must keep to."""
    memo.spread, memo.disagreement = blends.disagreement(now, room, memo.blends.result)
    least, greatest = extremes(now.advice[0], room.kept)
    blend = memo.blends.result
    is_mostly_positive = middle(blend, loss.levels) + blend[-1] >= 0
    memo.is_amount = counts.is_amount(own.tally, least, is_mostly_positive)
    if loss.kind == OWN:  # It may be undefined beyond the forecasts.
        memo.low, memo.high = least, greatest
    else:
        memo.low = max(loss.low, 0.0) if memo.is_amount else loss.low
        memo.high = loss.high


@borrowing
def correct(
    own: Memory, common: Memory, memo: Memo, brief: Brief, response: Response, loss: Loss
) -> None:
    blend, candidates = memo.blends.result, memo.corrections.forecasts
    regression.describe(own.history, loss, blend, memo.spread, memo.fits)
    for fit, memory in enumerate((own, common)):
        penalty = _PENALTY * max(memory.calendar.n_series, 1.0)
        regression.correct(memory.equations, fit, penalty, loss, blend, memo.fits, candidates[fit])
    copy(blend, candidates[UNCORRECTED])
    if loss.kind == PINBALL:
        waves.measure(blend, loss.levels, memo.disagreement, memo.gauge)
        out = candidates[WAVES]
        waves.correct(
            own.waves, common.waves, response, memo.gauge, memo.is_amount, blend, loss.levels, out
        )

    for c in range(len(brief.log_priors)):
        for d in range(len(blend)):
            candidates[c, d] = min(max(candidates[c, d], min(memo.low, blend[d])), memo.high)
    delay = dates.usual_delay(common.calendar)
    judge.rule_on(own.correction_judge, common.correction_judge, brief, delay, memo.corrections)


@borrowing
def calibrate(own: Memory, common: Memory, memo: Memo, loss: Loss) -> None:
    """A series' stretches start from the common ones."""
    corrected, result = memo.corrections.result, memo.unguarded
    for d in range(len(corrected)):
        result.stretches[d] = 0.0
    if not are_adjustable_quantiles(own, memo, loss):
        copy(corrected, result.quantiles)
        return
    for memory, patience in ((common, _COMMON_PATIENCE), (own, _OWN_PATIENCE)):
        prior_count = patience * dates.truths_a_date(memory.calendar)
        calibration.estimate(memory.suggestions, loss.levels, prior_count, result.stretches)
    calibration.stretch(corrected, middle(corrected, loss.levels), memo.low, memo.high, result)


@borrowing
def are_adjustable_quantiles(own: Memory, memo: Memo, loss: Loss) -> bool:
    """Until experts have differed, their forecast is passed on as it is."""
    return loss.kind == PINBALL and (own.history.spread > 0 or memo.spread > 0)


@borrowing
def learn(own: Memory, common: Memory, memo: Memo, now: Round, loss: Loss, y: float) -> None:
    delay = dates.record_delay(own.calendar, common.calendar, memo.date)
    candidates, levels = memo.corrections.forecasts, loss.levels
    for fit, memory in enumerate((own, common)):
        regression.learn(memory.equations, fit, loss, candidates[fit], memo.fits, y)
        counts.record(memory.tally, y)
    if are_adjustable_quantiles(own, memo, loss):
        waves.learn(own.waves, common.waves, memo.gauge, delay, y)
        median = middle(memo.corrections.result, levels)
        for memory in (own, common):
            calibration.learn(memory.suggestions, memo.unguarded, now.forecast, median, levels, y)
