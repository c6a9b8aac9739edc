"""Rounds that repeat, each a fixed number of days after the one before."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pyarrow as pa

from parimutuel.inputs.hub.config import ISO_DATE
from parimutuel.server import limits
from parimutuel.server.refusal import Refusal

_ISO_WEEK = re.compile(r"\d{4}-W\d\d")
_FINAL_NUMBER = re.compile(r"\d+$")


class Plan(NamedTuple):
    """A round that is not stored yet."""

    name: str
    opens: datetime
    closes: datetime
    questions: pa.Table


class Repeats(NamedTuple):
    """With no `opens`, the first round opens at once, and each other as the one before closes."""

    opens: datetime | None = None
    n_rounds: int = 1
    every_days: int = 7

    def check(self, n_questions: int) -> None:
        most = min(limits.REPEATS, limits.ROWS // n_questions)
        if not 1 <= self.n_rounds <= most:
            raise Refusal(422, f"Give a number of rounds from 1 to {most:,}.", "repeat")
        if not 1 <= self.every_days <= limits.DAYS_APART:
            raise Refusal(422, f"Give from 1 to {limits.DAYS_APART} days.", "every_days")

    def after(self, first: Plan, zone: ZoneInfo) -> Iterator[Plan]:
        """The later rounds. They keep the first's time of day when the clocks change."""
        previous_close = first.closes
        for n_steps in range(1, self.n_rounds):
            step = timedelta(days=n_steps * self.every_days)
            opens = self.opens.astimezone(zone) + step if self.opens else previous_close
            closes = (first.closes.astimezone(zone) + step).astimezone(UTC)
            if opens.astimezone(UTC) >= closes:  # The clocks jumped in between.
                opens = closes - (first.closes - first.opens)
            columns = [_moved_column(column, step) for column in first.questions.columns]
            questions = pa.table(columns, names=first.questions.column_names)
            yield Plan(_later_name(first.name, n_steps, self.every_days), opens, closes, questions)
            previous_close = closes


def _later_name(name: str, n_steps: int, every_days: int) -> str:
    """A date in the name moves on; or else a week, or else a number at its end."""
    step = timedelta(days=n_steps * every_days)
    moved = _moved(name, step)
    if moved != name:
        return moved
    week = _ISO_WEEK.search(name)
    if week and every_days % 7 == 0:
        with suppress(ValueError, OverflowError):  # A code that only looks like a week.
            later = (date.fromisoformat(week[0]) + step).isocalendar()
            return name.replace(week[0], f"{later.year}-W{later.week:02}")
    if number := _FINAL_NUMBER.search(name):
        digits = number[0]
        return name[: number.start()] + str(int(digits) + n_steps).zfill(len(digits))
    return f"{name}-{n_steps + 1}"


def _moved_column(column: pa.ChunkedArray, step: timedelta) -> pa.Array:
    encoded = column.combine_chunks().dictionary_encode()  # So each distinct cell is moved once.
    moved = [_moved(cell, step) for cell in encoded.dictionary.to_pylist()]
    return pa.array(moved).take(encoded.indices)


def _moved(text: str, step: timedelta) -> str:
    """With every date in it moved on."""

    def later(found: re.Match[str]) -> str:
        try:
            return (datetime.fromisoformat(found[0]) + step).date().isoformat()
        except (ValueError, OverflowError):  # A code that only looks like a date.
            return found[0]

    return ISO_DATE.sub(later, text)
