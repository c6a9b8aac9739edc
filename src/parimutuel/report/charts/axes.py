"""Axes of numbers, shares, dates and names.

Matplotlib chooses the ticks. It is imported only then, since most runs draw nothing.
"""

import math
from collections.abc import Callable, Sequence
from datetime import UTC
from functools import lru_cache

import numpy as np

from parimutuel.core.arrays import Floats, Moments
from parimutuel.core.figures import amount
from parimutuel.report.charts.chart import Axis, Tick

_MARGIN = 0.015  # Of an axis of dates or names, at each end.
_HEADROOM = 0.05
_MOST_NAMES = 4
_LONGEST_NAME = 11  # characters
_SUFFIXES = {1e12: "tn", 1e9: "bn", 1e6: "m"}
_LARGEST = 1e300  # The span of an axis must not overflow.
_LEAST_IN_FULL = 1e-6  # A smaller tick has an exponent.
_ROUNDING = 1e-9  # A tick within this share of the axis of zero is zero.
_SECONDS_A_DAY = 86400
_EPOCH = np.datetime64(0, "s")
# In days. Further out, a tick could fall outside the years 1 to 9999, which Python cannot hold.
_FIRST_TICKED, _LAST_TICKED = np.array(["1001-01-01", "8999-01-01"], "M8[D]").astype(int)
# For ticks a year, a month, a day, an hour, a minute and a second apart; and for the first of each.
_TICK_FORMATS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%M:%S"]
_FIRST_TICK_FORMATS = ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]


def number_axis(
    title: str, low: float, high: float, *, n_steps: int = 5, say: Callable[[float], str] = amount
) -> Axis:
    """Widened so that it starts and ends on round numbers."""
    from matplotlib.ticker import MaxNLocator

    low, high = np.clip([low, high], -_LARGEST, _LARGEST).tolist()
    if high <= low:
        high = low + max(1, abs(low) / 10)
    values = np.array(MaxNLocator(n_steps, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    values[np.abs(values) < _ROUNDING * (high - low)] = 0
    ticks = [Tick(float(value), _tick_text(value)) for value in values]
    return Axis(title, ticks[0].at, ticks[-1].at, ticks, say)


def _tick_text(value: float) -> str:
    for size, suffix in _SUFFIXES.items():
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.8g}{suffix}"
    if 0 < abs(value) < _LEAST_IN_FULL:
        return f"{value:.6g}"
    return np.format_float_positional(value, 12, trim="-") if abs(value) < 1 else f"{value:,.8g}"


def axis_for(title: str, values: Floats, *, n_steps: int = 5, prefers_zero: bool = True) -> Axis:
    """If it prefers to, it starts at zero, unless that would leave half of it empty."""
    values = values[np.isfinite(values)]
    if not values.size:
        return number_axis(title, 0, 1, n_steps=n_steps)
    low = values.min()
    high = values.max()
    if prefers_zero and 0 < low < high / 2:
        low = 0
    axis = number_axis(title, low, high, n_steps=n_steps)
    # It ends near the highest value, as long as two ticks are left.
    top = min(axis.high, max(high + _HEADROOM * (high - axis.low), axis.ticks[1].at))
    ticks = [tick for tick in axis.ticks if tick.at <= top]

    def say(value: float) -> str:
        """Values that are close together, and far from zero, need more digits."""
        return amount(value, like=min(abs(value), 10 * (top - axis.low)))

    return axis._replace(high=top, ticks=ticks, say=say)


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
    if moment.second:
        return f"{text}, {moment:%H:%M:%S}"
    return text if float(day).is_integer() else f"{text}, {moment:%H:%M}"


@lru_cache(maxsize=1000)  # Many charts have the same span, and the locator is slow.
def date_axis(first: float, last: float) -> Axis:
    """The two are as `in_days` gives them."""
    from matplotlib import dates

    margin = (last - first) * _MARGIN or 1
    low = first - margin
    high = last + margin
    if low < _FIRST_TICKED or high > _LAST_TICKED:
        return Axis("", low, high, [], say_date)
    # The user's own settings for Matplotlib must not shift the ticks or write them in TeX.
    locator = dates.AutoDateLocator(UTC, minticks=3, maxticks=9)
    ends = [(_EPOCH + round(day * _SECONDS_A_DAY)).item() for day in (low, high)]
    numbers = locator.tick_values(*ends)
    formatter = dates.ConciseDateFormatter(
        locator, UTC, _TICK_FORMATS, None, _FIRST_TICK_FORMATS, usetex=False
    )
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
