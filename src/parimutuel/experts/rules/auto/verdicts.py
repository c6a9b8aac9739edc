"""Whether a truth can be learned from, and what it says of the forecasts that were screened.

A truth is wild if it is beyond the screen's limit from every forecast and from the last truth,
unless an expert foresaw most of it, or it confirms the one before.
"""

import math

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.core.layout import Layout, Number, Part
from parimutuel.experts.quantiles import distance
from parimutuel.experts.rounds import Round
from parimutuel.experts.rules.auto import averages, dates
from parimutuel.experts.rules.auto.dates import Calendar
from parimutuel.experts.rules.auto.screen import (
    BELIEVED,
    DISSENTING,
    ERRORS,
    KEPT,
    SPREADS,
    UNHEARD_OF,
    Screen,
    Screening,
    gap_of,
    miss_of,
    surely_wild,
)

# A round whose very centre was wild has misled us, and teaches only the screen.
SOUND, WILD_TRUTH, MISLED = range(3)

_PATIENCE = 4  # Far truths are accepted after this many dates in a row, whatever they look like.
_CLOSE = 1 / 3  # To foresee a truth is to miss it by under this share of the centre's miss.
_COST_OF_A_LOSS = 3.0  # In dissents won.
_RECORD_DISCOUNT, _ERROR_DISCOUNT = 0.9, 0.98


class Truths(Layout):
    """Those of the latest date, wild ones included."""

    calendar = Part(Calendar)
    n_kept = Number()
    n_near = Number()
    n_far = Number()
    farthest = Number()
    n_far_dates = Number()  # In a row, before this one, on which most were far.
    earlier_farthest = Number()


@borrowing
def turn_date(
    own: Screen, common: Screen, truths: Truths, all_truths: Truths, n_issued: int
) -> None:
    is_new, is_new_for_all = dates.turn(truths.calendar, all_truths.calendar, n_issued)
    if is_new:
        averages.age(own.error, _ERROR_DISCOUNT)
        for i in range(len(own.just_refuted)):
            own.just_refuted[i] = 0.0
        truths.n_far_dates = truths.n_far_dates + 1 if truths.n_far > truths.n_near else 0.0
        truths.earlier_farthest = truths.farthest
        truths.n_kept = truths.n_near = truths.n_far = truths.farthest = 0.0
    if is_new_for_all:
        age(common)


@borrowing
def age(common: Screen) -> None:
    for i in range(len(common.attended)):
        common.attended[i] *= _RECORD_DISCOUNT
        common.refuted[i] *= _RECORD_DISCOUNT


@borrowing
def give_verdict(
    own: Screen,
    common: Screen,
    truths: Truths,
    now: Round,
    found: Screening,
    blend: Floats,
    spread: float,
    y: float,
) -> int:
    """Unless the truth is wild, also learn whom to trust and what errors are usual."""
    misses = now.scratch[0]
    centres_miss = distance(found.centre, y)
    nearest = math.inf
    for i in range(len(misses)):
        if now.awake[i]:
            misses[i] = miss_of(now, i, y)
            nearest = min(nearest, misses[i])
    is_first = math.isnan(found.last_truth)
    step = math.inf if is_first else abs(y - found.last_truth)
    surprise = min(step, nearest)
    is_far = 0 < surely_wild(found, spread, y) < surprise
    if not is_far or _was_foreseen(now, found.centre, misses, centres_miss):
        truths.n_near += 1
    elif not _confirms_a_jump(truths, y, surprise):
        return WILD_TRUTH

    if is_first and y:  # All the forecasts may be wild.
        surprise = min(surprise, abs(y))
    reach = _reach(found, surprise, y)
    most_error = (ERRORS * found.usual_error + SPREADS * surprise) or reach
    averages.add(own.error, min(centres_miss, most_error))
    if not truths.n_kept:
        averages.age(own.last_truth, 0.0)
    averages.add(own.last_truth, y)
    truths.n_kept += 1

    n_marked = _record_refutations(own, common, now, misses, reach)
    was_dissent_right = False
    if n_marked:
        was_dissent_right = _record_dissents(own, common, now, found.centre, misses, centres_miss)
    is_a_jump = not is_first and distance(blend, y) <= SPREADS * step
    have_strayed = min(centres_miss, distance(blend, y)) > reach
    return MISLED if have_strayed and not (is_a_jump or was_dissent_right) else SOUND


@borrowing
def _was_foreseen(now: Round, centre: Floats, misses: Floats, centres_miss: float) -> bool:
    """Whether an expert came close, or went beyond it."""
    for i in range(len(misses)):
        is_credible = now.awake[i] > 0 or now.awake[i] in (DISSENTING, UNHEARD_OF)
        is_beyond = max(misses[i], centres_miss) < gap_of(now, i, centre)
        if is_credible and (misses[i] < _CLOSE * centres_miss or is_beyond):
            return True
    return False


@borrowing
def _reach(found: Screening, surprise: float, y: float) -> float:
    """The miss that refutes a forecast. If the centre was wild, the screen's limit is too wide."""
    reach = min(surely_wild(found, 0.0, y), 3 * (ERRORS * found.usual_error + abs(y)))
    return max(reach, SPREADS * surprise) if reach else math.inf


@borrowing
def _record_refutations(
    own: Screen, common: Screen, now: Round, misses: Floats, reach: float
) -> int:
    """Also count those whom the screen marked, which is usually nobody."""
    n_marked = 0
    for i in range(len(misses)):
        is_awake = now.awake[i] != 0
        is_refuted = is_awake & (misses[i] > reach)
        common.attended[i] += is_awake
        common.refuted[i] += is_refuted
        own.just_refuted[i] += is_refuted
        n_marked += is_awake & (now.awake[i] != KEPT)
    return n_marked


@borrowing
def _record_dissents(
    own: Screen, common: Screen, now: Round, centre: Floats, misses: Floats, centres_miss: float
) -> bool:
    """Whether a dissenter was right. If so its mark is lifted, so that it gets the credit."""
    was_dissent_right = False
    for i in range(len(misses)):
        mark = now.awake[i]
        if mark not in (0.0, KEPT) and misses[i] < centres_miss / 2:
            own.widest_borne_out[i] = max(own.widest_borne_out[i], gap_of(now, i, centre))
        if mark in (DISSENTING, BELIEVED, UNHEARD_OF):
            has_won = misses[i] < _CLOSE * centres_miss
            common.dissents_won[i] += 1.0 if has_won else -_COST_OF_A_LOSS
            if has_won and mark != UNHEARD_OF:
                now.awake[i] = KEPT
                was_dissent_right = True
    return was_dissent_right


@borrowing
def _confirms_a_jump(truths: Truths, y: float, surprise: float) -> bool:
    """Note a far truth. A sentinel repeats itself exactly, and a new level only roughly."""
    truths.n_far += 1
    if abs(y) > abs(truths.farthest) or (y == -truths.farthest and y > 0):
        truths.farthest = y
    is_like_last = 0 < abs(y - truths.earlier_farthest) < surprise / 2
    return truths.n_far_dates >= (1 if is_like_last else _PATIENCE)
