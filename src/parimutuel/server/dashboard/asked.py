"""The series and the date that each question of a contest's closed rounds asks about."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from parimutuel.core.arrays import Floats, Integers
from parimutuel.inputs.hub.season import BLANK
from parimutuel.inputs.rewritten_ids import are_dates, dates_in_iso
from parimutuel.report.charts.axes import in_days
from parimutuel.server.contests.truth.dated_questions import ROUND, DatedQuestions
from parimutuel.server.dashboard.prepared import Recipe
from parimutuel.server.models import Contest, Round
from parimutuel.server.scoring.stored_rounds import StoredRound


class Asked(NamedTuple):
    """The arrays have a row for each question, round after round."""

    rounds: list[str]
    starts: Integers  # Each round's first row, and then the number of rows.
    date_column: str | None  # None if the contest is not about time.
    date_spellings: list[str]
    days: Floats  # As an axis of dates takes them; NaN for a question with no date.
    series_columns: list[str]
    series_ids: list[list[str]]  # For each series, its cells in those columns.
    series: Integers

    def rows_of(self, round_name: str) -> slice:
        place = self.rounds.index(round_name)
        return slice(self.starts[place], self.starts[place + 1])

    def questions_of(self, round_name: str, series: int) -> Integers:
        """Their positions in the round, by date."""
        rows = self.rows_of(round_name)
        questions = np.flatnonzero((self.series[rows] == series) & ~np.isnan(self.days[rows]))
        return questions[np.argsort(self.days[rows][questions], kind="stable")]


_NOT_ABOUT_TIME = Asked([], np.zeros(1, int), None, [], np.empty(0), [], [], np.empty(0, int))


def read_asked(contest: Contest) -> Asked | None:
    """None unless the contest is about time, and a round has closed."""
    if contest.is_fixed:
        return None
    asked = recipe(contest).read()
    return asked if asked.date_column else None


def recipe(contest: Contest) -> Recipe[Asked]:
    closed = contest.rounds.exclude(published=None)
    # An observed series can settle how long a hub's horizon is.
    settings = contest.time_columns, contest.observations.exists()
    inputs = list(closed.values_list("name", "questions")), settings
    return Recipe(contest, "asked", inputs, Asked, partial(_make, contest))


def days_of(cells: pd.Series, alongside: Sequence[str] = ()) -> Floats:
    """Other spellings from the same column can settle whether the day or the month is first."""
    spellings = [cell for cell in cells.unique() if cell not in {"", BLANK}]
    in_iso = dates_in_iso([*spellings, *alongside]) if spellings else {}
    return in_days(pd.to_datetime(cells.map(in_iso), format="ISO8601").to_numpy("M8[s]"))


def _make(contest: Contest) -> Asked:
    rounds = list(contest.rounds.exclude(published=None))
    if not rounds or not _may_have_dates(rounds[-1]):
        return _NOT_ABOUT_TIME
    dated = DatedQuestions(contest, rounds)
    date = dated.date_column
    if not date or np.isnan(days := days_of(dated.frame[date])).all():
        return _NOT_ABOUT_TIME

    columns = _series_columns(dated, date)
    series = np.zeros(len(days), np.intp)
    ids: list[list[str]] = [[]]
    if columns:
        series, found = pd.MultiIndex.from_frame(dated.frame[columns]).factorize(sort=True)
        ids = list(map(list, found))
    return Asked(
        rounds=[round.name for round in rounds],
        starts=np.cumsum([0, *(round.n_questions for round in rounds)]),
        date_column=date,
        date_spellings=list(dated.frame[date][~np.isnan(days)].unique()),
        days=days,
        series_columns=columns,
        series_ids=ids,
        series=series,
    )


def _may_have_dates(round: Round) -> bool:
    """Spares reading every round of a contest that has none."""
    (first_ids,) = StoredRound(round).read_questions()[:1].to_pylist()
    has_date = any(are_dates([cell]) for cell in first_ids.values())
    return has_date or any(round.contest.time_columns)


def _series_columns(dated: DatedQuestions, date: str) -> list[str]:
    """Those that tell apart a round's questions for one date, or else that never change."""
    horizon = dated.contest.time_columns.horizon
    names = [name for name in dated.contest.id_columns if name not in {date, horizon}]
    varying = [name for name in names if dated.varies(name, [ROUND, date])]
    undated = [name for name in names if name not in dated.dated_columns]
    return varying or [name for name in undated if dated.frame[name].nunique() == 1]
