"""Matching tables of truths with tasks: the truth of each task, as each version gave it."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed, plural
from parimutuel.inputs.hub.config import Output
from parimutuel.inputs.hub.submissions import Question
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.inputs.hub.truth.oracle_marks import (
    are_marks,
    are_numbers,
    as_observed,
    marked_truths,
)

# Columns added here, named so that no hub's can clash with them.
DATE = " date"
AS_OF = " as_of"
VALUE = " value"
ROW = " row"
_CONSTANT = " all"

DAY = np.timedelta64(1, "D")
_SHARES_TRUTH = re.compile("horizon|ahead|lead|scenario|date")
_ROUNDING = 1e-6  # Of a truth's size.


class Truth(NamedTuple):
    """Each is a frame of task columns, `VALUE`, and perhaps `DATE` and `AS_OF`; or None."""

    series: pd.DataFrame | None
    oracle: pd.DataFrame | None

    @property
    def has_any(self) -> bool:
        return self.series is not None or self.oracle is not None

    @property
    def newest(self) -> np.datetime64:
        """The latest date that has been observed, or NaT."""
        dates = [frame[DATE].max() for frame in self if frame is not None and DATE in frame]
        return pd.DatetimeIndex(dates).max().to_datetime64()


class Matched(NamedTuple):
    latest: Floats  # For each task, NaN if there is none.
    versions: pd.DataFrame | None  # Of `ROW`, `AS_OF` and `VALUE`, if the truth has versions.
    remarks: list[str]


def assume_versions(days: pd.Series, latest: Floats) -> tuple[pd.DataFrame, list[str]]:
    """With no as_of, each task's truth is out on the next day at the earliest. Also remarks."""
    versions = pd.DataFrame({ROW: range(len(latest)), AS_OF: days + DAY, VALUE: latest}).dropna()
    if versions.empty:
        return versions, []
    remark = (
        "the truth has no versions by as_of, so what is learned from may include "
        "revisions made later."
    )
    return versions, [remark]


def match_truth(
    truth: Truth, question: Question, tasks: pd.DataFrame, keys: list[str], is_sole_target: bool
) -> Matched:
    """`tasks` has the task columns and `DATE`. For a pmf the truth is its category's position."""
    remarks: list[str] = []
    series, oracle = truth_about(truth, question, is_sole_target, remarks)
    usable = [
        frame
        for frame in (oracle, series)
        if frame is not None and _fits(frame, tasks, keys, remarks)
    ]
    joined = [join_truths(frame, tasks, remarks) for frame in usable]
    found = [truths for truths in joined if len(truths)]
    if len(found) == 2 and question.rules.is_marked:
        found[0] = _as_observed(question, *found)
    # The best goes first. That is the oracle, which the hub scores on, unless the series has
    # versions.
    if len(found) == 2 and AS_OF in found[1]:
        found.reverse()

    latest = _latest_values(found, len(tasks), remarks)
    versions = found[0] if found and AS_OF in found[0] else None
    return Matched(latest, versions, remarks)


def _as_observed(question: Question, marked: pd.DataFrame, series: pd.DataFrame) -> pd.DataFrame:
    """Marks say only which thresholds a truth is between. The series may have the number."""
    target = question.rules.target(question.output.ids)
    latest = series.drop_duplicates(ROW, keep="last").set_index(ROW)[VALUE]
    numbers = latest.reindex(marked[ROW]).to_numpy()
    return marked.assign(**{VALUE: as_observed(target, marked[VALUE].to_numpy(), numbers)})


def _latest_values(best_first: list[pd.DataFrame], n_tasks: int, remarks: list[str]) -> Floats:
    """Each task's last version, from the best table that has one."""
    latest = np.full(n_tasks, np.nan)
    for truths in reversed(best_first):
        last = truths.drop_duplicates(ROW, keep="last")
        differs = np.abs(latest[last[ROW]] - last[VALUE]) > _ROUNDING * last[VALUE].abs()
        if differs.any():
            chosen = "the latest as_of" if AS_OF in truths else "oracle-output"
            remarks.append(
                f"time-series and oracle-output differ on {plural(differs.sum(), 'task')}; "
                f"scored on {chosen}."
            )
        latest[last[ROW]] = last[VALUE]
    return latest


def question_in(terms: HubTerms) -> Question:
    """With the contest's categories, which the hub may since have put in another order."""
    output = Output(tuple(terms.ids), frozenset(), False, terms.values)
    target_keys = tuple(terms.target_keys.items())
    return Question(
        terms.target, terms.output_type, output, target_keys, terms.about.get("time_unit")
    )


def truth_about(
    truth: Truth, question: Question, is_sole_target: bool, remarks: list[str]
) -> Truth:
    series = rows_about(truth.series, question, is_sole_target, remarks)
    oracle = rows_about(truth.oracle, question, is_sole_target, remarks)
    if oracle is not None and AS_OF in oracle and _is_only_stamped(oracle):
        oracle = oracle.drop(columns=AS_OF)
    return Truth(series, oracle)


def rows_about(
    frame: pd.DataFrame | None, question: Question, is_sole_target: bool, remarks: list[str]
) -> pd.DataFrame | None:
    """The truths of this question's target and output type, if there are any."""
    if frame is None or not (question.is_about_number or "output_type_id" in frame):
        return None
    for name, cell in question.target_keys:
        if name in frame:
            frame = frame[frame[name] == cell]
        elif not is_sole_target:
            remarks.append(f"a table of truths has no column {name!r}, so it was not used.")
            return None
    is_mark = are_marks(frame, question)
    if is_mark.any() or not question.is_about_number:
        frame = marked_truths(frame[is_mark], question, VALUE)
    else:
        frame = frame[are_numbers(frame)]
        if "output_type" in frame and (frame.output_type == question.output_type).any():
            frame = frame[frame.output_type == question.output_type]
    blank = [name for name in (DATE, AS_OF) if name in frame and frame[name].isna().all()]
    return frame.drop(columns=blank) if len(frame) else None


def _is_only_stamped(oracle: pd.DataFrame) -> bool:
    """Whether `as_of` says when the file was made, and not when each of its values came out."""
    task_columns = [name for name in oracle if name not in {AS_OF, VALUE}]
    has_versions = oracle.drop_duplicates([*task_columns, AS_OF]).duplicated(task_columns).any()
    n_dates = oracle[DATE].nunique() if DATE in oracle else 0
    has_few_stamps = oracle[AS_OF].nunique() < n_dates / 2
    return bool(has_few_stamps and not has_versions)


def may_share_truth(column: str) -> bool:
    """Whether tasks that differ in this column alone may have one truth."""
    return bool(_SHARES_TRUTH.search(column))


def absent_series(frame: pd.DataFrame, tasks: pd.DataFrame, keys: list[str]) -> list[str]:
    """The `keys` that tell these tasks' truths apart, and that the table lacks."""
    varied = [name for name in keys if tasks[name].nunique() > 1 and not may_share_truth(name)]
    return [name for name in varied if name not in frame]


def _fits(frame: pd.DataFrame, tasks: pd.DataFrame, keys: list[str], remarks: list[str]) -> bool:
    """Whether each task can have its own truth in this table. Scenarios share theirs."""
    if absent := absent_series(frame, tasks, keys):
        remarks.append(f"a table of truths has no column {listed(absent)}, so it was not used.")
        return False
    has_several_dates = DATE in frame and frame[DATE].nunique() > 1
    if has_several_dates and tasks[DATE].isna().all():
        remarks.append("the tasks name no date, so a table of dated truths was not used.")
        return False
    return True


def is_filled_in(frame: pd.DataFrame, name: str | None) -> bool:
    """Whether the frame has this column, and it is not NA throughout."""
    return name in frame and bool((frame[name] != "").any())


def join_truths(frame: pd.DataFrame, tasks: pd.DataFrame, remarks: list[str]) -> pd.DataFrame:
    """Each task's `ROW` beside its truths, oldest first."""
    shared = [
        name
        for name in tasks
        if name != DATE and is_filled_in(frame, name) and is_filled_in(tasks, name)
    ]
    if DATE in frame and tasks[DATE].notna().any():
        shared.append(DATE)
    version = [AS_OF] if AS_OF in frame else []

    # The constant gives a column to join on, even if none is shared.
    numbered = tasks[shared].assign(**{ROW: np.arange(len(tasks)), _CONSTANT: 0})
    truths = frame[[*shared, *version, VALUE]].drop_duplicates().assign(**{_CONSTANT: 0})
    clashes = truths.duplicated([*shared, *version, _CONSTANT], keep=False)
    if clashes.any():
        names = [name.strip() for name in [*shared, *version]]
        remarks.append(
            f"left out {plural(clashes.sum(), 'truth')} that differ for the same {listed(names)}."
        )
    joined = numbered.merge(truths[~clashes], on=[*shared, _CONSTANT])
    return joined[[ROW, *version, VALUE]].sort_values([ROW, *version], ignore_index=True)
