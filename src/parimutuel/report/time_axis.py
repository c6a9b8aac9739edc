"""An axis for a table's times, which may be dates or numbers."""

import numpy as np

from parimutuel.core.arrays import Floats, Moments
from parimutuel.report.charts.axes import date_axis, in_days, name_axis, number_axis, say_date
from parimutuel.report.charts.chart import Axis, Tick

# A calendar's ticks are whole seconds, and with its margins it must stay in the years 1 to 9999.
_CALENDAR = in_days(np.array(["0200", "9800"], "M8[s]"))
_LEAST_SPAN = 5 / 86400  # days
_MARGIN = 0.015


def time_axis(times: Moments) -> tuple[Floats, Axis]:
    """Where each of these rising times is, and the axis.

    Times that a scale would not tell apart, such as several on one day, are evenly spaced.
    """
    if not times.size:
        return np.zeros(0), Axis("", 0, 1, [], str)
    if times.dtype.kind == "M":
        return _date_axis(times)
    if times.dtype.kind not in "iuf":
        return _in_order([str(time) for time in times])
    numbers = times.astype(float)
    if _has_repeats(numbers):
        return _in_order([_say_number(number) for number in numbers])
    return numbers, _axis_of_numbers(numbers)


def _date_axis(times: Moments) -> tuple[Floats, Axis]:
    days = in_days(times)
    span = days[-1] - days[0]
    if days[0] < _CALENDAR[0] or days[-1] > _CALENDAR[1] or 0 < span < _LEAST_SPAN:
        return _in_order(np.datetime_as_string(times, "auto").tolist())
    if _has_repeats(days):
        return _in_order([say_date(day) for day in days])
    return days, date_axis(days[0], days[-1])


def _has_repeats(rising: Floats) -> bool:
    return bool((np.diff(rising) == 0).any())


def _in_order(names: list[str]) -> tuple[Floats, Axis]:
    return np.arange(len(names), dtype=float), name_axis("In order, evenly spaced", names)


def _axis_of_numbers(numbers: Floats) -> Axis:
    margin = (numbers[-1] - numbers[0]) * _MARGIN or 1
    low = numbers[0] - margin
    high = numbers[-1] + margin
    places = [tick.at for tick in number_axis("", low, high).ticks if low <= tick.at <= high]
    if (numbers % 1 == 0).all():
        places = [place for place in places if place.is_integer()]
    return Axis("", low, high, [Tick(place, _say_number(place)) for place in places], _say_number)


def _say_number(number: float) -> str:
    """With no commas or rounding, since it may be a year or a time stamp."""
    return f"{number:z.15g}"
