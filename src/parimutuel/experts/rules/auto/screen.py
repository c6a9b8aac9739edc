"""Setting aside wild forecasts: sentinels, typos, and changes of unit.

A forecast is wild if it is beyond a limit from both the round's centre and the series' last truth.
The centre is a median that leaves out those the last truth refuted, and counts newcomers little.
For quantiles, a distance is the mean over the levels. `verdicts.py` learns the records used here.
"""

import math

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.core.layout import WIDTH, Layout, Number, Part, Rows, Values
from parimutuel.core.vectors import copy, largest_magnitude, total
from parimutuel.experts.medians import as_places, rank, value_at
from parimutuel.experts.quantiles import distance, middle
from parimutuel.experts.rounds import WILD, Round
from parimutuel.experts.rules.auto import averages
from parimutuel.experts.rules.auto.averages import Average
from parimutuel.experts.rules.auto.room import Room
from parimutuel.experts.skill import experience

# Marks in `Round.awake` for a forecast that is beyond the limit, beside `WILD` for a sure fault.
UNHEARD_OF = 2 * WILD  # Wild too, but from one with a clean record, who may yet be right.
DOUBTED = -0.5  # It gets no weight.
DISSENTING = -0.25  # It may know what the others do not, so the anchor hears it.
KEPT = 1.0  # As for anyone who is awake.
BELIEVED = 2.0  # A dissent from one whose dissents have mostly been right. It is followed.

# The limit is the largest of these times the series' usual error, the round's spread, and the
# centre's size. The last fades as truths come in.
ERRORS, SPREADS, SIZES = 15.0, 8.0, 0.75
_MOST_DISSENT = 8.0  # Times the centre. Ten times is a slip of the decimal point.
_BORNE_OUT_MARGIN = 3.0  # Times the widest gap at which an expert was right.
# A clean record has more rounds than this, and a smaller share of them refuted.
_LEAST_RECORD, _MOST_SUSPICION = 2.0, 0.05
_UNIT_RATIO = 30.0  # Two forecasts that differ by this factor are in different units.
# A series is steady if its level is this many times its noise. If not, the limit is widened, and
# by more while there are few errors to go by. These were chosen on the benchmarks' panels.
_STEADINESS, _NOISY_MARGIN, _EARLY_MARGIN = 4.0, 3.0, 9.0


class Screen(Layout):
    attended = Rows()
    refuted = Rows()
    just_refuted = Rows()  # On the latest date.
    widest_borne_out = Rows()  # The largest gap from the centre at which it was right.
    dissents_won = Rows()  # Less a cost for those lost.
    error = Part(Average)
    last_truth = Part(Average)  # Over the latest date that had a sound one.


class Screening(Layout):
    """Of one round."""

    limit = Number()
    level = Number()  # The size of the centre.
    usual_error = Number()
    n_errors = Number()
    last_truth = Number()  # NaN at first.
    centre = Values(WIDTH)
    midpoint = Values(WIDTH)


@borrowing
def screen_forecasts(
    own: Screen,
    common: Screen,
    now: Round,
    room: Room,
    levels: Floats,
    newcomer: float,
    found: Screening,
) -> None:
    """Mark in `now.awake` those that are set aside. At least one is always left."""
    trust, gaps = room.trust, room.gaps
    n_awake = total(now.awake)
    for i in range(len(trust)):
        trust[i] = room.votes[i] * experience(common.attended[i], newcomer)
        trust[i] *= (1 - _suspicion(common, i)) ** 4 * (1e-6 if own.just_refuted[i] else 1.0)
    # A median is in doubt if just under half of the most trusted one's weight could move it.
    vote = 0.49 * largest_magnitude(trust)
    found.last_truth = averages.mean(own.last_truth)
    _find_centre(now, room, vote, found)
    _set_limit(own, levels, found)

    little_trust = 0.1 * total(trust) / n_awake
    is_calm = True
    for i in range(len(gaps)):
        is_mostly_refuted = common.refuted[i] > max(common.attended[i] / 2, 2.0)
        if now.awake[i] and is_mostly_refuted and own.just_refuted[i] and trust[i] < little_trust:
            now.awake[i] = DOUBTED
        gaps[i] = gap_of(now, i, found.centre) if now.awake[i] else 0.0
        is_calm &= gaps[i] * _strictness(common, i) <= found.limit
    if not is_calm:
        _mark_far_ones(own, common, now, room, vote, found)
    _keep_one(now, gaps)


@borrowing
def _mark_far_ones(
    own: Screen, common: Screen, now: Round, room: Room, vote: float, found: Screening
) -> None:
    trust, gaps = room.trust, room.gaps
    order = as_places(room.order)
    rank(gaps, now.awake, order)
    spread = value_at(gaps, order, trust, total(trust) / 2 - vote)
    for i in range(len(gaps)):
        from_last = miss_of(now, i, found.last_truth)
        gap = from_last if from_last < gaps[i] else gaps[i]
        if gap > max(found.limit / _strictness(common, i), SPREADS * spread):
            now.awake[i] = _mark(own, common, now, i, gap, spread, found)


@borrowing
def sort_out(now: Round, room: Room) -> None:
    """From the marks to who is kept, and who is heard."""
    for i in range(len(now.awake)):
        room.kept[i] = now.awake[i] > 0
        room.heard[i] = (now.awake[i] > 0) | (now.awake[i] == DISSENTING)
        room.unheard[i] = (now.awake[i] != 0) - room.heard[i]


@borrowing
def defer_to_believed(now: Round, room: Room) -> None:
    """If there are any such, keep only them."""
    n_believed = 0
    for i in range(len(now.awake)):
        n_believed += now.awake[i] == BELIEVED
    if not n_believed:
        return
    for i in range(len(now.awake)):
        room.kept[i] = now.awake[i] == BELIEVED


@borrowing
def surely_wild(found: Screening, spread: float, value: float) -> float:
    """How far off this truth or forecast must be. It is 0 if there is nothing to go by.

    Where noise is as large as the level, as with rain, tails are long and the limit is wider.
    """
    limit = max(found.limit, SPREADS * spread)
    if not limit:
        return 0.0
    if value >= 0 and value == np.rint(value):  # Chance alone moves a count by its square root.
        limit = max(limit, SPREADS * math.sqrt(1 + found.level))
    is_steady = found.level > _STEADINESS * max(spread, found.usual_error)
    if not is_steady:
        return (_NOISY_MARGIN + _EARLY_MARGIN / (1 + found.n_errors)) * limit
    if value > found.level:  # Until there are errors, experts who agree only seem to be steady.
        return max(limit, (_MOST_DISSENT - 1) * found.level / (1 + found.n_errors) ** 2)
    return limit


@borrowing
def gap_of(now: Round, i: int, centre: Floats) -> float:
    result = 0.0
    for d in range(len(centre)):
        result += abs(now.advice[d, i] - centre[d])
    return result / len(centre)


@borrowing
def miss_of(now: Round, i: int, y: float) -> float:
    result = 0.0
    for d in range(len(now.advice)):
        result += abs(now.advice[d, i] - y)
    return result / len(now.advice)


@borrowing
def _find_centre(now: Round, room: Room, vote: float, found: Screening) -> None:
    """If the median hangs on one expert, the last truth has the casting vote.

    Before there is one, it is the midpoint; but of two that differ as units do, it is the smaller.
    """
    ranks = as_places(room.ranks)
    half = total(room.trust) / 2
    is_first = math.isnan(found.last_truth)
    toward = 0.0 if is_first else found.last_truth
    smaller, larger = 0.0, 0.0
    for d in range(len(ranks)):
        low = value_at(now.advice[d], ranks[d], room.trust, half - vote)
        high = value_at(now.advice[d], ranks[d], room.trust, half + vote)
        found.centre[d] = min(max(toward, low), high)
        found.midpoint[d] = low / 2 + high / 2
        smaller += abs(found.centre[d])
        larger += max(abs(low), abs(high))
    if is_first and not 0 < _UNIT_RATIO * smaller < larger:
        copy(found.midpoint, found.centre)


@borrowing
def _set_limit(own: Screen, levels: Floats, found: Screening) -> None:
    found.level = distance(found.centre, 0.0)
    found.n_errors = own.error.count
    found.usual_error = averages.mean(own.error) if found.n_errors else 0.0
    width = distance(found.centre, middle(found.centre, levels))
    by_size = SIZES * found.level / (1 + found.n_errors)
    found.limit = max(ERRORS * found.usual_error, SPREADS * width, by_size)


@borrowing
def _mark(
    own: Screen, common: Screen, now: Round, i: int, gap: float, spread: float, found: Screening
) -> float:
    """For a forecast that is this far beyond the others."""
    d = len(found.centre) // 2
    is_fault = 0 < surely_wild(found, spread, now.advice[d, i]) < gap and gap > SIZES * found.level
    is_within_record = gap <= _BORNE_OUT_MARGIN * own.widest_borne_out[i]
    is_modest = gap < (_MOST_DISSENT - 1) * found.level
    is_rise = now.advice[d, i] / found.centre[d] > 1
    has_clean_record = (
        common.attended[i] > _LEAST_RECORD and _suspicion(common, i) < _MOST_SUSPICION
    )
    is_credible = has_clean_record and not _is_all_nines(now.advice[d, i])

    if is_credible and common.dissents_won[i] > 0 and (is_modest or is_within_record):
        return BELIEVED
    if is_within_record:
        return KEPT
    if is_credible and (not is_fault or (is_modest and is_rise)):
        return DISSENTING
    if not is_fault:
        return DOUBTED
    return UNHEARD_OF if is_credible else WILD


@borrowing
def _keep_one(now: Round, gaps: Floats) -> None:
    """If all have been set aside, those nearest the centre are taken back."""
    least = math.inf
    for i in range(len(gaps)):
        if now.awake[i] > 0:
            return
        if now.awake[i]:
            least = min(least, gaps[i])
    for i in range(len(gaps)):
        if now.awake[i] and gaps[i] == least:
            now.awake[i] = KEPT


@borrowing
def _is_all_nines(x: float) -> bool:
    """As codes for a missing value are."""
    power = 100.0
    while power <= abs(x):
        power *= 10
    return abs(x) == power - 1


@borrowing
def _suspicion(common: Screen, i: int) -> float:
    """The share of an expert's recent rounds, in any series, on which the truth refuted it."""
    return common.refuted[i] / (common.attended[i] + 0.1)


@borrowing
def _strictness(common: Screen, i: int) -> float:
    """Who is often wild gets a tighter limit, so that its smaller lapses are caught too."""
    return 1 + 10 * _suspicion(common, i)
