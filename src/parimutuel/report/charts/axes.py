"""Axes of numbers, shares, dates and names."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from matplotlib import dates
from matplotlib.ticker import MaxNLocator

from parimutuel.core.arrays import Floats, Moments
from parimutuel.core.figures import amount
from parimutuel.report.charts.chart import Axis, Tick

_MARGIN = 0.015  # Of an axis of dates or names, at each end.
_HEADROOM = 0.05
_MOST_NAMES = 4
_LONGEST_NAME = 11  # characters
_SUFFIXES = {1e12: "tn", 1e9: "bn", 1e6: "m"}
_LARGEST = 1e300  # The span of an axis must not overflow.
_SECONDS_A_DAY = 86400
_EPOCH = np.datetime64(0, "s")
# For ticks a year, a month, a day, an hour, a minute and a second apart; and for the first of each.
_TICK_FORMATS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%M:%S"]
_FIRST_TICK_FORMATS = ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]


def number_axis(
    title: str, low: float, high: float, *, n_steps: int = 5, say: Callable[[float], str] = amount
) -> Axis:
    """Widened so that it starts and ends on round numbers."""
    low, high = np.clip([low, high], -_LARGEST, _LARGEST).tolist()
    if high <= low:
        high = low + max(1, abs(low) / 10)
    values = MaxNLocator(n_steps, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    ticks = [Tick(float(value), _tick_text(value)) for value in values]
    return Axis(title, ticks[0].at, ticks[-1].at, ticks, say)


def _tick_text(value: float) -> str:
    for size, suffix in _SUFFIXES.items():
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.8g}{suffix}"
    return np.format_float_positional(value, 12, trim="-") if abs(value) < 1 else f"{value:,.8g}"


def axis_for(title: str, values: Floats, *, n_steps: int = 5) -> Axis:
    """It starts at zero, unless that would leave half of it empty."""
    values = values[np.isfinite(values)]
    if not values.size:
        return number_axis(title, 0, 1, n_steps=n_steps)
    low = values.min()
    high = values.max()
    axis = number_axis(title, 0 if 0 < low < high / 2 else low, high, n_steps=n_steps)
    # It ends near the highest value, as long as two ticks are left.
    top = min(axis.high, max(high + _HEADROOM * (high - axis.low), axis.ticks[1].at))
    return axis._replace(high=top, ticks=[tick for tick in axis.ticks if tick.at <= top])


def share_axis(title: str, low: float = 0, high: float = 1) -> Axis:
    axis = number_axis(title, low, high, say="{:z.1%}".format)
    return axis._replace(
        ticks=[Tick(at, f"{100 * at:z,.6g}%".replace("-", "−")) for at, _ in axis.ticks]
    )


def in_days(moments: Moments) -> Floats:
    """The coordinates of an axis of dates."""
    return (moments - _EPOCH) / np.timedelta64(1, "D")


def as_moments(days: Floats) -> Moments:
    return _EPOCH + np.round(np.multiply(days, _SECONDS_A_DAY)).astype("m8[s]")


def say_date(day: float) -> str:
    moment = (_EPOCH + round(day * _SECONDS_A_DAY)).item()
    text = f"{moment.day} {moment:%b %Y}"
    return text if float(day).is_integer() else f"{text}, {moment:%H:%M}"


@lru_cache(maxsize=1000)  # Many charts have the same span, and the locator is slow.
def date_axis(first: float, last: float) -> Axis:
    """The two are as `in_days` gives them."""
    margin = (last - first) * _MARGIN or 1
    low = first - margin
    high = last + margin
    locator = dates.AutoDateLocator(minticks=3, maxticks=9)
    ends = [(_EPOCH + round(day * _SECONDS_A_DAY)).item() for day in (low, high)]
    numbers = locator.tick_values(*ends)
    formatter = dates.ConciseDateFormatter(locator, None, _TICK_FORMATS, None, _FIRST_TICK_FORMATS)
    texts = formatter.format_ticks(numbers)
    days = numbers - dates.date2num(_EPOCH)
    ticks = [Tick(day, text) for day, text in zip(days, texts, strict=True) if low <= day <= high]
    return Axis("", low, high, ticks, say_date)


def name_axis(title: str, names: Sequence[str]) -> Axis:
    """Each name is at its position."""
    step = math.ceil(len(names) / _MOST_NAMES)
    ticks = [Tick(at, _shortened(names[at])) for at in range(0, len(names), step)]
    margin = max(0.3, len(names) * _MARGIN)
    return Axis(title, -margin, len(names) - 1 + margin, ticks, lambda at: names[int(at)])


def _shortened(name: str) -> str:
    """The end is kept, since that is where rounds' names differ."""
    if len(name) <= _LONGEST_NAME:
        return name
    return f"…{name[1 - _LONGEST_NAME :]}"
