"""Dates, for a rule that is told no times: truths with no forecast between them share one."""

from parimutuel.core.jit import borrowing
from parimutuel.core.layout import Layout, Number


class Calendar(Layout):
    n_issued = Number()  # Forecasts, when the latest truth came.
    n_reports = Number()  # Series that have had a truth on the latest date.
    n_series = Number()  # That have ever had one.
    n_dates = Number()
    n_truths = Number()
    delays = Number()  # Summed over the truths.


@borrowing
def turn(own: Calendar, common: Calendar, n_issued: int) -> tuple[bool, bool]:
    """Note a truth, and say whether it begins a date for its series, and for all."""
    is_new = own.n_issued != n_issued
    is_new_for_all = turn_common(common, n_issued)
    common.n_reports += is_new
    common.n_series += own.n_dates == 0
    own.n_dates += is_new
    own.n_issued = n_issued
    return is_new, is_new_for_all


@borrowing
def turn_common(common: Calendar, n_issued: int) -> bool:
    """The common date lasts until most series have reported, as a service may take them in turn."""
    is_new = common.n_issued != n_issued and 2 * common.n_reports > common.n_series
    if is_new:
        common.n_reports = 0.0
    common.n_dates += is_new or common.n_dates == 0
    common.n_issued = n_issued
    return is_new


@borrowing
def record_delay(own: Calendar, common: Calendar, date_of_issue: float) -> float:
    """The delay is the number of the series' dates between a forecast and its truth."""
    delay = max(own.n_dates - 1 - date_of_issue, 0.0)
    own.n_truths += 1
    common.n_truths += 1
    common.delays += delay
    return delay


@borrowing
def truths_a_date(calendar: Calendar) -> float:
    return max(calendar.n_truths, 1.0) / max(calendar.n_dates, 1.0)


@borrowing
def usual_delay(common: Calendar) -> float:
    return common.delays / max(common.n_truths, 1.0)
