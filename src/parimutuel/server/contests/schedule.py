"""Rounds that repeat, each a fixed number of days after the one before."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import pyarrow as pa

from parimutuel.inputs.hub.config import ISO_DATE
from parimutuel.server import limits
from parimutuel.server.refusal import Refusal

_ISO_WEEK = re.compile(r"\d{4}-W\d\d")


class Plan(NamedTuple):
    """A round that is not stored yet."""

    name: str
    opens: datetime
    closes: datetime
    questions: Any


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
        closed = first.closes
        for n in range(1, self.n_rounds):
            step = timedelta(days=n * self.every_days)
            opens = self.opens.astimezone(zone) + step if self.opens else closed
            closed = (first.closes.astimezone(zone) + step).astimezone(UTC)
            if opens.astimezone(UTC) >= closed:  # The clocks jumped in between.
                opens = closed - (first.closes - first.opens)
            columns = [_moved_column(it, step) for it in first.questions.columns]
            questions = pa.table(columns, names=first.questions.column_names)
            yield Plan(_later_name(first.name, n, self.every_days), opens, closed, questions)


def _later_name(name: str, n: int, every_days: int) -> str:
    step = timedelta(days=n * every_days)
    if (moved := _moved(name, step)) != name:
        return moved
    if (week := _ISO_WEEK.search(name)) and not every_days % 7:
        with suppress(ValueError, OverflowError):  # A code that only looks like a week.
            year, number, _ = (date.fromisoformat(week[0]) + step).isocalendar()
            return name.replace(week[0], f"{year}-W{number:02}")
    if count := re.search(r"\d+$", name):
        return name[: count.start()] + str(int(count[0]) + n).zfill(len(count[0]))
    return f"{name}-{n + 1}"


def _moved_column(column: Any, step: timedelta) -> Any:
    cells = column.combine_chunks().dictionary_encode()
    return pa.array([_moved(it, step) for it in cells.dictionary.to_pylist()]).take(cells.indices)


def _moved(text: str, step: timedelta) -> str:
    def later(found: re.Match[str]) -> str:
        try:
            return (datetime.fromisoformat(found[0]) + step).date().isoformat()
        except (ValueError, OverflowError):  # A code that only looks like a date.
            return found[0]

    return ISO_DATE.sub(later, text)
