"""Dates, for a rule that is told no times: truths with no forecast between them share one."""

from parimutuel.core.jit import borrowing
from parimutuel.experts.rounds import Sizes, State

# A part's state for the round's series, and for all series.
Memories = tuple[State, State]
OWN, COMMON = range(2)

_LATEST, _N_REPORTS, _N_SERIES, _N_DATES, _N_TRUTHS, _DELAYS = range(6)
SIZES = Sizes(0, 6)


@borrowing
def turn(calendar: Memories, n_issued: int) -> tuple[bool, bool]:
    """Note a truth, and say whether it begins a date for its series, and for all.

    The common date lasts until most series have reported, in case a service takes them in turn.
    """
    own, common = calendar[OWN].totals, calendar[COMMON].totals
    is_new = own[_LATEST] != n_issued
    is_new_for_all = common[_LATEST] != n_issued and 2 * common[_N_REPORTS] > common[_N_SERIES]
    common[_N_REPORTS] = is_new + (0.0 if is_new_for_all else common[_N_REPORTS])
    common[_N_SERIES] += own[_LATEST] == 0
    own[_N_DATES] += is_new
    own[_LATEST] = common[_LATEST] = n_issued
    return is_new, is_new_for_all


@borrowing
def n_series(calendar: Memories) -> float:
    """Those that have had a truth, and at least 1."""
    return max(calendar[COMMON].totals[_N_SERIES], 1.0)


@borrowing
def n_dates(calendar: Memories) -> float:
    """How many the series has had."""
    return calendar[OWN].totals[_N_DATES]


@borrowing
def record_delay(calendar: Memories, n_dates_at_issue: float) -> None:
    common = calendar[COMMON].totals
    common[_N_TRUTHS] += 1
    common[_DELAYS] += max(n_dates(calendar) - 1 - n_dates_at_issue, 0.0)


@borrowing
def usual_delay(calendar: Memories) -> float:
    """The mean number of a series' dates that come between a forecast and its truth."""
    common = calendar[COMMON].totals
    return common[_DELAYS] / max(common[_N_TRUTHS], 1.0)
