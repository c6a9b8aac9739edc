"""`auto`, second design: screen the forecasts, blend them, correct the blend, and guard it."""

import math
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.jit import borrowing, inlined, places
from parimutuel.core.vectors import copy, span, tail
from parimutuel.experts import losses, skill
from parimutuel.experts.by_level import sort
from parimutuel.experts.losses import Loss, is_on_classes, loss_of
from parimutuel.experts.medians import as_places, rank_advice
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, SeriesState, Sizes, State, expert_losses
from parimutuel.experts.rules.mlpol import MLPoly
from parimutuel.experts.rules.panel import blends, correction, dates, guard, history, judge, screen
from parimutuel.experts.rules.panel.blends import ANCHOR, MEAN, N_BLENDS
from parimutuel.experts.rules.panel.dates import COMMON, OWN, Memories

# The parts of the state and of the memo. The screen has its own calendar, which wild truths turn.
_ROUND, _SCREEN_DATES, _SCREEN, _DATES, _HISTORY = places(5)
_BLENDS, _BLEND_JUDGE, _CORRECTION, _CORRECTION_JUDGE, _GUARD = places(10)[5:]
_SPREAD, _PAST_COUNT, _PAST_LOSS, _DATE = range(4)  # The memo of `_ROUND`.
# The second judge chooses among the blend as corrected by each memory, and the blend as it is.
_UNCORRECTED, _N_CORRECTIONS = 2, 3


class PanelAuto(NamedTuple):
    starts: Any  # (parts + 1, 3): where each one's rows, totals and memo begin
    log_priors: Any  # Of the blends, and then of the corrections.
    rate: float  # The judges'.
    penalty: float  # The corrections', in dates' worth of data.
    discounts: tuple[float, float, float]  # Of the blends, their judge, and the corrections.

    def sizes(self, n_experts: int, width: int) -> Sizes:
        rows, totals, memo = self.starts[-1].tolist()
        scratch = 2 + 2 * width + N_BLENDS - MEAN
        return Sizes(rows, totals, memo, scratch, common=True, screens=True)

    def predict(self, state: SeriesState, now: Round, loss: Loss) -> None:
        width, starts = len(now.forecast), tail(self.starts, 0)
        auto = PanelAuto(starts, tail(self.log_priors, 0), self.rate, self.penalty, self.discounts)
        room = tail(now.scratch, 4 + len(now.weights) + width)  # What `_kept` leaves.
        voices, ranks, by_skill = room[0], as_places(span(room, 1, width)), tail(room, 1 + width)
        rank_advice(now, ranks)
        blends.count_voices(_part(starts, _BLENDS, state)[COMMON], now, ranks, voices)
        if not is_on_classes(loss):
            memories, memo = _part(starts, _SCREEN, state), _memo(starts, _SCREEN, now)
            screen.screen_forecasts(memories, now, ranks, voices, memo)

        kept, share = _kept(now), guard.share(_part(starts, _GUARD, state)[OWN])
        blends.weigh(_part(starts, _BLENDS, state), kept.awake, voices, loss, by_skill)
        anchor, blend = _blend(auto, state, kept, loss, ranks, by_skill, share, now.weights)
        _correct(auto, state, kept, loss, blend)
        for d in range(width):
            now.forecast[d] += (1 - share) * (anchor[d] - now.forecast[d])
        if loss.kind == losses.PINBALL:
            sort(now.forecast)

    def learn(self, state: SeriesState, now: Round, loss: Loss, y: float) -> bool:
        width, starts = len(now.forecast), tail(self.starts, 0)
        _, candidates, blend = judge.parts(_memo(starts, _BLEND_JUDGE, now), N_BLENDS, width)
        _, corrected, unguarded = judge.parts(
            _memo(starts, _CORRECTION_JUDGE, now), _N_CORRECTIONS, width
        )
        facts, guarded = _memo(starts, _ROUND, now), _part(starts, _GUARD, state)[OWN]
        verdict = screen.SOUND
        if not is_on_classes(loss):
            memories, memo = _part(starts, _SCREEN, state), _memo(starts, _SCREEN, now)
            screen.turn_date(memories, _part(starts, _SCREEN_DATES, state), now.number)
            verdict = screen.screen_truth(memories, now, memo, blend, facts[_SPREAD], y)

        own, theirs = loss_of(loss, 0, now.forecast, y), expert_losses(now, loss, y)
        if verdict != screen.SOUND:
            guard.record_unlearnt(guarded, own, theirs, now.awake, True)
            return verdict == screen.WILD_TRUTH
        anchor = loss_of(loss, 0, span(candidates, ANCHOR * width, width), y)
        guard.record_unlearnt(guarded, anchor, theirs, now.awake, False)
        _turn_date(starts, state, self.discounts, now.number, facts[_DATE])
        guard.record(guarded, own, loss_of(loss, 0, unguarded, y), anchor)

        kept = _kept(now)
        mean = skill.mean_loss(theirs, kept.awake)
        scale = (facts[_PAST_LOSS] + mean) / (facts[_PAST_COUNT] + 1)
        for m in range(2):
            skill.record(_part(starts, _BLENDS, state)[m], theirs, kept.awake, mean, scale)
            fit, memo = _part(starts, _CORRECTION, state)[m], _memo(starts, _CORRECTION, now)
            correction.learn(fit, m, loss, span(corrected, m * width, width), memo, y)
        blends.learn(_part(starts, _BLENDS, state), candidates, kept, loss, y)
        for part in (_BLEND_JUDGE, _CORRECTION_JUDGE):
            memories, memo = _part(starts, part, state), _memo(starts, part, now)
            judge.learn(memories, memo, loss, y, scale, part == _CORRECTION_JUDGE)
        past = _part(starts, _HISTORY, state)[OWN]
        history.record(past, blend, y, is_on_classes(loss), mean, facts[_SPREAD])
        return False

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float | str:
        """The anchor's, plus what the guard allows."""
        if not all_awake:
            return "auto has one only while no expert sleeps; mlpol's holds regardless"
        blended, guarded = (
            State(state.each[self.starts[it, 0] :], state.totals[self.starts[it, 1] :])
            for it in (_BLENDS, _GUARD)
        )
        return MLPoly().bound(blends.anchor_of(blended), loss, True) + guard.excess(guarded)


@rule("auto", joins=True, design=2)
def make_panel_auto(
    loss: Loss, rate: float = 0.5, penalty: float = 20.0, caution: float = 1.0, median: float = 1.0
) -> PanelAuto:
    """The settings are not options: they are here for `benchmarks/panels.py` to vary.

    `caution` scales the prior odds against any correction, and `median` those on the median.
    """
    width = len(loss.levels)
    parts = [
        Sizes(0, 0, 4),
        dates.SIZES,
        screen.sizes(width),
        dates.SIZES,
        history.sizes(width),
        blends.SIZES,
        judge.sizes(N_BLENDS, width),
        correction.sizes(width),
        judge.sizes(_N_CORRECTIONS, width),
        guard.SIZES,
    ]
    starts = np.cumsum([(0, 0, 0), *(it[:3] for it in parts)], axis=0)
    odds = caution * (50 if loss.kind == losses.PINBALL else 4)
    priors = [*blends.priors(loss, median), 1, 1, odds]
    # A class says far less than a number does, so it is remembered for longer.
    are_classes = loss.kind in (losses.LOG, losses.BRIER)
    discounts = (0.99, 0.999, 0.999) if are_classes else (0.95, 0.98, 0.995)
    return PanelAuto(starts, np.log(priors), float(rate), float(penalty), discounts)


@borrowing
def _blend(
    auto: PanelAuto,
    state: SeriesState,
    kept: Round,
    loss: Loss,
    ranks: Any,
    by_skill: Any,
    share: float,
    expert_weights: Any,
) -> tuple[Any, Any]:
    """The anchor's forecast and the judge's blend. Also writes the experts' weights."""
    width, memo = len(kept.forecast), _memo(auto.starts, _BLEND_JUDGE, kept)
    weights, candidates, blend = judge.parts(memo, N_BLENDS, width)
    delay = dates.usual_delay(_part(auto.starts, _DATES, state))
    judge.weigh(_part(auto.starts, _BLEND_JUDGE, state), auto.rate, delay, auto.log_priors, weights)
    for c in range(N_BLENDS):
        forecast = span(candidates, c * width, width)
        own = Round(kept.awake, kept.advice, kept.weights, forecast, memo, kept.scratch, 0, 0)
        n_rows = blends.predict(_part(auto.starts, _BLENDS, state), c, by_skill, ranks, own, loss)
        part = share * weights[c] + (1 - share) * (c == ANCHOR)
        for level in range(len(expert_weights)):
            ours, theirs = expert_weights[level], own.weights[min(level, n_rows - 1)]
            for i in range(len(ours)):
                ours[i] = part * theirs[i] + (ours[i] if c else 0.0)
    judge.mix(weights, candidates, blend)
    return span(candidates, ANCHOR * width, width), blend


@borrowing
def _correct(auto: PanelAuto, state: SeriesState, kept: Round, loss: Loss, blend: Any) -> None:
    """Forecast the blend, with as much correction as the judge believes in."""
    width, starts = len(blend), auto.starts
    weights, corrected, result = judge.parts(
        _memo(starts, _CORRECTION_JUDGE, kept), _N_CORRECTIONS, width
    )
    past, calendar = _part(starts, _HISTORY, state)[OWN], _part(starts, _DATES, state)
    facts, memo = _memo(starts, _ROUND, kept), _memo(starts, _CORRECTION, kept)
    low, high, facts[_SPREAD] = _extent(kept, blend)
    sums, facts[_DATE] = history.row(past, history.LONG), dates.n_dates(calendar)
    facts[_PAST_COUNT], facts[_PAST_LOSS] = sums[history.COUNT], sums[history.LOSS]
    if is_on_classes(loss):
        correction.describe_classes(past, blend, memo)
    else:
        correction.describe_numbers(past, blend, facts[_SPREAD], memo)

    # A user's loss may be undefined beyond the forecasts; and counts stay at 0 or more.
    if loss.kind != losses.OWN:
        is_positive = low >= 0 and not sums[history.NEGATIVE]
        low, high = max(loss.low, 0.0) if is_positive else loss.low, loss.high
    for m in range(2):
        fit, own = _part(starts, _CORRECTION, state)[m], span(corrected, m * width, width)
        penalty = auto.penalty * (dates.n_series(calendar) if m == COMMON else 1.0)
        correction.correct(fit, m, penalty, loss, blend, memo, own)
        for d in range(width):
            own[d] = min(max(own[d], low), high)
    copy(blend, span(corrected, _UNCORRECTED * width, width))
    memories, log_priors = _part(starts, _CORRECTION_JUDGE, state), tail(auto.log_priors, N_BLENDS)
    judge.weigh(memories, auto.rate, dates.usual_delay(calendar), log_priors, weights)
    judge.mix(weights, corrected, result)
    copy(result, kept.forecast)


@borrowing
def _turn_date(
    starts: Any, state: SeriesState, discounts: Any, n_issued: int, date_of_issue: float
) -> None:
    are_new = dates.turn(_part(starts, _DATES, state), n_issued)
    dates.record_delay(_part(starts, _DATES, state), date_of_issue)
    if are_new[OWN]:
        history.age(_part(starts, _HISTORY, state)[OWN])
        guard.age(_part(starts, _GUARD, state)[OWN])
    for m in range(2):
        if are_new[m]:
            blends.age(_part(starts, _BLENDS, state)[m], discounts[0])
            correction.age(_part(starts, _CORRECTION, state)[m], discounts[2])
            for j, part in enumerate((_BLEND_JUDGE, _CORRECTION_JUDGE)):
                judge.age(_part(starts, part, state)[m], discounts[1 + j])


@borrowing
def _extent(kept: Round, blend: Any) -> tuple[float, float, float]:
    """The least and greatest of the forecasts, and their mean distance from the blend."""
    low, high, spread, count = math.inf, -math.inf, 0.0, 0
    for d in range(len(blend)):
        for i in range(len(kept.awake)):
            if kept.awake[i]:
                x = kept.advice[d, i]
                low, high = min(low, x), max(high, x)
                spread, count = spread + abs(x - blend[d]), count + 1
    return low, high, spread / count


@borrowing
def _kept(now: Round) -> Round:
    """The round with those set aside asleep. Its experts' rows are in the scratch space."""
    n_levels, width = len(now.weights), len(now.advice)
    weights, awake = span(now.scratch, 3, n_levels), now.scratch[3 + n_levels]
    advice = span(now.scratch, 4 + n_levels, width)
    for d in range(width):
        for i in range(len(awake)):
            awake[i] = now.awake[i] > 0
            advice[d, i] = awake[i] * now.advice[d, i]
    return Round(awake, advice, weights, now.forecast, now.memo, now.scratch, 0, now.number)


@borrowing
def _part(starts: Any, part: int, state: SeriesState) -> Memories:
    row, n_rows = starts[part, 0], starts[part + 1, 0] - starts[part, 0]
    first, count = starts[part, 1], starts[part + 1, 1] - starts[part, 1]
    return (
        State(span(state.each, row, n_rows), span(state.totals, first, count)),
        State(span(state.common.each, row, n_rows), span(state.common.totals, first, count)),
    )


@inlined
def _memo(starts: Any, part: int, now: Round) -> Any:
    return span(now.memo, starts[part, 2], starts[part + 1, 2] - starts[part, 2])
