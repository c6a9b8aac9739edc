"""A contest in a hub's words, where a question is a task and an entrant is a model."""

from dataclasses import replace
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from parimutuel.core.arrays import any_answered
from parimutuel.inputs.hub.config import is_date, writing
from parimutuel.inputs.hub.config.writing import Cells, Json
from parimutuel.inputs.hub.season import BLANK
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.inputs.hub.truth import DATE, Truth
from parimutuel.inputs.hub.truth.target_dates import as_dates, find_time_unit
from parimutuel.server.contests.truth.dated_questions import DatedQuestions
from parimutuel.server.models import Round, read_arrays
from parimutuel.server.people.access import Scope
from parimutuel.server.transfer.exporting.export import Tables


class ContestInHub:
    """`round_ids` has each round's id in the hub, by its name here."""

    def __init__(self, scope: Scope, terms: HubTerms, round_ids: dict[str, str]) -> None:
        self.contest = scope.contest
        self.scope = scope
        self.tables = Tables(scope)
        self.terms = terms
        self.round_ids = round_ids

    def tasks(self, round: Round) -> pa.Table:
        """As text."""
        return self.terms.tasks(self.round_ids[round.name], round.read_questions())

    def published(self, round: Round, name: str, n_samples: int = 0) -> pa.Table | None:
        """The market, the mean or the median. Its samples are numbered after `n_samples`."""
        values = read_arrays(round.combined_id)[name]
        rows = np.flatnonzero(any_answered(values))
        if not rows.size:
            return None
        return self.terms.long(self.tasks(round), rows, values[rows], n_samples=n_samples)

    def in_zone(self, moment: datetime) -> datetime:
        return moment.astimezone(self.contest.zone)

    @cached_property
    def cells(self) -> dict[Round, Cells]:
        found = {}
        for round in self.tables.rounds:
            columns = self.tasks(round).to_pydict()
            found[round] = {
                name: [cell for cell in dict.fromkeys(cells) if cell is not None]
                for name, cells in columns.items()
            }
        return found

    def model_task(self, round: Round) -> Json:
        return writing.model_task(
            self._described, self.cells[round], whole_horizons=self._has_whole_horizons
        )

    @cached_property
    def _has_whole_horizons(self) -> bool:
        return writing.has_whole_horizons(self.cells.values())

    @cached_property
    def _described(self) -> HubTerms:
        title = self.contest.title
        about: Json = {"target_id": self.terms.target or title, "target_name": title}
        if self.contest.given_units:
            about["target_units"] = self.contest.given_units
        about["is_step_ahead"] = self.is_step_ahead
        if self.is_step_ahead:
            about["time_unit"] = self._time_unit() or "day"  # Any dates are whole days apart.
        return replace(self.terms, about=about | self.terms.about)

    def _time_unit(self) -> str | None:
        if not self.has_dates:
            return None
        dates = as_dates(self.dated.frame[self.dated.date_column])
        return find_time_unit(Truth(pd.DataFrame({DATE: dates}), None))

    @cached_property
    def dated(self) -> DatedQuestions:
        return DatedQuestions(self.contest, self.tables.rounds)

    @property
    def is_about_number(self) -> bool:
        return self.terms.rules.is_about_number(self.terms.ids)

    @cached_property
    def is_step_ahead(self) -> bool:
        """Only such a target may have a time series, which alone keeps the truth's versions.

        So for a contest of our own with no dates, each round counts as a step.
        """
        has_rounds_as_steps = self.is_about_number and not self.contest.terms_in_hub
        return bool(self.terms.about.get("is_step_ahead", self.has_dates or has_rounds_as_steps))

    @cached_property
    def has_dates(self) -> bool:
        """Whether it asks for the observations of a series, at dates that a hub can read."""
        column = self.dated.date_column
        if not column:
            return False
        dates = set(self.dated.frame[column].unique()) - {BLANK}
        return bool(dates) and all(map(is_date, dates))
