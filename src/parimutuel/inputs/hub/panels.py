"""From all the answers to one of a hub's questions, to rounds that can be combined."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parimutuel.combining.rounds import Rounds
from parimutuel.combining.vintages import Vintages
from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.inputs.forecast.experts import settle_experts
from parimutuel.inputs.forecast.long import MAX_FORECASTS
from parimutuel.inputs.forecast.timing import just_before
from parimutuel.inputs.hub.config import Hub
from parimutuel.inputs.hub.grids import padded
from parimutuel.inputs.hub.models import Entry
from parimutuel.inputs.hub.submissions import Question
from parimutuel.inputs.hub.truth import (
    AS_OF,
    DATE,
    DAY,
    ROW,
    VALUE,
    Truth,
    assume_versions,
    match_truth,
)
from parimutuel.inputs.hub.truth.already_out import find_already_out
from parimutuel.inputs.hub.truth.target_dates import target_dates
from parimutuel.tables.names import in_order
from parimutuel.targets.tasks import Tasks

# Columns added here, named so that no hub's can clash with them.
MODEL = " model"
ROUND = " round"
TIME = " time"
_LEAD = "days ahead"


class Asked(NamedTuple):
    question: Question
    rounds: Rounds
    tasks: pd.DataFrame  # A row for each of the rounds: its task columns, `ROUND` and `DATE`.
    ids: list[str]  # The `output_type_id` of each of a forecast's numbers.
    remarks: list[str]
    timing: str = ""
    already_out: Mask | None = None  # The tasks whose truth was out when their round closed.


def line_up(
    hub: Hub, question: Question, entries: list[Entry], benchmarks: list[str], time_unit: str | None
) -> Asked:
    """As yet with no truth. Only tasks that an expert answered become rounds."""
    lines, values, keys, remarks = gather(hub, question, entries, time_unit)
    tasks, task_of_line = _find_tasks(lines, keys, benchmarks)
    is_kept = task_of_line >= 0
    model_of_line, models = pd.factorize(lines[MODEL][is_kept], sort=True)
    shape = (len(tasks), len(models), values.shape[1])
    if np.prod(shape, dtype=float) > MAX_FORECASTS:
        text = f"{question.target!r} has more than {MAX_FORECASTS:,} forecasts, which is the limit"
        raise InputError(text, source=str(hub.folder), advice="leave models out with {ignore}")
    forecasts = np.full(shape, np.nan)
    forecasts[task_of_line[is_kept], model_of_line] = values[is_kept]

    ids = list(question.output.ids[: values.shape[1]])
    series_names, series = _find_series(tasks, keys)
    rounds = Rounds(
        target=question.rules.target(ids, is_ordered=question.is_ordered),
        forecasts=forecasts,
        y=np.full(len(tasks), np.nan),
        time=tasks[TIME].to_numpy(),
        series=series,
        known_at=None,
        experts=list(models),
        keys=series_names,
        key_names=keys,
        noun="task",
        tasks=_tasks_of(hub, question, tasks),
    )
    is_required = [part in question.output.required_ids for part in ids]
    rounds, expert_remarks = settle_experts(rounds, benchmarks, is_required)
    if rounds.target.levels:  # Rare levels may have been left out.
        ids = [name.removeprefix("q") for name in rounds.target.columns]
    return Asked(question, rounds, tasks, ids, remarks + expert_remarks)


def _tasks_of(hub: Hub, question: Question, tasks: pd.DataFrame) -> Tasks | None:
    sampling = question.output.sampling
    if sampling is None:
        return None
    columns = {name: tasks[name].tolist() for name in hub.values if name in tasks}
    return Tasks.of(columns, sampling.fixed_among(columns), tasks[ROUND].tolist())


def _find_tasks(
    lines: pd.DataFrame, keys: list[str], benchmarks: list[str]
) -> tuple[pd.DataFrame, Integers]:
    """The tasks that an expert answered, in order, and each line's position among them, or -1."""
    lines[ROW] = lines.groupby([ROUND, *keys], sort=False).ngroup()
    tasks = lines[~lines[MODEL].isin(benchmarks)].drop_duplicates(ROW)
    tasks = tasks.sort_values([TIME, ROUND, *keys], key=in_natural_order, ignore_index=True)
    task_of_line = pd.Index(tasks[ROW]).get_indexer(lines[ROW])
    return tasks.drop(columns=[MODEL, ROW]), task_of_line


def _find_series(tasks: pd.DataFrame, keys: list[str]) -> tuple[list[tuple[str, ...]], Integers]:
    """Each series' cells in the key columns, and each task's position among the series."""
    names: list[tuple[str, ...]] = [()] * len(tasks)  # With no keys there is one series.
    if keys:
        names = list(zip(*(tasks[key] for key in keys), strict=True))
    place = {name: k for k, name in enumerate(dict.fromkeys(names))}
    return list(place), np.array([place[name] for name in names], np.intp)


def gather(
    hub: Hub, question: Question, entries: list[Entry], time_unit: str | None
) -> tuple[pd.DataFrame, Floats, list[str], list[str]]:
    """A line for each sound forecast, its numbers, the columns that name series, and remarks."""
    lines, values = _stack(question, entries)
    lines[DATE] = target_dates(hub, question.time_unit or time_unit, lines, lines[TIME].to_numpy())
    keys = _find_keys(hub, lines)
    is_misdated = _find_misdated(hub, lines, keys)
    remarks = []
    if is_misdated.any():
        misdated = lines[is_misdated]
        remarks.append(
            f"left out {plural(len(misdated), 'forecast')} by {listed(misdated[MODEL].unique())}, "
            f"as in the round {misdated[ROUND].iloc[0]}, whose {hub.target_date} is not the usual "
            "one for its horizon."
        )
    return lines[~is_misdated], values[~is_misdated], keys, remarks


def _stack(question: Question, entries: list[Entry]) -> tuple[pd.DataFrame, Floats]:
    """All the files' forecasts for this question: a line for each, and its numbers."""
    entries = [entry for entry in entries if question in entry.submission.answers]
    values = [entry.submission.answers[question].values for entry in entries]
    counts = [len(own) for own in values]

    columns = {}
    for name in dict.fromkeys(name for entry in entries for name in entry.round.columns):
        columns[name] = np.concatenate([_task_cells(entry, question, name) for entry in entries])
    columns[MODEL] = np.repeat([entry.model for entry in entries], counts)
    columns[ROUND] = np.repeat([entry.round.id for entry in entries], counts)
    columns[TIME] = np.repeat([entry.round.date for entry in entries], counts).astype("M8[us]")
    width = max(own.shape[1] for own in values)
    return pd.DataFrame(columns), np.concatenate([padded(own, width) for own in values])


def _task_cells(entry: Entry, question: Question, name: str) -> NDArray[np.object_ | np.str_]:
    """One file's cells in a task column, which are empty if its round has no such column."""
    tasks = entry.submission.answers[question].tasks
    columns = entry.round.columns
    return tasks[:, columns.index(name)] if name in columns else np.full(len(tasks), "")


def _find_keys(hub: Hub, lines: pd.DataFrame) -> list[str]:
    """The columns that tell series apart. With dates forecast and no horizon, one is added."""
    used = [name for name in hub.values if name in lines and (lines[name] != "").any()]
    seldom_keys = {*hub.date_columns, *hub.target_columns, *hub.origin_columns}
    keys = [name for name in used if name not in seldom_keys]
    # Samples may run over several targets.
    keys += [name for name in hub.target_columns if name in used and lines[name].nunique() > 1]
    if hub.target_date in used and "horizon" not in keys:
        days_ahead = (lines[DATE] - lines[TIME]).dt.days
        lines[_LEAD] = days_ahead.astype("Int64").astype(str).fillna("")
        keys.append(_LEAD)
    if lines.duplicated([MODEL, ROUND, DATE, *keys]).any():  # Other dates must tell those apart.
        other_dates = seldom_keys - {hub.target_date, *hub.target_columns}
        keys += [name for name in used if name in other_dates]
    return keys


def _find_misdated(hub: Hub, lines: pd.DataFrame, keys: list[str]) -> Mask:
    """In each round a horizon means the date that most forecasts give, or in a tie the usual."""
    if "horizon" not in keys:
        return np.zeros(len(lines), bool)
    same_date = [ROUND, "horizon", *(name for name in keys if name in hub.date_columns)]
    lead = (lines[DATE] - lines[TIME]).rename(_LEAD)

    def count_same_lead(columns: list[str]) -> pd.Series:
        return lines.groupby([*columns, lead], dropna=False)[TIME].transform("size")

    votes_in_round = count_same_lead(same_date)
    votes_in_season = count_same_lead(["horizon"])
    group = lines.groupby(same_date).ngroup().to_numpy()
    ranked = np.lexsort((lead, -votes_in_season, -votes_in_round, group))
    _, first_of_group = np.unique(group[ranked], return_index=True)
    winners = ranked[first_of_group]
    agreed_lead = lead.to_numpy()[winners][group]
    return (agreed_lead != lead.to_numpy()) & ~np.isnat(agreed_lead)


def in_natural_order(column: pd.Series) -> pd.Series:
    """A key for sorting a frame: numbers by value, then words."""
    if column.name == TIME:
        return column
    return column.map({name: rank for rank, name in enumerate(in_order(column.unique()))})


def add_truth(hub: Hub, asked: Asked, truth: Truth, is_sole_target: bool) -> Asked:
    """Score on the latest truth, and learn from what had come out when each round closed."""
    rounds = asked.rounds
    tasks = asked.tasks
    y, versions, remarks = match_truth(
        truth, asked.question, tasks, rounds.key_names, is_sole_target
    )
    times, first_tasks, time_of_task = np.unique(
        rounds.time, return_index=True, return_inverse=True
    )
    round_ids = tasks[ROUND].iloc[first_tasks]
    last_days = np.array([hub.rounds[name].last_day for name in round_ids], "M8[us]")
    already_out = _find_already_out(hub, tasks, versions, last_days[time_of_task])
    timing = "as it stood when each round closed, and scored as it stands now"
    if versions is None:
        timing = "by rounds that close after its date"
        last_days = np.minimum(last_days, times)
        versions, caveats = assume_versions(tasks[DATE], y)
        remarks += caveats

    first_use = _first_use(versions, last_days, time_of_task)
    vintages = _as_vintages(versions, first_use, times)
    if truth.has_any:
        remarks += _describe_unmatched(asked, y)
    is_ever_used = (first_use < len(times)).any()
    if not np.isnan(y).all() and not is_ever_used:
        remarks.append("no truth is known to have come out before a round, so none was learned.")
    rounds = replace(rounds, y=y, known_at=_first_known(vintages, len(y)), vintages=vintages)
    return asked._replace(
        rounds=rounds, remarks=asked.remarks + remarks, timing=timing, already_out=already_out
    )


def _find_already_out(
    hub: Hub, tasks: pd.DataFrame, versions: pd.DataFrame | None, last_days: NDArray[np.datetime64]
) -> Mask:
    first_versions = pd.Series(pd.NaT, tasks.index, "M8[us]")
    if versions is not None:
        first_versions = versions.groupby(ROW)[AS_OF].min().reindex(tasks.index)
    horizons = tasks.get(hub.horizon, pd.Series("", tasks.index))
    return find_already_out(horizons, tasks[DATE], first_versions, pd.Series(last_days + DAY))


def _first_use(
    versions: pd.DataFrame, last_days: NDArray[np.datetime64], time_of_task: Integers
) -> Integers:
    """For each version of a truth, the position of the first time that may learn from it."""
    # What one round learns, all later ones know. So it must be out before any of them closes.
    deadlines = np.minimum.accumulate(last_days[::-1])[::-1]
    first_in_time = np.searchsorted(deadlines, versions[AS_OF].to_numpy("M8[us]"))
    after_own_round = time_of_task[versions[ROW].to_numpy()] + 1
    return np.maximum(first_in_time, after_own_round)


def _as_vintages(
    versions: pd.DataFrame, first_use: Integers, times: NDArray[np.datetime64]
) -> Vintages:
    """Of a task's versions that come out between the same two rounds, only the last counts."""
    task = versions[ROW].to_numpy()
    is_last = (np.diff(task, append=-1) != 0) | (np.diff(first_use, append=-1) != 0)
    # A version that no round can use is known only at the last round's own time.
    known_at = np.append(just_before(times), times[-1])[first_use]
    return Vintages(task[is_last], known_at[is_last], versions[VALUE].to_numpy()[is_last])


def _first_known(vintages: Vintages, n_tasks: int) -> NDArray[np.datetime64]:
    known_at = np.full(n_tasks, np.datetime64("NaT", "us"))
    tasks, first = np.unique(vintages.rounds, return_index=True)
    known_at[tasks] = vintages.known_at[first]
    return known_at


def _describe_unmatched(asked: Asked, y: Floats) -> list[str]:
    """A remark on the series that have no truth at all, though it is due."""
    series = asked.rounds.series
    dates = asked.tasks[DATE]
    is_known = ~np.isnan(y)
    # Other tasks of the same date have their truth, or no task has.
    is_due = (dates <= dates[is_known].max()).to_numpy() | (not is_known.any())
    series_has_truth = np.bincount(series, is_known) > 0
    unmatched = np.flatnonzero(is_due & ~series_has_truth[series])
    if not unmatched.size:
        return []

    task = asked.tasks.iloc[unmatched[0]]
    example = [task[name] for name in asked.rounds.key_names if name not in {"horizon", _LEAD}]
    if pd.notna(task[DATE]):
        example.append(str(task[DATE].date()))
    n_series = len(set(series[unmatched]))
    return [f"no row of target-data matches {n_series:,} series, as for {listed(example)}."]
