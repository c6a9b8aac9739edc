"""A hub's `target-data`: the truth of each task, as each version gave it."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from parimutuel.core.checks import listed, plural
from parimutuel.inputs.hub.config import Hub
from parimutuel.inputs.hub.submissions import Question, encode, find_id, read_hub_table
from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table

# Columns added here, named so that no hub's can clash with them.
DATE, AS_OF, VALUE, ROW = " date", " as_of", " value", " row"
DAY = np.timedelta64(1, "D")
_DATES = ("target_end_date", "target_date", "date", "time_idx", "truth_date", "time")
_SHARING = re.compile("horizon|ahead|lead|scenario|date")  # Tasks that differ in these alone.


class Truth(NamedTuple):
    """Each is a frame of task columns, `VALUE`, and perhaps `DATE` and `AS_OF`; or None."""

    series: Any
    oracle: Any


class Matched(NamedTuple):
    latest: Any  # For each task, NaN if there is none.
    versions: Any  # A frame of `ROW`, `AS_OF` and `VALUE`; None if the truth has no versions.
    remarks: list[str]


def read_truth(hub: Hub, options: ReadOptions) -> Truth:
    kinds = {"time-series": "observation", "oracle-output": "oracle_value"}
    return Truth(*(_read_data_set(hub, name, value, options) for name, value in kinds.items()))


def _read_data_set(hub: Hub, name: str, value: str, options: ReadOptions) -> Any:
    """One file, or a folder of them in which `as_of=2025-01-11/` stands for a column."""
    folder = hub.folder / "target-data"
    paths = sorted(folder.glob(f"{name}.*"))[-1:] or sorted((folder / name).rglob("[!._]*"))
    frames = [
        _read_file(hub, path, value, options)
        for path in paths
        if path.is_file() and path.suffix.lower() in SUFFIXES and not _is_bare_header(path)
    ]
    return pd.concat(frames, ignore_index=True).dropna(subset=VALUE) if frames else None


def _is_bare_header(path: Path) -> bool:
    """As a hub's truth is before its season starts."""
    is_small = path.suffix == ".csv" and path.stat().st_size < 1000
    return is_small and len(path.read_bytes().strip().splitlines()) <= 1


def _read_file(hub: Hub, path: Path, value: str, options: ReadOptions) -> Any:
    table = read_hub_table(Source(str(path), path), [value], options)
    value = "value" if value not in table.names and "value" in table.names else value
    frame = pd.DataFrame({VALUE: table.numbers(value)})
    levels = [unquote(it).partition("=") for it in path.relative_to(hub.folder).parts[:-1]]
    fixed = {name: cell for name, is_key, cell in levels if is_key and name not in table.names}
    names = [*table.names, *fixed]
    date = _find_date(hub, table, names)
    for name in names:
        if name in {date, "as_of"}:
            days = _days(table, name, fixed.get(name))
            frame[DATE if name == date else AS_OF] = np.resize(days, len(frame)).astype("M8[us]")
        elif name in fixed:
            frame[name] = hub.spell(name, fixed[name])
        elif name in {*hub.values, "output_type", "output_type_id"}:
            texts, codes = encode(table, name, partial(hub.spell, name))
            frame[name] = pd.Categorical.from_codes(codes, texts)
    return frame


def _find_date(hub: Hub, table: Table, names: list[str]) -> str | None:
    """The column of the date that was observed."""
    if named := [it for it in (hub.truth_date, hub.target_date, *_DATES) if it in names]:
        return named[0]
    # Beside a horizon, or a date forecast, a round's date means the round.
    has_rounds = "horizon" in names or hub.target_date is not None
    others = {"as_of", "output_type_id", *(hub.origin_columns if has_rounds else ())}
    dated = [
        name
        for name in table.names
        if name not in others and re.match(r"\d{4}-\d\d-\d\d", table.cells(name, 1)[0].as_py())
    ]
    return dated[0] if len(dated) == 1 else None


def _days(table: Table, name: str, fixed: str | None) -> Any:
    """A column's dates, or the one that a folder's name gives it."""
    with suppress(ValueError):
        if fixed is not None:
            return np.datetime64(fixed, "D")
    if fixed is None and (times := table.times(name).values).dtype.kind == "M":
        return times.astype("M8[D]")
    if fixed is None and np.isnan(times).all():
        return np.datetime64("NaT", "D")
    raise table.fault(f"{name!r} must hold dates such as 2024-01-31", column=name)


def assume_versions(days: Any, latest: Any) -> tuple[Any, list[str]]:
    """With no as_of, each task's truth is out on the next day at the earliest. Also remarks."""
    versions = pd.DataFrame({ROW: range(len(latest)), AS_OF: days + DAY, VALUE: latest}).dropna()
    text = (
        "the truth has no versions by as_of, so what is learned from may include "
        "revisions made later."
    )
    return versions, [text] * bool(len(versions))


def find_time_unit(truth: Truth) -> str | None:
    """The step between the truth's dates, for a target that does not state its own."""
    dates = [it[DATE].dropna() for it in truth if it is not None and DATE in it]
    steps: Any = np.diff(np.unique(dates[0])) // DAY if dates else []
    units = {1: "day", 7: "week"} | dict.fromkeys(range(28, 32), "month")
    return units.get(min(steps, default=0))


def target_dates(hub: Hub, unit: str | None, tasks: Any, origins: Any) -> Any:
    """The date that each task is about: as given, or its horizon after its origin; else NaT."""
    if hub.target_date in tasks and (tasks[hub.target_date] != "").any():
        dates = pd.to_datetime(tasks[hub.target_date], format="%Y-%m-%d", errors="coerce")
        return dates.to_numpy("M8[us]")
    if "horizon" not in tasks or (tasks.horizon == "").all():
        return np.full(len(tasks), np.datetime64("NaT", "us"))
    if hub.horizon_origin in tasks:
        own = pd.to_datetime(tasks[hub.horizon_origin], format="%Y-%m-%d", errors="coerce")
        origins = np.where(own.isna(), origins, own.to_numpy("M8[us]"))
    steps = pd.to_numeric(tasks.horizon, errors="coerce").to_numpy(float)
    if unit == "month":
        pairs = zip(pd.to_datetime(origins), steps, strict=True)
        return np.array([_months_on(origin, n) for origin, n in pairs], "M8[us]")
    days = steps * {"day": 1, "week": 7}.get(unit or "", np.nan)
    return (origins + pd.to_timedelta(days, "D").to_numpy()).astype("M8[us]")


def _months_on(origin: Any, n: float) -> Any:
    if np.isnan(n):
        return np.datetime64("NaT", "us")
    step = pd.offsets.MonthEnd(int(n)) if origin.is_month_end else pd.DateOffset(months=int(n))
    return (origin + step).to_datetime64()


def match_truth(
    truth: Truth, question: Question, tasks: Any, keys: list[str], is_sole_target: bool
) -> Matched:
    """`tasks` has the task columns and `DATE`. For a pmf the truth is its category's position."""
    remarks: list[str] = []
    series, oracle = (_rows_about(it, question, is_sole_target, remarks) for it in truth)
    if oracle is not None and AS_OF in oracle and _is_only_stamped(oracle):
        oracle = oracle.drop(columns=AS_OF)
    usable = [it for it in (oracle, series) if it is not None and _fits(it, tasks, keys, remarks)]
    found = [_join(it, tasks, remarks) for it in usable]
    found = sorted((it for it in found if len(it)), key=lambda it: AS_OF in it)[::-1]
    if len(found) == 2 and AS_OF not in found[0]:
        found.reverse()  # With no versions to go by, the oracle is what the hub scores on.
    latest = np.full(len(tasks), np.nan)
    for rows in found[::-1]:
        last = rows.drop_duplicates(ROW, keep="last")
        if n_differ := (np.abs(latest[last[ROW]] - last[VALUE]) > 1e-6 * last[VALUE].abs()).sum():
            chosen = "the latest as_of" if AS_OF in rows else "oracle-output"
            remarks.append(
                f"time-series and oracle-output differ on {plural(n_differ, 'task')}; "
                f"scored on {chosen}."
            )
        latest[last[ROW]] = last[VALUE]
    return Matched(latest, found[0] if found and AS_OF in found[0] else None, remarks)


def _rows_about(frame: Any, question: Question, is_sole_target: bool, remarks: list[str]) -> Any:
    is_pmf = question.output_type == "pmf"
    if frame is None or (is_pmf and "output_type_id" not in frame):
        return None
    for name, cell in question.target_keys:
        if name in frame:
            frame = frame[frame[name] == cell]
        elif not is_sole_target:
            remarks.append(f"a table of truths has no column {name!r}, so it was not used.")
            return None
    if "output_type" in frame:
        kinds = frame.output_type
        frame = frame[kinds == "pmf" if is_pmf else ~kinds.isin(["pmf", "cdf"])]
    if is_pmf:
        frame = frame[frame[VALUE] == 1]
        ids = frame.output_type_id.astype(str)
        place = {it: find_id(it, question.output.ids) for it in ids.unique()}
        frame = frame.assign(**{VALUE: ids.map(place).astype(float)})
        frame = frame[frame[VALUE] >= 0]
    blank = [name for name in (DATE, AS_OF) if name in frame and frame[name].isna().all()]
    return frame.drop(columns=blank) if len(frame) else None


def _is_only_stamped(oracle: Any) -> bool:
    """Whether `as_of` says when the file was made, and not when each of its values came out."""
    unit = [name for name in oracle if name not in {AS_OF, VALUE}]
    has_versions = oracle.drop_duplicates([*unit, AS_OF]).duplicated(unit).any()
    n_dates = oracle[DATE].nunique() if DATE in oracle else 0
    return bool(not has_versions and 2 * oracle[AS_OF].nunique() < n_dates)


def _fits(frame: Any, tasks: Any, keys: list[str], remarks: list[str]) -> bool:
    """Whether each task can have its own truth in this table. Scenarios share theirs."""
    varied = [it for it in keys if tasks[it].nunique() > 1 and not _SHARING.search(it)]
    if absent := [name for name in varied if name not in frame]:
        remarks.append(f"a table of truths has no column {listed(absent)}, so it was not used.")
    elif DATE in frame and frame[DATE].nunique() > 1 and tasks[DATE].isna().all():
        remarks.append("the tasks name no date, so a table of dated truths was not used.")
    else:
        return True
    return False


def _join(frame: Any, tasks: Any, remarks: list[str]) -> Any:
    """Each task's `ROW` beside its truths, oldest first."""
    version = [AS_OF] * (AS_OF in frame)
    shared = [it for it in tasks if it in frame and it != DATE and (frame[it] != "").any()]
    shared = [it for it in shared if (tasks[it] != "").any()]
    shared += [DATE] * (DATE in frame and bool(tasks[DATE].notna().any()))
    everywhere = {" all": 0}  # So that there is a column to join on.
    left = tasks[shared].assign(**{ROW: np.arange(len(tasks))}, **everywhere)
    right = frame[[*shared, *version, VALUE]].drop_duplicates().assign(**everywhere)
    clashes = right.duplicated([*shared, *version, *everywhere], keep=False)
    if clashes.any():
        names = [name.strip() for name in [*shared, *version]]
        remarks.append(
            f"left out {plural(clashes.sum(), 'truth')} that differ for the same {listed(names)}."
        )
    joined = left.merge(right[~clashes], on=[*shared, *everywhere])
    return joined[[ROW, *version, VALUE]].sort_values([ROW, *version], ignore_index=True)
