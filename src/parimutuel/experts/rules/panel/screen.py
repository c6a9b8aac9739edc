"""Setting aside wild forecasts and truths: sentinels, typos, and changes of unit.

A forecast is wild if it is beyond a limit from both the round's centre and the series' last truth.
The centre is a median that leaves out those the last truth refuted, and counts newcomers little.
A truth is wild if it is beyond the limit from every forecast and from the last truth, unless it
confirms the one before. For quantiles, a distance is the mean over the levels.
"""

import math
from typing import Any

from parimutuel.core.jit import borrowing
from parimutuel.core.vectors import copy, largest_magnitude, span, tail, total
from parimutuel.experts.medians import as_places, rank, value_at
from parimutuel.experts.rounds import DOUBTED, WILD, Round, Sizes, State
from parimutuel.experts.rules.panel.dates import Memories, turn
from parimutuel.experts.rules.panel.history import distance, middle
from parimutuel.experts.skill import experience

# The limit is the largest of these times the series' usual error, the round's spread, and the
# centre's size. The last fades as truths come in.
ERRORS, SPREADS, SIZES = 15.0, 8.0, 0.75
# Far truths are accepted after this many dates in a row, even if they look like a sentinel.
_PATIENCE = 4
_RECORD_DISCOUNT, _ERROR_DISCOUNT = 0.9, 0.98

# Rows: rounds attended, refutations, those of the latest date, and the widest dissent borne out.
_ATTENDED, _REFUTED, _JUST_REFUTED, _BORNE_OUT = range(4)
_COUNT, _MISS, _LAST_COUNT, _LAST_SUM = range(4)
# The latest date's truths that were kept, near and far, and the far ones' extreme; then the run of
# dates before it on which most were far, and the last of those dates' extreme.
_N_KEPT, _N_NEAR, _N_FAR, _FAR_TRUTH, _RUN, _EARLIER_FAR_TRUTH = range(4, 10)
_LIMIT, _SIZE, _USUAL_ERROR, _N_ERRORS, _LAST_TRUTH, _CENTRE = range(6)  # The memo.

# Verdicts. A round on which wild forecasts slipped through teaches nothing but this screen.
SOUND, WILD_TRUTH, MISLED = range(3)


def sizes(width: int) -> Sizes:
    return Sizes(4, 10, _CENTRE + 2 * width)


@borrowing
def screen_forecasts(memories: Memories, now: Round, ranks: Any, voices: Any, memo: Any) -> None:
    """Mark in `now.awake` those that are set aside. At least one is always left."""
    own, common = memories
    trust, gaps, centre = now.scratch[0], now.scratch[1], span(memo, _CENTRE, len(ranks))
    n_awake, count = total(now.awake), own.totals[_COUNT]
    for i in range(len(trust)):
        trust[i] = voices[i] * experience(common.each[_ATTENDED, i], n_awake)
        trust[i] *= (1 - _suspicion(common, i)) ** 4 * (1e-6 if own.each[_JUST_REFUTED, i] else 1.0)
    last = memo[_LAST_TRUTH] = own.totals[_LAST_SUM] / own.totals[_LAST_COUNT]  # NaN at first.
    # A median is in doubt if just under half of the most trusted one's weight could move it.
    vote = 0.49 * largest_magnitude(trust)
    _find_centre(now, ranks, trust, vote, last, centre, tail(memo, _CENTRE + len(ranks)))

    size, width = distance(centre, 0.0), distance(centre, middle(centre))
    error = memo[_USUAL_ERROR] = own.totals[_MISS] / count if count else 0.0
    limit = memo[_LIMIT] = max(ERRORS * error, SPREADS * width, SIZES * size / (1 + count))
    memo[_SIZE], memo[_N_ERRORS] = size, count
    is_calm, little = True, 0.1 * total(trust) / n_awake
    for i in range(len(gaps)):
        is_mostly_refuted = common.each[_REFUTED, i] > max(common.each[_ATTENDED, i] / 2, 2.0)
        if now.awake[i] and is_mostly_refuted and own.each[_JUST_REFUTED, i] and trust[i] < little:
            now.awake[i] = DOUBTED
        gaps[i] = _gap(now, i, centre) if now.awake[i] else 0.0
        is_calm &= gaps[i] * _strictness(common, i) <= limit
    if is_calm:
        return
    order = as_places(now.scratch[2])
    rank(gaps, now.awake, order)
    spread = value_at(gaps, order, trust, total(trust) / 2 - vote)
    for i in range(len(gaps)):
        gap = _miss(now, i, last) if _miss(now, i, last) < gaps[i] else gaps[i]
        if gap > max(limit / _strictness(common, i), SPREADS * spread, 3 * own.each[_BORNE_OUT, i]):
            is_fault = 0 < _surely_wild(memo, spread) < gap and gap > SIZES * size
            now.awake[i] = WILD if is_fault else DOUBTED


@borrowing
def screen_truth(
    memories: Memories, now: Round, memo: Any, blend: Any, spread: float, y: float
) -> int:
    """Give the verdict. Unless the truth is wild, learn whom to trust and what errors are usual."""
    own, common = memories
    totals, limit = own.totals, _surely_wild(memo, spread)
    misses, nearest, centre = now.scratch[0], math.inf, span(memo, _CENTRE, len(blend))
    for i in range(len(misses)):
        if now.awake[i]:
            misses[i] = _miss(now, i, y)
            nearest = min(nearest, misses[i])
    step = abs(y - memo[_LAST_TRUTH])
    surprise = step if step < nearest else nearest
    if not 0 < limit < surprise:
        totals[_N_NEAR] += 1
    elif not _confirms_a_jump(totals, y, surprise):
        return WILD_TRUTH

    # If wild forecasts were taken for the centre, they must not set the limit.
    if math.isnan(step) and y:
        surprise = min(surprise, abs(y))
    reach = min(_surely_wild(memo, 0.0), 3 * ERRORS * memo[_USUAL_ERROR] + 3 * abs(y))
    reach, miss = max(reach, SPREADS * surprise) if reach else math.inf, distance(centre, y)
    totals[_COUNT] += 1
    totals[_MISS] += min(miss, (ERRORS * memo[_USUAL_ERROR] + SPREADS * surprise) or reach)
    totals[_LAST_SUM] = y + (totals[_LAST_SUM] if totals[_N_KEPT] else 0.0)
    totals[_LAST_COUNT] = totals[_N_KEPT] = totals[_N_KEPT] + 1
    for i in range(len(misses)):
        if now.awake[i]:
            common.each[_ATTENDED, i] += 1
            common.each[_REFUTED, i] += misses[i] > reach
            own.each[_JUST_REFUTED, i] += misses[i] > reach
            if now.awake[i] < 0 and misses[i] < miss / 2:
                own.each[_BORNE_OUT, i] = max(own.each[_BORNE_OUT, i], _gap(now, i, centre))
    has_strayed = distance(blend, y) > reach and not distance(blend, y) <= SPREADS * step
    return MISLED if has_strayed else SOUND


@borrowing
def turn_date(memories: Memories, calendar: Memories, n_issued: int) -> None:
    are_new = turn(calendar, n_issued)
    for m in range(2):
        if are_new[m]:
            _age(memories[m])


@borrowing
def _age(state: State) -> None:
    each, totals = state.each, state.totals
    for i in range(each.shape[1]):
        each[_ATTENDED, i] *= _RECORD_DISCOUNT
        each[_REFUTED, i] *= _RECORD_DISCOUNT
        each[_JUST_REFUTED, i] = 0.0
    totals[_COUNT] *= _ERROR_DISCOUNT
    totals[_MISS] *= _ERROR_DISCOUNT
    totals[_RUN] = totals[_RUN] + 1 if totals[_N_FAR] > totals[_N_NEAR] else 0.0
    totals[_EARLIER_FAR_TRUTH] = totals[_FAR_TRUTH]
    totals[_N_KEPT] = totals[_N_NEAR] = totals[_N_FAR] = totals[_FAR_TRUTH] = 0.0


@borrowing
def _find_centre(
    now: Round, ranks: Any, trust: Any, vote: float, last: float, centre: Any, mid: Any
) -> None:
    """If the median hangs on one expert, the last truth has the casting vote.

    Before there is one, it is the midpoint; but of two that differ as units do, it is the smaller.
    """
    half, smaller, larger = total(trust) / 2, 0.0, 0.0
    toward = 0.0 if math.isnan(last) else last
    for d in range(len(centre)):
        low = value_at(now.advice[d], ranks[d], trust, half - vote)
        high = value_at(now.advice[d], ranks[d], trust, half + vote)
        centre[d], mid[d] = min(max(toward, low), high), low / 2 + high / 2
        smaller, larger = smaller + abs(centre[d]), larger + max(abs(low), abs(high))
    if math.isnan(last) and not 0 < 30 * smaller < larger:
        copy(mid, centre)


@borrowing
def _surely_wild(memo: Any, spread: float) -> float:
    """Where noise is as large as the level, as with rain, tails are long and the limit is wider."""
    is_steady = memo[_SIZE] > 4 * max(spread, memo[_USUAL_ERROR])
    margin = 1.0 if is_steady else 3 + 9 / (1 + memo[_N_ERRORS])
    return margin * max(memo[_LIMIT], SPREADS * spread)


@borrowing
def _confirms_a_jump(totals: Any, y: float, surprise: float) -> bool:
    """Note a far truth. A sentinel repeats itself exactly, and a new level only roughly."""
    totals[_N_FAR] += 1
    if abs(y) > abs(totals[_FAR_TRUTH]) or (y == -totals[_FAR_TRUTH] and y > 0):
        totals[_FAR_TRUTH] = y
    is_like_last = 0 < abs(y - totals[_EARLIER_FAR_TRUTH]) < surprise / 2
    return totals[_RUN] >= (1 if is_like_last else _PATIENCE)


@borrowing
def _suspicion(common: State, i: int) -> float:
    """The share of an expert's recent rounds, in any series, on which the truth refuted it."""
    return common.each[_REFUTED, i] / (common.each[_ATTENDED, i] + 0.1)


@borrowing
def _strictness(common: State, i: int) -> float:
    """Who is often wild gets a tighter limit, so that its smaller lapses are caught too."""
    return 1 + 10 * _suspicion(common, i)


@borrowing
def _gap(now: Round, i: int, centre: Any) -> float:
    result = 0.0
    for d in range(len(centre)):
        result += abs(now.advice[d, i] - centre[d])
    return result / len(centre)


@borrowing
def _miss(now: Round, i: int, y: float) -> float:
    result = 0.0
    for d in range(len(now.advice)):
        result += abs(now.advice[d, i] - y)
    return result / len(now.advice)
