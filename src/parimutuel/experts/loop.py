"""The one time loop, through which every rule runs, on a whole table or on a single round."""

import math
from typing import Any

from parimutuel.core.jit import inlined, kernel
from parimutuel.core.vectors import copy, span, tail
from parimutuel.experts import rules
from parimutuel.experts.losses import LEAST_DIVISOR, PERCENTAGE, Loss, term
from parimutuel.experts.rounds import Round, State

# The loop keeps its own accounts in the first two rows and totals of each learner.
REGRET, SLEPT = 0, 1
SETTLED, LATE = 0, 1
ACCOUNTS = 2

BAD_ADVICE, BAD_TRUTH, NO_FORECAST = 1, 2, 3


@kernel
def play(
    rule: "rules.Rule",
    loss: Loss,
    shape: tuple[int, ...],
    each: Any,
    totals: Any,
    advice: Any,
    y: Any,
    learners: Any,
    sheets: Any,
    notes: Any,
    scratch: Any,
    forecasts: Any,
    weights: Any,
    schedule: Any,
    n_before: int,
    start: int,
    stop: int,
) -> tuple[int, int, float]:
    """Issue a forecast for the rounds from `start` to `stop`, settling as truth comes in.

    Round t belongs to the learner whose state is `each[learners[t]]`, `totals[learners[t]]`.
    Each row of `schedule` holds a round, and how many are issued before it is settled.
    An open round is kept in `sheets` and `notes`, which are used in rotation.
    `shape` holds the width and the number of levels, or nothing for plain numbers.
    Returns 0 or a fault, its round, and the total loss of the rounds settled.
    """
    width, n_levels = (shape + (1, 1))[:2]  # noqa: RUF005  Constants, for plain numbers.
    each, totals, advice, y = tail(each, 0), tail(totals, 0), tail(advice, 0), tail(y, 0)
    learners, schedule = tail(learners, 0), tail(schedule, 0)
    sheets, notes, scratch = tail(sheets, 0), tail(notes, 0), tail(scratch, 0)
    forecasts, weights = tail(forecasts, 0), tail(weights, 0)
    loss = Loss(loss.kind, loss.scale, loss.low, loss.high, loss.address, tail(loss.levels, 0))
    n_settled, total_loss, place = 0, 0.0, start % len(notes)
    for t in range(start, stop + 1):
        while n_settled < len(schedule) and schedule[n_settled, 1] <= t:
            past = schedule[n_settled, 0]
            n_settled += 1
            is_zero = loss.kind == PERCENTAGE and abs(y[past]) < LEAST_DIVISOR
            if is_zero or not loss.low <= y[past] <= loss.high:
                return BAD_TRUTH, past, 0.0
            k, kept = learners[past], 0 if len(notes) == 1 else past % len(notes)
            now = _open(sheets[kept], notes[kept], width, n_levels, scratch, 0)
            if not math.isnan(now.forecast[0]):
                total_loss += _keep_accounts(each[k], totals[k], now, notes[kept], loss, y[past])
                rule.learn(_state(each[k], totals[k]), now, loss, y[past])
        if t == stop:
            break

        k = learners[t]
        now = _open(sheets[place], notes[place], width, n_levels, scratch, n_before + t)
        n_awake, n_faults = _take_advice(advice[t], now, loss)
        notes[place, 0], notes[place, 1] = totals[k, SETTLED], width * len(now.awake) - n_awake
        place = 0 if place + 1 == len(notes) else place + 1
        if n_faults:
            return BAD_ADVICE, t, 0.0
        if n_awake:
            rule.predict(_state(each[k], totals[k]), now, loss)
            if not math.isfinite(now.forecast[0]):
                return NO_FORECAST, t, 0.0
        else:
            now.forecast[:] = math.nan
            now.weights[:] = math.nan
        copy(now.forecast, span(forecasts[t], 0, width))
        for level in range(n_levels):
            copy(now.weights[level], weights[t, level])
    return 0, 0, total_loss


@inlined
def _state(each: Any, totals: Any) -> State:
    return State(tail(each, ACCOUNTS), tail(totals, ACCOUNTS))


@inlined
def _open(sheet: Any, note: Any, width: int, n_levels: int, scratch: Any, number: int) -> Round:
    advice, weights = span(sheet, 1, width), span(sheet, 1 + width, n_levels)
    forecast, memo = span(note, 2, width), tail(note, 2 + width)
    return Round(sheet[0], advice, weights, forecast, memo, scratch, 0, number)


@inlined
def _take_advice(given: Any, now: Round, loss: Loss) -> tuple[int, int]:
    """Copy the advice in; count what is given, and what is out of range."""
    n_given, n_faults = 0, 0
    for d in range(len(now.advice)):
        source, target = given[d], now.advice[d]
        for i in range(len(source)):
            x = source[i]
            is_given = not math.isnan(x)
            now.awake[i], target[i] = is_given, x if is_given else 0.0
            n_given += is_given
            n_faults += (x < loss.low) | (x > loss.high)
    return n_given, n_faults


@inlined
def _keep_accounts(each: Any, totals: Any, now: Round, note: Any, loss: Loss, y: float) -> float:
    settled_at_issue, n_asleep = note[0], note[1]
    totals[LATE] += totals[SETTLED] != settled_at_issue
    totals[SETTLED] += 1
    regret, total_loss = each[REGRET], 0.0
    for d in range(len(now.advice)):
        own, advice = term(loss, d, now.forecast[d], y), now.advice[d]
        total_loss += own
        for i in range(len(regret)):
            regret[i] += own - term(loss, d, advice[i], y) if now.awake[i] else 0.0
    if n_asleep:
        for i in range(len(regret)):
            each[SLEPT, i] += 1 - now.awake[i]
    return total_loss
