"""One of a hub's forms, as a contest's rounds, answers and truths."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.inputs.forecast.levels import describe_completion, find_usual_levels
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
    assume_versions,
    find_time_unit,
    match_truth,
    target_dates,
)

BLANK = "NA"  # An id cannot be empty.
_MOST_TASKS = 2_000_000


class Version(NamedTuple):
    """A round's whole truth as it stood on one day, which is NaT if that is not known."""

    day: np.datetime64
    y: Floats


def is_answered(contents: Contents, form: Form) -> bool:
    """Whether an expert gave a forecast in this form, in a round that asks for it."""
    entries = (it for it in contents.entries if it.model not in contents.benchmarks)
    given = (it.submission.answers for it in entries if it.round in form.tasks)
    return any(any(map(answers.get, form.questions)) for answers in given)


class Season:
    """`terms` and `id_columns` are given if a contest has already fixed them."""

    def __init__(
        self,
        contents: Contents,
        form: Form,
        source: str,
        terms: HubTerms | None = None,
        id_columns: list[str] | None = None,
    ) -> None:
        self._contents, self._hub, self._question = contents, contents.hub, form.latest
        self._form, self._entries = form, [it for it in contents.entries if it.round in form.tasks]
        self._tasks = list(dict.fromkeys(it for tasks in form.tasks.values() for it in tasks))
        self._unit = self._question.time_unit or find_time_unit(contents.truth)
        self.remarks: list[str] = []
        given = {it for entry in self._entries for it in entry.submission.answers}
        found = [it for it in form.questions if it in given]
        gathered = [(it, *self._gather(it)) for it in found]
        self.terms = terms or self._propose_terms(source, gathered)
        self.id_columns = id_columns or self._propose_ids()
        parts = [self._in_terms(*it) for it in gathered]
        lines = pd.concat([it for it, _ in parts] or [pd.DataFrame()], ignore_index=True)
        self._lines = lines.reindex(columns=[*self.id_columns, MODEL, ROUND]).fillna("")
        self._values = np.concatenate([it for _, it in parts] or [np.empty((0, 0))])
        self._rows_of = self._lines.groupby(ROUND).indices

    def asked_in(self, round: Round) -> Any:
        """All the questions that `tasks.json` allows, which may be none."""
        frames = [self._product(round, it) for it in self._form.tasks[round]]
        return self._as_questions(pd.concat(frames))

    def answered_in(self, round: Round) -> Any:
        """The questions that an expert answered, which may be none."""
        lines = self._lines.iloc[self._rows_of.get(round.id, [])]
        return self._as_questions(lines[~lines[MODEL].isin(self._contents.benchmarks)])

    def answers(self, round: Round) -> Iterator[tuple[str, Any, Floats]]:
        """Each model's name, the ids of its forecasts, and their numbers."""
        for model, lines in self._lines.iloc[self._rows_of.get(round.id, [])].groupby(MODEL):
            yield str(model), self._as_ids(lines), self._values[lines.index]

    def truths(self, rounds: dict[Round, Any]) -> dict[Round, list[Version]]:
        """For each round's questions, the versions of their truth, oldest first."""
        if not rounds:
            return {}
        tasks = pd.concat([self._as_tasks(*it) for it in rounds.items()], ignore_index=True)
        keys = [it for it in self.id_columns if it not in self._hub.date_columns]
        is_sole = is_sole_target(self._question, [self._question, *self._contents.questions])
        # The contest's categories, which the hub may since have put in another order.
        output = self._question.output._replace(ids=tuple(self.terms.ids))
        asked = self._question._replace(output=output)
        latest, versions, remarks = match_truth(self._contents.truth, asked, tasks, keys, is_sole)
        self.remarks += remarks
        if versions is None:
            # A date's truth must serve no round of its own.
            lag = max(0 * DAY, *(it.last_day - it.date for it in rounds))
            versions, caveats = assume_versions(tasks[DATE] + lag, latest)
            self.remarks += caveats
        if np.isnan(latest).all() and any(it is not None for it in self._contents.truth):
            self.remarks.append("no row of target-data matches a question.")
        ends = np.cumsum([0, *map(len, rounds.values())])
        return {
            round: list(_versions(versions, latest[start:end], start))
            for round, start, end in zip(rounds, ends, ends[1:], strict=False)
        }

    def _gather(self, question: Question) -> tuple[Any, Floats]:
        lines, values, _, remarks = gather(self._hub, question, self._entries, self._unit)
        self.remarks += remarks
        return lines, values

    def _propose_terms(self, source: str, gathered: list[tuple[Question, Any, Floats]]) -> HubTerms:
        hub, question, tasks = self._hub, self._question, self._tasks
        ids = every = list(question.output.ids)
        required = question.output.required_ids
        if question.output_type == "quantile" and required:
            ids = [it for it in every if it in required]
        elif question.output_type == "quantile" and gathered:
            ids = list(np.array(every, object)[find_usual_levels(gathered[-1][2][:, None])])
        round_column = next(reversed(self._form.tasks)).id_column
        blank = [it for it in hub.values if not any(task.allowed.get(it) for task in tasks)]
        return HubTerms(
            output_type=question.output_type,
            ids=ids,
            spare_ids=[it for it in every if it not in ids],
            optional_ids=[it for it in ids if it not in required],
            value=question.output.values.as_config(),
            round_column=round_column,
            date_column=hub.target_date if hub.target_date not in blank else None,
            target_keys=dict(question.target_keys),
            blank_columns=[it for it in blank if hub.values[it] and it != round_column],
            about=tasks[-1].about(dict(question.target_keys)),
            admin=hub.admin,
            source=source,
            target=question.target,
            form=self._form.key,
        )

    def _propose_ids(self) -> list[str]:
        terms = self.terms
        named = dict.fromkeys(name for task in self._tasks for name in task.allowed)
        fixed = [*terms.target_keys, terms.round_column]
        varied = [it for it in named if it not in [*fixed, *terms.blank_columns]]
        return varied or [it for it in fixed if it][:1]

    def _in_terms(self, question: Question, lines: Any, values: Floats) -> tuple[Any, Floats]:
        """With the contest's levels or categories, in its order."""
        given = pd.DataFrame(values, columns=list(question.output.ids))
        chosen = given.reindex(columns=self.terms.ids).to_numpy()
        n_given = (~np.isnan(chosen)).sum(axis=1)
        is_usable = n_given >= min(2, len(self.terms.ids))
        if not is_usable.all():
            self.remarks.append(
                f"left out {plural((~is_usable).sum(), 'forecast')} by "
                f"{listed(lines[MODEL][~is_usable].unique())}, with too few of the levels."
            )
        lines, chosen = lines[is_usable], chosen[is_usable]
        if question.output_type == "quantile":
            for model, rows in lines.groupby(MODEL).indices.items():
                self.remarks += describe_completion(chosen[rows, None], [model])
        return lines, tidied(chosen, self.terms)

    def _product(self, round: Round, task: Task) -> Any:
        """Where a horizon gives the date that is forecast, only that date is asked for."""
        fixed = self._fixed_cells(round)
        cells = {
            name: [fixed[name]] if name in fixed else list(map(as_text, task.allowed.get(name, [])))
            for name in self.id_columns
        }
        dated = (self.terms.date_column or "") if cells.get("horizon") and self._unit else ""
        dates, cells = cells.pop(dated, None), {name: it or [""] for name, it in cells.items()}
        if prod(map(len, cells.values())) > _MOST_TASKS:
            text = (
                f"the round {round.id} allows more than {_MOST_TASKS:,} tasks, which is the limit"
            )
            raise InputError(text, source=str(self._hub.folder), advice="leave out {schedule}")
        frame = pd.DataFrame(product(*cells.values()), columns=list(cells))
        if dates is None:
            return frame
        frame[dated] = np.datetime_as_string(self._dates(round, frame), "D")
        return frame[frame[dated].isin(dates)] if dates else frame

    def _fixed_cells(self, round: Round) -> dict[str, str]:
        return self.terms.target_keys | ({round.id_column: round.id} if round.id_column else {})

    def _dates(self, round: Round, tasks: Any) -> Any:
        origins = np.full(len(tasks), round.date, "M8[us]")
        return target_dates(self._hub, self._unit, tasks, origins)

    def _as_ids(self, lines: Any) -> Any:
        cells = [pa.array(lines[it].replace("", BLANK), pa.string()) for it in self.id_columns]
        return pa.table(cells, names=self.id_columns)

    def _as_questions(self, lines: Any) -> Any:
        found = lines[self.id_columns].drop_duplicates()
        return self._as_ids(found.sort_values(self.id_columns, key=in_natural_order))

    def _as_tasks(self, round: Round, questions: Any) -> Any:
        tasks = questions.to_pandas().assign(**self._fixed_cells(round))
        for name in self.id_columns:
            tasks[name] = tasks[name].replace(BLANK, self._hub.spell(name, BLANK))
        return tasks.assign(**{DATE: self._dates(round, tasks)})


def _versions(versions: Any, latest: Floats, start: int) -> Iterator[Version]:
    y, own = np.full(len(latest), np.nan), versions[ROW].between(start, start + len(latest) - 1)
    for day, rows in versions[own].groupby(AS_OF):
        y = y.copy()
        y[rows[ROW] - start] = rows[VALUE]
        yield Version(np.datetime64(day, "D"), y)
    yield Version(np.datetime64("NaT", "D"), latest)
