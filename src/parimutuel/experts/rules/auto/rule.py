"""The steps of `auto`: screen, blend, correct, calibrate, guard, and keep to counts."""

import math
from typing import NamedTuple

from parimutuel.core.arrays import Floats
from parimutuel.core.interpreter import interpreted
from parimutuel.core.jit import borrowing, compiled
from parimutuel.core.vectors import copy, total
from parimutuel.experts import calibration, skill
from parimutuel.experts.by_level import sort
from parimutuel.experts.losses import PINBALL, Loss, is_on_classes, loss_of
from parimutuel.experts.medians import as_places, rank_advice
from parimutuel.experts.quantiles import uncross
from parimutuel.experts.rounds import Round, SeriesState, Sizes, State, expert_losses
from parimutuel.experts.rules.auto import (
    averages,
    blends,
    corrections,
    counts,
    dates,
    equations,
    guard,
    history,
    judge,
    screen,
    verdicts,
    waves,
)
from parimutuel.experts.rules.auto.blends import ANCHOR
from parimutuel.experts.rules.auto.judge import Brief
from parimutuel.experts.rules.auto.room import Room
from parimutuel.experts.rules.auto.state import Memo, Memory
from parimutuel.experts.rules.auto.waves import Response
from parimutuel.experts.rules.mlpol import MLPoly

_MOST_HALVINGS = 60  # So that 2 to this power is still a machine integer.


class Auto(NamedTuple):
    """`settings.py` chooses these for each loss."""

    blending: Brief
    correcting: Brief
    band: float  # The share of the weight that the softened median averages.
    skill_discount: float
    response: Response
    guards_closely: bool  # Whether a lone series may risk only its savings.

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(
            *Memory.size(width),
            memo=Memo.size(width).values,
            scratch=Room.size(width).rows,
            common=True,
            screens=True,
            seconds_to_compile=45,
        )

    def predict(self, state: SeriesState, now: Round, loss: Loss) -> None:
        own, common, memo, room = _views(state, now)
        memo.date = own.calendar.n_dates
        memo.experts_loss.total = own.history.experts_loss.total
        memo.experts_loss.count = own.history.experts_loss.count

        _screen(own, common, memo, room, now, loss)
        _blend(self, own, common, memo, room, now, loss)
        corrections.measure(own, memo, room, now, loss)
        corrections.correct(own, common, memo, self.correcting, self.response, loss)
        corrections.calibrate(own, common, memo, loss)
        _guard(self, own, common, memo, room, now, loss)
        if corrections.are_adjustable_quantiles(own, memo, loss):
            if memo.is_amount and loss.low <= 0:
                counts.keep_zeros(own.tally, now)
            sort(now.forecast)
            counts.keep_whole(own.tally, common.tally, now, loss)

    def learn(self, state: SeriesState, now: Round, loss: Loss, y: float) -> bool:
        own, common, memo, room = _views(state, now)
        verdict = _give_verdict(own, common, memo, now, loss, y)
        issued = loss_of(loss, 0, now.forecast, y)
        theirs = expert_losses(now, loss, y)
        if verdict != verdicts.SOUND:
            guard.record_unlearnt(own.guard, issued, theirs, now.awake)
            return verdict == verdicts.WILD_TRUTH

        screen.sort_out(now, room)
        _turn_date(self, own, common, loss, now.number)
        anchor = loss_of(loss, 0, memo.blends.forecasts[ANCHOR], y)
        guarded = loss_of(loss, 0, memo.guarded, y)
        unguarded = loss_of(loss, 0, memo.unguarded.quantiles, y)
        guard.record(own.guard, issued, guarded, unguarded, anchor)
        guard.record_unlearnt(own.guard, anchor, theirs, room.unheard)

        usual = skill.mean_loss(theirs, room.kept)
        scale = averages.mean_with(memo.experts_loss, usual)
        for memory in (own, common):
            skill.record(memory.records.skill, theirs, room.kept, usual, scale)
        blends.learn(own.records, common.records, now, room, memo.blends, loss, y)
        corrections.learn(own, common, memo, now, loss, y)
        judge.learn(own.blend_judge, common.blend_judge, self.blending, memo.blends, loss, y, scale)
        judges = own.correction_judge, common.correction_judge
        judge.learn(*judges, self.correcting, memo.corrections, loss, y, scale)
        history.record(own.history, loss, memo.blends.result, y, usual, memo.spread)
        return False

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float | str:
        """The anchor's, plus what the guard allows."""
        if not all_awake:
            return "auto has one only while no expert sleeps; mlpol's holds regardless"
        own = Memory(state.each, state.totals, len(loss.levels))
        anchor = State(own.records.regrets.each, own.records.regrets.totals)
        return MLPoly().bound(anchor, loss, True) + guard.excess(own.guard)

    def add_lessons(self, common: State, lessons: State, loss: Loss, n_issued: int) -> None:
        """Learn one date's truths, from the sums that they left in a blank common memory."""
        interpreted(_add_lessons)(self, common, lessons, loss, n_issued)

    def without_shifts(self) -> "Auto":
        """For rounds unlike any that it was tested on: no past error moves their centre."""
        log_priors = self.correcting.log_priors.copy()
        log_priors[[corrections.OWN_FIT, corrections.COMMON_FIT]] = -math.inf
        return self._replace(
            correcting=self.correcting._replace(log_priors=log_priors),
            response=self.response._replace(surprise=0.0, lag=0.0),
        )


@borrowing
def _views(state: SeriesState, now: Round) -> tuple[Memory, Memory, Memo, Room]:
    width = len(now.forecast)
    own = Memory(state.each, state.totals, width)
    common = Memory(state.common.each, state.common.totals, width)
    # A memo has no rows and a room no values, so each uses only one of the two arrays.
    return own, common, Memo(now.scratch, now.memo, width), Room(now.scratch, now.memo, width)


@borrowing
def _screen(own: Memory, common: Memory, memo: Memo, room: Room, now: Round, loss: Loss) -> None:
    if loss.kind == PINBALL:
        uncross(now)
    rank_advice(now, as_places(room.ranks))
    blends.count_votes(common.records, now, room)
    if not is_on_classes(loss):
        newcomer = _weight_of_a_newcomer(common, now.awake)
        found = memo.screening
        screen.screen_forecasts(own.screen, common.screen, now, room, loss.levels, newcomer, found)
    screen.sort_out(now, room)
    screen.defer_to_believed(now, room)


@borrowing
def _blend(
    auto: Auto, own: Memory, common: Memory, memo: Memo, room: Room, now: Round, loss: Loss
) -> None:
    newcomer = _weight_of_a_newcomer(common, room.kept)
    blends.weigh_by_skill(own.records.skill, common.records.skill, room, loss, newcomer)
    blends.predict(own.records, common.records, now, room, auto.band, memo.blends)
    delay = dates.usual_delay(common.calendar)
    judge.rule_on(own.blend_judge, common.blend_judge, auto.blending, delay, memo.blends)


@borrowing
def _guard(
    auto: Auto, own: Memory, common: Memory, memo: Memo, room: Room, now: Round, loss: Loss
) -> None:
    """Write the round's forecast and weights."""
    unguarded, anchor = memo.unguarded.quantiles, memo.blends.forecasts[ANCHOR]
    is_alone = auto.guards_closely and common.calendar.n_series == 1
    if is_alone and not blends.is_crowded(common.records.skill, room):
        usual_error = averages.mean_with(own.history.miss, memo.spread)
        risk = guard.risk_of(loss, unguarded, anchor, usual_error)
        n_open = dates.truths_a_date(own.calendar) * (1 + dates.usual_delay(common.calendar))
        share = guard.share_from_savings(own.guard, risk, n_open)
    else:
        share = guard.share_on_credit(own.guard)
    for d in range(len(anchor)):
        memo.guarded[d] = unguarded[d] + (1 - share) * (anchor[d] - unguarded[d])
    copy(memo.guarded, now.forecast)
    blends.report_weights(now, room, memo.blends, share)


@borrowing
def _give_verdict(own: Memory, common: Memory, memo: Memo, now: Round, loss: Loss, y: float) -> int:
    if is_on_classes(loss):
        return verdicts.SOUND
    screens = own.screen, common.screen
    verdicts.turn_date(*screens, own.truths, common.truths, now.number)
    blend = memo.blends.result
    return verdicts.give_verdict(*screens, own.truths, now, memo.screening, blend, memo.spread, y)


@borrowing
def _turn_date(auto: Auto, own: Memory, common: Memory, loss: Loss, n_issued: int) -> None:
    are_new = dates.turn(own.calendar, common.calendar, n_issued)
    if are_new[0]:
        history.age(own.history)
        guard.age(own.guard)
    for m, memory in enumerate((own, common)):
        if are_new[m]:
            _age(auto, memory, loss)


@borrowing
def _age(auto: Auto, memory: Memory, loss: Loss) -> None:
    blends.age(memory.records, auto.skill_discount)
    judge.age(memory.blend_judge, auto.blending)
    equations.age(memory.equations, auto.correcting.discount)
    judge.age(memory.correction_judge, auto.correcting)
    if loss.kind == PINBALL:
        waves.age(memory.waves)
        calibration.age(memory.suggestions)


@compiled  # It runs once a date, so it is only ever interpreted.
def _add_lessons(auto: Auto, common: State, lessons: State, loss: Loss, n_issued: int) -> None:
    width = len(loss.levels)
    memory = Memory(common.each, common.totals, width)
    new = Memory(lessons.each, lessons.totals, width)
    if new.truths.calendar.n_dates and dates.turn_common(memory.truths.calendar, n_issued):
        verdicts.age(memory.screen)
    if new.calendar.n_dates and dates.turn_common(memory.calendar, n_issued):
        _age(auto, memory, loss)
    for calendar in (new.truths.calendar, new.calendar):  # These two are marks, and not sums.
        calendar.n_dates = 0.0
        calendar.n_issued = 0.0
    common.each[...] += lessons.each
    common.totals[...] += lessons.totals


@borrowing
def _weight_of_a_newcomer(common: Memory, awake: Floats) -> float:
    """Together they count as half an old hand, except at first, when nobody is much older."""
    n_dates = int(min(common.calendar.n_dates, _MOST_HALVINGS))
    halved_each_date = 1 / (1 << n_dates)  # Quicker than a power.
    return max(0.5 / total(awake), halved_each_date)
