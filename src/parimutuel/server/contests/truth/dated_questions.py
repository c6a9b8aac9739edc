"""The questions of a contest's rounds in one table, and the observation that each asks for."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from parimutuel.core.arrays import Floats, Integers
from parimutuel.inputs.hub.config import ISO_DATE, ORIGINS, last_day_before
from parimutuel.inputs.hub.season import BLANK
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.inputs.hub.truth import DATE, ROW, VALUE, Truth, join_truths
from parimutuel.inputs.hub.truth.target_dates import as_dates, dates_ahead, find_time_unit
from parimutuel.inputs.rewritten_ids import are_dates, dates_in_iso, restored_ids
from parimutuel.server.contests.truth import observations
from parimutuel.server.models import Contest, Round

ROUND = " round"  # Each question's round, by its position.


class DatedQuestions:
    """Their `frame` has the id columns as text, and `ROUND`.

    A hub's also has its column for the round, and `DATE` if only a horizon gives the date.
    """

    def __init__(self, contest: Contest, rounds: Sequence[Round]) -> None:
        self.contest = contest
        self.rounds = list(rounds)
        parts = [round.read_questions() for round in self.rounds]
        nothing = pd.DataFrame(columns=contest.id_columns, dtype=str)
        self.frame = pa.concat_tables(parts).to_pandas() if parts else nothing
        self.frame[ROUND] = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        if terms := contest.imported_terms:
            self._add_hub_columns(terms)

    @classmethod
    def of_all_rounds(cls, contest: Contest) -> "DatedQuestions":
        return cls(contest, contest.rounds.all())

    def current(self) -> "DatedQuestions":
        """With any round that has been made or changed since these were read."""
        stored = list(self.contest.rounds.values_list("pk", "questions"))
        is_current = stored == [(round.pk, round.questions_id) for round in self.rounds]
        return self if is_current else self.of_all_rounds(self.contest)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.frame if name != ROUND]

    @cached_property
    def dated_columns(self) -> list[str]:
        if not self.rounds:
            return [name for name in self.columns if "date" in name.lower()]
        return [name for name in self.columns if are_dates(self._spellings(name))]

    @cached_property
    def date_column(self) -> str | None:
        """Of the date that is forecast: as the organiser said, or as the ids leave no doubt."""
        date, horizon = self.contest.time_columns
        if date:
            return date
        if self.contest.terms_in_hub:
            return DATE if DATE in self.frame else None
        candidates = [name for name in self.dated_columns if name not in ORIGINS]
        # The date on which a forecast is made is one for its whole round, and for every horizon.
        if len(candidates) > 1 or (horizon and self.varies(horizon, [ROUND])):
            candidates = [name for name in candidates if self.varies(name, [ROUND])]
        return candidates[0] if len(candidates) == 1 else None

    def varies(self, name: str, among: list[str]) -> bool:
        """Whether questions that agree in some columns differ in another."""
        return bool(self.frame.drop_duplicates([*among, name]).duplicated(among).any())

    def by_round(self) -> Iterator[tuple[Round, slice]]:
        start = 0
        for round in self.rounds:
            yield round, slice(start, start + round.n_questions)
            start += round.n_questions

    def spelled_alike(self, name: str, cells: pd.Series) -> tuple[pd.Series, pd.Series]:
        """Some cells for a column, and the questions' own. Dates are put in ISO 8601."""
        asked = self.frame[name]
        given = [cell for cell in cells.unique() if cell != BLANK]
        if name in self.dated_columns:
            respelled = dates_in_iso([*given, *self._spellings(name)])
            return _respelled(cells, respelled), _respelled(asked, respelled)
        tables = [pa.table({name: pa.array(own, pa.string())}) for own in (given, asked.unique())]
        restored = restored_ids(*tables)[0][name].to_pylist()
        return _respelled(cells, dict(zip(given, restored, strict=True))), asked

    def locate(self, rows: pd.DataFrame) -> Integers:
        """For each question, the position of the last of these observations that it asks for.

        That is -1 if there is none. No two rows may have the same ids.
        """
        found = np.full(len(self.frame), -1)
        ids = rows[observations.ids_of(self.contest, rows)].reset_index(drop=True)
        if ids.empty:
            return found
        # Files differ in the columns that they give, and each is matched by its own.
        for _, part in ids.groupby([ids[name] != "" for name in ids]):
            names = [name for name in part if part[name].iloc[0]]
            if not set(names) <= set(self.columns):
                continue
            truths = pd.DataFrame({VALUE: part.index}, part.index)
            tasks = pd.DataFrame(index=self.frame.index)
            for name in names:
                truths[name], tasks[name] = self.spelled_alike(name, part[name])
            joined = join_truths(truths.drop_duplicates(names, keep="last"), tasks, [])
            np.maximum.at(found, joined[ROW].to_numpy(int), joined[VALUE].to_numpy(int))
        return found

    def truths_in(self, rows: pd.DataFrame, positions: Integers) -> Floats:
        """Those of the observations at these positions, and NaN for -1."""
        target = self.contest.target
        values = rows[target.truth_columns].reset_index(drop=True).reindex(positions)
        return values.to_numpy(float, copy=True).reshape(len(positions), *target.truth_shape)

    def _spellings(self, name: str) -> list[str]:
        return [cell for cell in self.frame[name].unique() if cell != BLANK]

    def _add_hub_columns(self, terms: HubTerms) -> None:
        frame = self.frame
        if terms.round_column and terms.round_column not in frame:
            frame[terms.round_column] = self._for_each_question([own.name for own in self.rounds])
        date, horizon = self.contest.time_columns
        if date or not horizon:
            return
        origins = self._for_each_question(list(map(self._date_of, self.rounds)))
        for name in set(ORIGINS) & set(frame):
            origins = frame[name].where(frame[name] != BLANK, origins)
        unit = terms.about.get("time_unit") or self._observed_time_unit()
        dates = pd.Series(dates_ahead(as_dates(origins), frame[horizon], unit))
        if dates.notna().any():
            frame[DATE] = dates.dt.strftime("%Y-%m-%d").fillna(BLANK)

    def _for_each_question(self, of_rounds: list[str]) -> pd.Series:
        return self.frame[ROUND].map(dict(enumerate(of_rounds))).astype(str)

    def _date_of(self, round: Round) -> str:
        """As a hub dates a round: by its id, or else by its last day."""
        if ISO_DATE.fullmatch(round.name):
            return round.name
        return str(last_day_before(round.closes.astimezone(self.contest.zone)))

    def _observed_time_unit(self) -> str | None:
        series = observations.read_series(self.contest)
        if DATE not in series:
            return None
        return find_time_unit(Truth(pd.DataFrame({DATE: as_dates(series[DATE])}), None))


def _respelled(cells: pd.Series, spellings: dict[str, str]) -> pd.Series:
    return cells.map(spellings).fillna(cells).astype(str)
