"""The one time loop, through which every rule runs, on a whole table or on a single round."""

import math
from typing import Any

from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.jit import inlined, kernel
from parimutuel.core.vectors import copy, span, tail
from parimutuel.experts import rules
from parimutuel.experts.losses import LEAST_DIVISOR, PERCENTAGE, Loss, term
from parimutuel.experts.rounds import WILD, Round, SeriesState, State

# The loop keeps its own accounts in the first two rows and totals of each learner.
REGRET, SLEPT = 0, 1
SETTLED, LATE = 0, 1
ACCOUNTS = 2
# An open round's values begin with these two, and go on with its forecast and the rule's memo.
SETTLED_AT_ISSUE, N_ASLEEP = 0, 1

BAD_ADVICE, BAD_TRUTH, NO_FORECAST = 1, 2, 3


def _cost(rule: Any, each: Any, totals: Any, scratch: Any, schedule: Any, **rest: Any) -> Cost:
    """The time to issue or settle a round grows with the rule's state and scratch space."""
    n_steps, size = rest["stop"] - rest["start"] + len(schedule), each[0].size + totals[0].size
    interpreting = 2e-6 * n_steps * (size + scratch.size + rest["advice"][0].size)
    return Cost(interpreting, rule.sizes(1, 1).seconds_to_compile)


@interpretable(_cost)
@kernel
def play(
    rule: "rules.Rule",
    loss: Loss,
    shape: tuple[int, ...],
    each: Any,
    totals: Any,
    advice: Any,
    y: Any,
    learner_of: Any,
    open_rows: Any,
    open_values: Any,
    scratch: Any,
    forecasts: Any,
    weights: Any,
    wild_forecasts: Any,
    wild_truths: Any,
    schedule: Any,
    n_before: int,
    start: int,
    stop: int,
) -> tuple[int, int, float]:
    """Issue a forecast for the rounds from `start` to `stop`, settling as truth comes in.

    Round t belongs to the learner whose state is `each[learner_of[t]]`, `totals[learner_of[t]]`.
    Each row of `schedule` holds a round, and how many are issued before it is settled.
    Open rounds are kept, in rotation, in `open_rows` (who was awake, the advice and the weights,
    with a column an expert) and in `open_values`.
    `shape` holds the width and the number of levels, or nothing for plain numbers.
    The first learner's state is common to all, for a rule that learns across series.
    A truth that is NaN teaches nothing.
    Returns 0 or a fault, its round, and the total loss of the rounds settled.
    """
    width, n_levels = (shape + (1, 1))[:2]  # noqa: RUF005  Constants, for plain numbers.
    each, totals, advice, y = tail(each, 0), tail(totals, 0), tail(advice, 0), tail(y, 0)
    learner_of, schedule = tail(learner_of, 0), tail(schedule, 0)
    open_rows, open_values, scratch = tail(open_rows, 0), tail(open_values, 0), tail(scratch, 0)
    forecasts, weights = tail(forecasts, 0), tail(weights, 0)
    wild_forecasts, wild_truths = tail(wild_forecasts, 0), tail(wild_truths, 0)
    common = State(tail(each[0], ACCOUNTS), tail(totals[0], ACCOUNTS))
    loss = Loss(loss.kind, loss.scale, loss.low, loss.high, loss.address, tail(loss.levels, 0))
    n_settled, total_loss, place = 0, 0.0, start % len(open_values)
    for t in range(start, stop + 1):
        while n_settled < len(schedule) and schedule[n_settled, 1] <= t:
            past = schedule[n_settled, 0]
            n_settled += 1
            if math.isnan(y[past]):
                continue
            is_zero = loss.kind == PERCENTAGE and abs(y[past]) < LEAST_DIVISOR
            if is_zero or not loss.low <= y[past] <= loss.high:
                return BAD_TRUTH, past, 0.0
            k, kept = learner_of[past], 0 if len(open_values) == 1 else past % len(open_values)
            now = _open(open_rows[kept], open_values[kept], width, n_levels, scratch, n_before + t)
            if not math.isnan(now.forecast[0]):
                total_loss += _keep_accounts(
                    each[k], totals[k], now, open_values[kept], loss, y[past]
                )
                state = _state(each[k], totals[k], common)
                wild_truths[past] = bool(rule.learn(state, now, loss, y[past]))
        if t == stop:
            break

        k = learner_of[t]
        now = _open(open_rows[place], open_values[place], width, n_levels, scratch, n_before + t)
        n_awake, n_faults = _take_advice(advice[t], now, loss)
        open_values[place, SETTLED_AT_ISSUE] = totals[k, SETTLED]
        open_values[place, N_ASLEEP] = width * len(now.awake) - n_awake
        place = 0 if place + 1 == len(open_values) else place + 1
        if n_faults:
            return BAD_ADVICE, t, 0.0
        if n_awake:
            rule.predict(_state(each[k], totals[k], common), now, loss)
            if not math.isfinite(now.forecast[0]):
                return NO_FORECAST, t, 0.0
        else:
            now.forecast[:] = math.nan
            now.weights[:] = math.nan
        copy(now.forecast, span(forecasts[t], 0, width))
        _report(now, weights[t], wild_forecasts[t])
    return 0, 0, total_loss


@inlined
def _state(each: Any, totals: Any, common: State) -> SeriesState:
    return SeriesState(tail(each, ACCOUNTS), tail(totals, ACCOUNTS), common)


@inlined
def _open(rows: Any, values: Any, width: int, n_levels: int, scratch: Any, number: int) -> Round:
    advice, weights = span(rows, 1, width), span(rows, 1 + width, n_levels)
    forecast, memo = span(values, 2, width), tail(values, 2 + width)
    return Round(rows[0], advice, weights, forecast, memo, scratch, 0, number)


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
def _report(now: Round, weights: Any, is_wild: Any) -> None:
    for level in range(len(now.weights)):
        copy(now.weights[level], weights[level])
    for i in range(len(now.awake)):
        is_wild[i] |= now.awake[i] <= WILD


@inlined
def _keep_accounts(each: Any, totals: Any, now: Round, values: Any, loss: Loss, y: float) -> float:
    settled_at_issue, n_asleep = values[SETTLED_AT_ISSUE], values[N_ASLEEP]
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
            each[SLEPT, i] += not now.awake[i]
    return total_loss
