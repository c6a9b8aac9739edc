"""One of a hub's forms, as a contest's rounds, answers and truths."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.config import Round, Task, as_text
from parimutuel.inputs.hub.folder import Contents, is_sole_target
from parimutuel.inputs.hub.forms import Form
from parimutuel.inputs.hub.long_answers import tidied
from parimutuel.inputs.hub.panels import MODEL, ROUND, gather, in_natural_order
from parimutuel.inputs.hub.submissions import Question
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.inputs.hub.truth import (
    AS_OF,
    DATE,
    DAY,
    ROW,
    VALUE,
    Matched,
    absent_series,
    assume_versions,
    match_truth,
    question_in,
    truth_about,
)
from parimutuel.inputs.hub.truth.target_dates import (
    as_dates,
    dates_ahead,
    find_time_unit,
    spanning_offset,
    target_dates,
)
from parimutuel.inputs.questions import positions_in
from parimutuel.targets.kinds.quantiles.levels import describe_completion, find_usual_levels
from parimutuel.targets.target import Target

BLANK = "NA"  # An id cannot be empty.
_MOST_TASKS = 2_000_000


class Version(NamedTuple):
    """A round's whole truth as it stood on one day, which is NaT if that is not known."""

    day: np.datetime64
    y: Floats


class LastAsked(NamedTuple):
    """The questions of the latest round that a contest already has."""

    round_id: str
    questions: pa.Table


class _Forecasts(NamedTuple):
    """All the answers to one question: a line for each forecast, and its numbers."""

    question: Question
    lines: pd.DataFrame
    values: Floats


def is_answered(contents: Contents, form: Form) -> bool:
    """Whether an expert gave a forecast in this form, in a round that asks for it."""
    unused = contents.unused(form.latest)
    return any(
        question in entry.submission.answers
        for entry in contents.entries
        if entry.model not in unused and entry.round in form.tasks
        for question in form.questions
    )


class Season:
    """`terms`, `id_columns` and `last_asked` are given if a contest has already fixed them."""

    def __init__(
        self,
        contents: Contents,
        form: Form,
        source: str,
        terms: HubTerms | None = None,
        id_columns: list[str] | None = None,
        last_asked: LastAsked | None = None,
    ) -> None:
        self._last_asked = last_asked
        self._contents = contents
        self._hub = contents.hub
        self._form = form
        self._question = form.latest
        self._entries = [entry for entry in contents.entries if entry.round in form.tasks]
        self._tasks = list(dict.fromkeys(task for tasks in form.tasks.values() for task in tasks))
        self._unit = self._question.time_unit or find_time_unit(contents.truth)
        self.remarks: list[str] = []

        answered = {question for entry in self._entries for question in entry.submission.answers}
        gathered = [self._gather(question) for question in form.questions if question in answered]
        self.terms = terms or self._propose_terms(source, gathered)
        self.id_columns = id_columns or self._propose_ids()

        parts = [self._in_terms(forecasts) for forecasts in gathered]
        lines = pd.concat([part.lines for part in parts] or [pd.DataFrame()], ignore_index=True)
        self._lines = lines.reindex(columns=[*self.id_columns, MODEL, ROUND]).fillna("")
        self._values = np.concatenate([part.values for part in parts] or [np.empty((0, 0))])
        self._rows_of_round = self._lines.groupby(ROUND).indices

    @property
    def target(self) -> Target:
        """For a new contest."""
        return self.terms.rules.target(self.terms.ids, is_ordered=self._question.is_ordered)

    def asked_in(self, round: Round) -> pa.Table:
        """All the questions that `tasks.json` allows, which may be none."""
        frames = [self._allowed_tasks(round, task) for task in self._form.tasks[round]]
        return self._as_questions(pd.concat(frames))

    def answered_in(self, round: Round) -> pa.Table:
        """The questions that an expert answered, which may be none."""
        lines = self._lines_of(round)
        unused = self._contents.unused(self._question)
        return self._as_questions(lines[~lines[MODEL].isin(unused)])

    def answers(self, round: Round, questions: pa.Table) -> Iterator[tuple[str, Integers, Floats]]:
        """Each model's name, its forecasts' positions in `questions` or -1, and their numbers."""
        lines = self._lines_of(round)
        if lines.empty:
            return
        rows = positions_in(questions, self._as_ids(lines))
        values = self._values[lines.index]
        for model, own in sorted(lines.groupby(MODEL).indices.items()):
            yield str(model), rows[own], values[own]

    def truths(self, rounds: dict[Round, pa.Table]) -> dict[Round, list[Version]]:
        """For each round's questions, the versions of their truth, oldest first."""
        if not rounds:
            return {}
        frames = [self._as_tasks(round, questions) for round, questions in rounds.items()]
        tasks = pd.concat(frames, ignore_index=True)
        latest, versions, remarks = self._match_truth(tasks)
        self.remarks += remarks
        if versions is None:
            # A date's truth must serve no round of its own.
            lag = max(0 * DAY, *(round.last_day - round.date for round in rounds))
            versions, caveats = assume_versions(tasks[DATE] + lag, latest)
            self.remarks += caveats
        if np.isnan(latest).all() and self._contents.truth.has_any:
            self.remarks.append("no row of target-data matches a question.")

        versions = versions.sort_values(ROW, kind="stable")
        found = {}
        start = 0
        for round, questions in rounds.items():
            end = start + len(questions)
            found[round] = list(_versions(versions, latest[start:end], start))
            start = end
        return found

    def observations(self) -> pd.DataFrame | None:
        """All the target's truths, asked for or not: from the time series, or else the oracle."""
        truth = truth_about(self._contents.truth, question_in(self.terms), self._is_sole, [])
        for frame in truth:
            if frame is not None and not absent_series(frame, self._lines, self._keys):
                return frame
        return None

    def _lines_of(self, round: Round) -> pd.DataFrame:
        return self._lines.iloc[self._rows_of_round.get(round.id, [])]

    def _match_truth(self, tasks: pd.DataFrame) -> Matched:
        return match_truth(
            self._contents.truth, question_in(self.terms), tasks, self._keys, self._is_sole
        )

    @property
    def _keys(self) -> list[str]:
        return [name for name in self.id_columns if name not in self._hub.date_columns]

    @property
    def _is_sole(self) -> bool:
        return is_sole_target(self._question, [self._question, *self._contents.questions])

    def _gather(self, question: Question) -> _Forecasts:
        lines, values, _, remarks = gather(self._hub, question, self._entries, self._unit)
        self.remarks += remarks
        return _Forecasts(question, lines, values)

    def _propose_terms(self, source: str, gathered: list[_Forecasts]) -> HubTerms:
        hub = self._hub
        question = self._question
        output = question.output
        ids = self._propose_parts(gathered)
        last_round = list(self._form.tasks)[-1]
        round_column = last_round.id_column
        blank = [
            name for name in hub.values if not any(task.allowed.get(name) for task in self._tasks)
        ]
        has_horizon = any(task.allowed.get(hub.horizon) for task in self._tasks)
        return HubTerms(
            output_type=question.output_type,
            ids=ids,
            spare_ids=[part for part in output.ids if part not in ids],
            optional_ids=[part for part in ids if part not in output.required_ids],
            value=output.values.as_config(),
            sampling=output.sampling.as_config() if output.sampling else {},
            round_column=round_column,
            date_column=hub.target_date if hub.target_date not in blank else None,
            horizon_column=hub.horizon if has_horizon else None,
            target_keys=dict(question.target_keys),
            blank_columns=[name for name in blank if hub.values[name] and name != round_column],
            about=self._tasks[-1].about(dict(question.target_keys)),
            admin=hub.admin,
            source=source,
            target=question.target,
            form=self._form.key,
        )

    def _propose_parts(self, gathered: list[_Forecasts]) -> list[str]:
        """Every category. Of levels, those that the hub requires, or else those that teams give."""
        output = self._question.output
        if not self._question.rules.has_optional_ids:
            return list(output.ids)
        if output.required_ids:
            return [level for level in output.ids if level in output.required_ids]
        if not gathered:
            return list(output.ids)
        is_usual = find_usual_levels(gathered[-1].values[:, None])
        return list(np.array(output.ids, object)[is_usual])

    def _propose_ids(self) -> list[str]:
        """The task columns that vary within a round. If none does, one that is fixed."""
        terms = self.terms
        names = dict.fromkeys(name for task in self._tasks for name in task.allowed)
        fixed = [name for name in (*terms.target_keys, terms.round_column) if name]
        varied = [name for name in names if name not in fixed and name not in terms.blank_columns]
        return varied or fixed[:1]

    def _in_terms(self, forecasts: _Forecasts) -> _Forecasts:
        """With the contest's levels or categories, in its order."""
        question, lines, values = forecasts
        by_id = pd.DataFrame(values, columns=list(question.output.ids[: values.shape[1]]))
        values = by_id.reindex(columns=self.terms.ids).to_numpy()
        n_given = (~np.isnan(values)).sum(axis=1)
        is_usable = n_given >= min(2, len(self.terms.ids))
        if not is_usable.all():
            self.remarks.append(
                f"left out {plural((~is_usable).sum(), 'forecast')} by "
                f"{listed(lines[MODEL][~is_usable].unique())}, with too few of the levels."
            )
        lines = lines[is_usable]
        values = values[is_usable]
        if question.rules.has_optional_ids:
            for model, rows in lines.groupby(MODEL).indices.items():
                self.remarks += describe_completion(values[rows, None], [model], "task")
        return _Forecasts(question, lines, tidied(values, self.terms))

    def _allowed_tasks(self, round: Round, task: Task) -> pd.DataFrame:
        """Where a horizon gives the date that is forecast, only that date is asked for."""
        fixed = self._fixed_cells(round)
        choices = {
            name: [fixed[name]] if name in fixed else list(map(as_text, task.allowed.get(name, [])))
            for name in self.id_columns
        }
        date_column = self.terms.date_column
        horizon_gives_date = choices.get(self._hub.horizon) and self._unit
        if not horizon_gives_date or date_column not in choices:
            return self._combinations(round, choices)

        allowed_dates = choices.pop(date_column)
        tasks = self._combinations(round, choices)
        offset = self._usual_offset
        if offset is None:
            offset = self._listed_offset(task, allowed_dates)
        dates = self._dates(round.date, tasks) + offset
        tasks[date_column] = np.datetime_as_string(dates, "D")
        return tasks[tasks[date_column].isin(allowed_dates)] if allowed_dates else tasks

    @cached_property
    def _usual_offset(self) -> np.timedelta64 | None:
        """How far the target dates have been from a whole horizon after the round's date.

        A hub's rounds may be on Wednesdays and its weeks end on Sundays, and no setting says how.
        """
        date_column = self.terms.date_column
        for origin, lines in self._precedents():
            by_horizon = self._dates(origin, lines.drop(columns=date_column))
            offsets = pd.Series(as_dates(lines[date_column]) - by_horizon).dropna()
            if len(offsets):
                return offsets.mode()[0].to_timedelta64()
        return None

    def _precedents(self) -> Iterator[tuple[np.datetime64, pd.DataFrame]]:
        """Rounds' dates and tasks: the teams' from the latest back, and then the contest's own."""
        for round in reversed(self._form.tasks):
            yield round.date, self._lines_of(round)
        if self._last_asked:
            round_id, questions = self._last_asked
            listed_round = self._hub.rounds.get(round_id)
            origin = listed_round.date if listed_round else as_dates(pd.Series([round_id]))[0]
            yield origin, questions.to_pandas()

    def _listed_offset(self, task: Task, allowed_dates: list[str]) -> np.timedelta64:
        """The offset by which the rounds and horizons span just the listed dates, or else none.

        The weekday alone would not do: a real hub's horizon 1 ends before its round's date.
        """
        horizons = pd.Series(list(map(as_text, task.allowed[self._hub.horizon])))
        reached = [
            dates_ahead(np.full(len(horizons), round.date, "M8[us]"), horizons, self._unit)
            for round, tasks in self._form.tasks.items()
            if task in tasks
        ]
        return spanning_offset(np.concatenate(reached), as_dates(pd.Series(allowed_dates)))

    def _combinations(self, round: Round, choices: dict[str, list[str]]) -> pd.DataFrame:
        columns = [cells or [""] for cells in choices.values()]
        if prod(map(len, columns)) > _MOST_TASKS:
            text = (
                f"the round {round.id} allows more than {_MOST_TASKS:,} tasks, which is the limit"
            )
            raise InputError(text, source=str(self._hub.folder), advice="leave out {schedule}")
        return pd.DataFrame(product(*columns), columns=list(choices))

    def _fixed_cells(self, round: Round) -> dict[str, str]:
        cells = dict(self.terms.target_keys)
        if round.id_column:
            cells[round.id_column] = round.id
        return cells

    def _dates(self, origin: np.datetime64, tasks: pd.DataFrame) -> NDArray[np.datetime64]:
        origins = np.full(len(tasks), origin, "M8[us]")
        return target_dates(self._hub, self._unit, tasks, origins)

    def _as_ids(self, lines: pd.DataFrame) -> pa.Table:
        cells = [pa.array(lines[name].replace("", BLANK), pa.string()) for name in self.id_columns]
        return pa.table(cells, names=self.id_columns)

    def _as_questions(self, lines: pd.DataFrame) -> pa.Table:
        found = lines[self.id_columns].drop_duplicates()
        return self._as_ids(found.sort_values(self.id_columns, key=in_natural_order))

    def _as_tasks(self, round: Round, questions: pa.Table) -> pd.DataFrame:
        tasks = questions.to_pandas().assign(**self._fixed_cells(round))
        for name in self.id_columns:
            tasks[name] = tasks[name].replace(BLANK, self._hub.spell(name, BLANK))
        return tasks.assign(**{DATE: self._dates(round.date, tasks)})


def _versions(versions: pd.DataFrame, latest: Floats, start: int) -> Iterator[Version]:
    """Those of one round, whose tasks have the rows from `start` on. `versions` is by row."""
    first, last = np.searchsorted(versions[ROW], [start, start + len(latest)])
    rows, days, values = (versions[name].to_numpy()[first:last] for name in (ROW, AS_OF, VALUE))
    y = np.full(len(latest), np.nan)
    for day in np.unique(days[~np.isnat(days)]):
        y = y.copy()
        y[rows[days == day] - start] = values[days == day]
        yield Version(np.datetime64(day, "D"), y)
    yield Version(np.datetime64("NaT", "D"), latest)
