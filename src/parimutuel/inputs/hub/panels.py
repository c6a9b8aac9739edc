"""From all the answers to one of a hub's questions, to rounds that can be combined."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.evaluation.backtest import Rounds
from parimutuel.evaluation.vintages import Vintages
from parimutuel.inputs.forecast.experts import settle_experts
from parimutuel.inputs.forecast.rounds import MAX_FORECASTS
from parimutuel.inputs.forecast.timing import just_before
from parimutuel.inputs.hub.config import Hub
from parimutuel.inputs.hub.models import Entry
from parimutuel.inputs.hub.submissions import Question
from parimutuel.inputs.hub.truth import (
    AS_OF,
    DATE,
    ROW,
    VALUE,
    Truth,
    assume_versions,
    match_truth,
    target_dates,
)
from parimutuel.inputs.names import name_key

MODEL, ROUND, TIME = " model", " round", " time"
_LEAD = "days ahead"
_LOSSES = {"quantile": "pinball", "pmf": "log", "median": "absolute", "mean": "square"}


class Asked(NamedTuple):
    question: Question
    rounds: Rounds
    tasks: Any  # A frame with a row for each of the rounds: its task columns, `ROUND` and `DATE`.
    ids: list[str]  # The `output_type_id` of each of a forecast's numbers.
    remarks: list[str]
    timing: str = ""


def line_up(
    hub: Hub, question: Question, entries: list[Entry], benchmarks: list[str], time_unit: str | None
) -> Asked:
    """As yet with no truth. Only tasks that an expert answered become rounds."""
    lines, values, keys, remarks = gather(hub, question, entries, time_unit)
    lines[ROW] = lines.groupby([ROUND, *keys], sort=False).ngroup()
    tasks = lines[~lines[MODEL].isin(benchmarks)].drop_duplicates(ROW)
    tasks = tasks.sort_values([TIME, ROUND, *keys], key=in_natural_order, ignore_index=True)
    row = pd.Index(tasks.pop(ROW)).get_indexer(lines[ROW])
    is_kept = row >= 0
    whose, models = pd.factorize(lines[MODEL][is_kept], sort=True)
    shape = len(tasks), len(models), values.shape[1]
    if np.prod(shape, dtype=float) > MAX_FORECASTS:
        text = f"{question.target!r} has more than {MAX_FORECASTS:,} forecasts, which is the limit"
        raise InputError(text, source=str(hub.folder), advice="leave models out with {ignore}")
    forecasts = np.full(shape, np.nan)
    forecasts[row[is_kept], whose] = values[is_kept]

    names = list(zip(*(tasks[key] for key in keys), strict=True)) or [()] * len(tasks)
    series = {name: s for s, name in enumerate(dict.fromkeys(names))}
    ids, is_quantile = list(question.output.ids), question.output_type == "quantile"
    rounds = Rounds(
        forecasts=forecasts,
        y=np.full(len(tasks), np.nan),
        time=tasks[TIME].to_numpy(),
        series=np.array([series[name] for name in names], np.intp),
        known_at=None,
        experts=list(models),
        keys=list(series),
        columns=[f"q{it}" if is_quantile else it or "forecast" for it in ids],
        loss=_LOSSES[question.output_type],
        quantiles=list(map(float, ids)) if is_quantile else None,
        key_names=keys,
    )
    wanted = [it in question.output.required_ids for it in ids]
    rounds, texts = settle_experts(rounds, benchmarks, wanted)
    ids = [name.removeprefix("q") for name in rounds.columns] if is_quantile else ids
    return Asked(question, rounds, tasks.drop(columns=MODEL), ids, remarks + texts)


def gather(
    hub: Hub, question: Question, entries: list[Entry], time_unit: str | None
) -> tuple[Any, Floats, list[str], list[str]]:
    """A line for each sound forecast, its numbers, the columns that name series, and remarks."""
    lines, values = _stack(question, entries)
    lines[DATE] = target_dates(hub, question.time_unit or time_unit, lines, lines[TIME].to_numpy())
    keys, remarks = _find_keys(hub, lines), []
    if (is_odd := _find_misdated(hub, lines, keys)).any():
        models, (name, *_) = lines[MODEL][is_odd].unique(), lines[ROUND][is_odd]
        remarks.append(
            f"left out {plural(is_odd.sum(), 'forecast')} by {listed(models)}, as in the round "
            f"{name}, whose {hub.target_date} is not the usual one for its horizon."
        )
    return lines[~is_odd], values[~is_odd], keys, remarks


def _stack(question: Question, entries: list[Entry]) -> tuple[Any, Floats]:
    given = [(it, it.submission.answers.get(question)) for it in entries]
    found = [(entry, answers) for entry, answers in given if answers]
    counts = [len(answers.values) for _, answers in found]
    columns = {}
    for name in dict.fromkeys(name for entry, _ in found for name in entry.round.columns):
        columns[name] = np.concatenate(
            [
                tasks[:, it.round.columns.index(name)] if name in it.round.columns else [""] * n
                for (it, (tasks, _)), n in zip(found, counts, strict=True)
            ]
        )
    columns[MODEL] = np.repeat([it.model for it, _ in found], counts)
    columns[ROUND] = np.repeat([it.round.id for it, _ in found], counts)
    columns[TIME] = np.repeat([it.round.date for it, _ in found], counts).astype("M8[us]")
    return pd.DataFrame(columns), np.concatenate([answers.values for _, answers in found])


def _find_keys(hub: Hub, lines: Any) -> list[str]:
    """The columns that tell series apart. With dates forecast and no horizon, one is added."""
    used = [name for name in hub.values if name in lines and (lines[name] != "").any()]
    others = {*hub.date_columns, *hub.target_columns, *hub.origin_columns}
    keys = [name for name in used if name not in others]
    if hub.target_date in used and "horizon" not in keys:
        lines[_LEAD] = (lines[DATE] - lines[TIME]).dt.days.astype("Int64").astype(str).fillna("")
        keys.append(_LEAD)
    if lines.duplicated([MODEL, ROUND, DATE, *keys]).any():
        keys += [name for name in used if name in others - {hub.target_date, *hub.target_columns}]
    return keys


def _find_misdated(hub: Hub, lines: Any, keys: list[str]) -> Mask:
    """In each round a horizon means the date that most forecasts give, or in a tie the usual."""
    if "horizon" not in keys:
        return np.zeros(len(lines), bool)
    same = [ROUND, "horizon", *(name for name in keys if name in hub.date_columns)]
    lead = (lines[DATE] - lines[TIME]).rename(_LEAD)
    votes, usual = (
        lines.groupby([*by, lead], dropna=False)[TIME].transform("size")
        for by in (same, ["horizon"])
    )
    group = lines.groupby(same).ngroup().to_numpy()
    order = np.lexsort((lead, -usual, -votes, group))
    agreed = lead.to_numpy()[order[np.unique(group[order], return_index=True)[1]]][group]
    return (agreed != lead.to_numpy()) & ~np.isnat(agreed)


def in_natural_order(column: Any) -> Any:
    """Numbers by value, then words."""
    if column.name == TIME:
        return column
    order = sorted(column.unique(), key=lambda it: (isinstance(key := name_key(it), str), key, it))
    return column.map({name: n for n, name in enumerate(order)})


def add_truth(hub: Hub, asked: Asked, truth: Truth, is_sole_target: bool) -> Asked:
    """Score on the latest truth, and learn from what had come out when each round closed."""
    rounds, tasks = asked.rounds, asked.tasks
    y, versions, remarks = match_truth(
        truth, asked.question, tasks, rounds.key_names, is_sole_target
    )
    times, first, own = np.unique(rounds.time, return_index=True, return_inverse=True)
    last_days = np.array([hub.rounds[it].last_day for it in tasks[ROUND].iloc[first]], "M8[us]")
    timing = "as it stood when each round closed, and scored as it stands now"
    if versions is None:
        last_days, timing = np.minimum(last_days, times), "by rounds that close after its date"
        versions, caveats = assume_versions(tasks[DATE], y)
        remarks += caveats
    last_days = np.minimum.accumulate(last_days[::-1])[::-1]
    row = versions[ROW].to_numpy()
    user = np.maximum(np.searchsorted(last_days, versions[AS_OF].to_numpy("M8[us]")), own[row] + 1)
    is_last = (np.diff(row, append=-1) != 0) | (np.diff(user, append=-1) != 0)
    known_at = np.append(just_before(times), times[-1])[user]
    vintages = Vintages(row[is_last], known_at[is_last], versions[VALUE].to_numpy()[is_last])
    first_known = np.full(len(y), np.datetime64("NaT", "us"))
    known, first = np.unique(vintages.rounds, return_index=True)
    first_known[known] = vintages.known_at[first]

    # Other tasks of the same date have their truth, or no task has.
    is_due = (tasks[DATE] <= tasks[DATE][~np.isnan(y)].max()).to_numpy() | np.isnan(y).all()
    has_truth = np.bincount(rounds.series, ~np.isnan(y)) > 0
    unmatched = np.flatnonzero(is_due & ~has_truth[rounds.series])
    if unmatched.size and any(it is not None for it in truth):
        cells = tasks.iloc[unmatched[0]]
        example = [cells[name] for name in rounds.key_names if name not in {"horizon", _LEAD}]
        example += [str(cells[DATE].date())] if pd.notna(cells[DATE]) else []
        n_series = len(set(rounds.series[unmatched]))
        remarks.append(
            f"no row of target-data matches {n_series:,} series, as for {listed(example)}."
        )
    if not np.isnan(y).all() and not (user < len(times)).any():
        remarks.append("no truth is known to have come out before a round, so none was learned.")
    rounds = replace(rounds, y=y, known_at=first_known, vintages=vintages)
    return asked._replace(rounds=rounds, remarks=asked.remarks + remarks, timing=timing)
