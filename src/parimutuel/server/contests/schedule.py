"""A season: rounds that repeat, each a fixed number of days after the one before."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import pyarrow as pa

from parimutuel.server import limits
from parimutuel.server.contests.written_dates import WrittenDates, settle_order
from parimutuel.server.refusal import Refusal

_FINAL_NUMBER = re.compile(r"\d+$")
_FINAL_YEAR = re.compile(r"[\W_]20\d\d$")
_DAYS_A_YEAR = 364  # In whole weeks.


class Plan(NamedTuple):
    """A round that is not stored yet."""

    name: str
    opens: datetime
    closes: datetime
    questions: pa.Table
    season: UUID | None = None
    season_day: int = 0


class Pattern:
    """One round's questions and name, from which those of later rounds follow."""

    def __init__(self, questions: pa.Table, date_order: str | None, name: str = "") -> None:
        self._name = name
        self._dates_in_name = WrittenDates([name])
        # Encoded, so that each different cell is moved once.
        self._columns = {
            column: questions[column].combine_chunks().dictionary_encode()
            for column in questions.column_names
        }
        self._dates = {
            column: WrittenDates(cells.dictionary.to_pylist())
            for column, cells in self._columns.items()
        }
        self._order = settle_order([self._dates_in_name, *self._dates.values()], date_order)

    def questions_after(self, n_days: int) -> pa.Table:
        columns = {}
        for column, cells in self._columns.items():
            moved = self._dates[column].moved(n_days, self._order)
            if len(set(moved)) < len(moved):
                text = f"The column {column!r} has one date in two spellings. Write them alike."
                raise Refusal(422, text, "file")
            columns[column] = pa.array(moved).take(cells.indices)
        return pa.table(columns)

    def name_after(self, n_steps: int, every_days: int) -> str:
        """A date or a week in the name moves on; or else a number at its end counts up."""
        name = self._name
        if self._dates_in_name.moved(every_days, self._order) != [name]:
            return self._dates_in_name.moved(n_steps * every_days, self._order)[0]
        year = _FINAL_YEAR.search(name) if every_days < _DAYS_A_YEAR else None
        end = year.start() if year else len(name)  # In week-1-2027, it is the week that counts up.
        if number := _FINAL_NUMBER.search(name[:end]):
            digits = number[0]
            counted = str(int(digits) + n_steps).zfill(len(digits))
            return name[: number.start()] + counted + name[end:]
        return f"{name}-{n_steps + 1}"


class Repeats(NamedTuple):
    """With no `opens`, the first round opens at once, and each other as the one before closes."""

    opens: datetime | None = None
    n_rounds: int = 1
    every_days: int = 7
    date_order: str | None = None  # For dates such as 09/01/2027.

    def season(self, first: Plan, zone: ZoneInfo) -> list[Plan]:
        """All the rounds. They keep the first's time of day when the clocks change."""
        most = min(limits.REPEATS, limits.ROWS // len(first.questions))
        if not 1 <= self.n_rounds <= most:
            raise Refusal(422, f"Give a number of rounds from 1 to {most:,}.", "repeat")
        if not 1 <= self.every_days <= limits.DAYS_APART:
            raise Refusal(422, f"Give from 1 to {limits.DAYS_APART} days.", "every_days")
        if self.n_rounds == 1:
            return [first]
        first = first._replace(season=uuid4())
        return [first, *self._after(first, zone)]

    def _after(self, first: Plan, zone: ZoneInfo) -> Iterator[Plan]:
        pattern = Pattern(first.questions, self.date_order, first.name)
        previous_close = first.closes
        for n_steps in range(1, self.n_rounds):
            n_days = n_steps * self.every_days
            opens = days_after(self.opens, n_days, zone) if self.opens else previous_close
            closes = days_after(first.closes, n_days, zone)
            if opens >= closes:  # The clocks jumped in between.
                opens = closes - (first.closes - first.opens)
            name = pattern.name_after(n_steps, self.every_days)
            yield Plan(name, opens, closes, pattern.questions_after(n_days), first.season, n_days)
            previous_close = closes


def days_after(moment: datetime, n_days: int, zone: ZoneInfo) -> datetime:
    """At the same time of day in the zone."""
    if not n_days:  # Adding nothing would still lose which of two like hours was meant.
        return moment
    return (moment.astimezone(zone) + timedelta(days=n_days)).astimezone(UTC)
