"""A hub's `target-data`: the truth of each task, as each version gave it."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed, plural
from parimutuel.inputs.hub.config import ISO_DATE, Hub
from parimutuel.inputs.hub.submissions import Question, encode, find_id, read_hub_table
from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table

# Columns added here, named so that no hub's can clash with them.
DATE = " date"
AS_OF = " as_of"
VALUE = " value"
ROW = " row"
_CONSTANT = " all"

DAY = np.timedelta64(1, "D")
_DAYS_IN = {"day": 1, "week": 7}
_DAYS_IN_MONTH = range(28, 32)
_DATE_NAMES = ("target_end_date", "target_date", "date", "time_idx", "truth_date", "time")
# Tasks that differ in such columns alone may share a truth.
_SHARES_TRUTH = re.compile("horizon|ahead|lead|scenario|date")
_MOST_HEADER_BYTES = 1000
_ROUNDING = 1e-6  # Of a truth's size.


class Truth(NamedTuple):
    """Each is a frame of task columns, `VALUE`, and perhaps `DATE` and `AS_OF`; or None."""

    series: pd.DataFrame | None
    oracle: pd.DataFrame | None

    @property
    def has_any(self) -> bool:
        return self.series is not None or self.oracle is not None


class Matched(NamedTuple):
    latest: Floats  # For each task, NaN if there is none.
    versions: pd.DataFrame | None  # Of `ROW`, `AS_OF` and `VALUE`, if the truth has versions.
    remarks: list[str]


def read_truth(hub: Hub, options: ReadOptions) -> Truth:
    return Truth(
        series=_read_data_set(hub, "time-series", "observation", options),
        oracle=_read_data_set(hub, "oracle-output", "oracle_value", options),
    )


def _read_data_set(
    hub: Hub, name: str, value_column: str, options: ReadOptions
) -> pd.DataFrame | None:
    """One file, or a folder of them in which `as_of=2025-01-11/` stands for a column."""
    folder = hub.folder / "target-data"
    single_files = sorted(folder.glob(f"{name}.*"))
    paths = single_files[-1:] or sorted((folder / name).rglob("[!._]*"))
    frames = [
        _read_file(hub, path, value_column, options)
        for path in paths
        if path.is_file() and path.suffix.lower() in SUFFIXES and not _is_bare_header(path)
    ]
    return pd.concat(frames, ignore_index=True).dropna(subset=VALUE) if frames else None


def _is_bare_header(path: Path) -> bool:
    """As a hub's truth is before its season starts."""
    is_small = path.suffix == ".csv" and path.stat().st_size < _MOST_HEADER_BYTES
    return is_small and len(path.read_bytes().strip().splitlines()) <= 1


def _read_file(hub: Hub, path: Path, value_column: str, options: ReadOptions) -> pd.DataFrame:
    table = read_hub_table(Source(str(path), path), [value_column], options)
    if value_column not in table.names and "value" in table.names:
        value_column = "value"
    frame = pd.DataFrame({VALUE: table.numbers(value_column)})

    from_folders = _cells_in_folder_names(path.relative_to(hub.folder), table)
    names = [*table.names, *from_folders]
    date_column = _find_date(hub, table, names)
    for name in names:
        if name in {date_column, "as_of"}:
            days = np.resize(_days(table, name, from_folders.get(name)), len(frame))
            frame[DATE if name == date_column else AS_OF] = days.astype("M8[us]")
        elif name in from_folders:
            frame[name] = hub.spell(name, from_folders[name])
        elif name in {*hub.values, "output_type", "output_type_id"}:
            texts, codes = encode(table, name, partial(hub.spell, name))
            frame[name] = pd.Categorical.from_codes(codes, texts)
    return frame


def _cells_in_folder_names(path: Path, table: Table) -> dict[str, str]:
    """What folders such as `location=06` say of the columns that the table lacks."""
    cells = {}
    for folder in path.parts[:-1]:
        name, equals_sign, cell = unquote(folder).partition("=")
        if equals_sign and name not in table.names:
            cells[name] = cell
    return cells


def _find_date(hub: Hub, table: Table, names: list[str]) -> str | None:
    """The column of the date that was observed."""
    for name in (hub.truth_date, hub.target_date, *_DATE_NAMES):
        if name in names:
            return name
    others = {"as_of", "output_type_id"}
    # Beside a horizon, or a date forecast, a round's date means the round.
    if "horizon" in names or hub.target_date is not None:
        others |= hub.origin_columns
    dated = [
        name
        for name in table.names
        if name not in others and ISO_DATE.match(table.cells(name, 1)[0].as_py())
    ]
    return dated[0] if len(dated) == 1 else None


def _days(
    table: Table, name: str, from_folder: str | None
) -> NDArray[np.datetime64] | np.datetime64:
    """A column's dates, or the one that a folder's name gives it."""
    if from_folder is not None:
        with suppress(ValueError):
            return np.datetime64(from_folder, "D")
    else:
        times = table.times(name).values
        if times.dtype.kind == "M":
            return times.astype("M8[D]")
        if np.isnan(times).all():
            return np.datetime64("NaT", "D")
    raise table.fault(f"{name!r} must hold dates such as 2024-01-31", column=name)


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


def find_time_unit(truth: Truth) -> str | None:
    """The step between the truth's dates, for a target that does not state its own."""
    dated = [frame for frame in truth if frame is not None and DATE in frame]
    if not dated:
        return None
    steps = np.diff(np.unique(dated[0][DATE].dropna())) // DAY
    least_step = min(steps, default=0)
    if least_step in _DAYS_IN_MONTH:
        return "month"
    return next((unit for unit, n_days in _DAYS_IN.items() if n_days == least_step), None)


def target_dates(
    hub: Hub, unit: str | None, tasks: pd.DataFrame, origins: NDArray[np.datetime64]
) -> NDArray[np.datetime64]:
    """The date that each task is about: as given, or its horizon after its origin; else NaT."""
    if _is_filled_in(tasks, hub.target_date):
        return _as_dates(tasks[hub.target_date])
    if not _is_filled_in(tasks, "horizon"):
        return np.full(len(tasks), np.datetime64("NaT", "us"))

    if hub.horizon_origin in tasks:
        own_origins = _as_dates(tasks[hub.horizon_origin])
        origins = np.where(np.isnat(own_origins), origins, own_origins)
    horizons = pd.to_numeric(tasks.horizon, errors="coerce").to_numpy(float)
    if unit == "month":
        pairs = zip(pd.to_datetime(origins), horizons, strict=True)
        return np.array([_add_months(origin, n_months) for origin, n_months in pairs], "M8[us]")
    days = horizons * _DAYS_IN.get(unit or "", np.nan)
    return (origins + pd.to_timedelta(days, "D").to_numpy()).astype("M8[us]")


def _is_filled_in(frame: pd.DataFrame, name: str | None) -> bool:
    """Whether the frame has this column, and it is not NA throughout."""
    return name in frame and bool((frame[name] != "").any())


def _as_dates(cells: pd.Series) -> NDArray[np.datetime64]:
    return pd.to_datetime(cells, format="%Y-%m-%d", errors="coerce").to_numpy("M8[us]")


def _add_months(origin: pd.Timestamp, n_months: float) -> np.datetime64:
    if np.isnan(n_months):
        return np.datetime64("NaT", "us")
    if origin.is_month_end:
        return (origin + pd.offsets.MonthEnd(int(n_months))).to_datetime64()
    return (origin + pd.DateOffset(months=int(n_months))).to_datetime64()


def match_truth(
    truth: Truth, question: Question, tasks: pd.DataFrame, keys: list[str], is_sole_target: bool
) -> Matched:
    """`tasks` has the task columns and `DATE`. For a pmf the truth is its category's position."""
    remarks: list[str] = []
    series = _rows_about(truth.series, question, is_sole_target, remarks)
    oracle = _rows_about(truth.oracle, question, is_sole_target, remarks)
    if oracle is not None and AS_OF in oracle and _is_only_stamped(oracle):
        oracle = oracle.drop(columns=AS_OF)

    usable = [
        frame
        for frame in (oracle, series)
        if frame is not None and _fits(frame, tasks, keys, remarks)
    ]
    joined = [_join(frame, tasks, remarks) for frame in usable]
    found = [truths for truths in joined if len(truths)]
    # The best goes first. That is the oracle, which the hub scores on, unless the series has
    # versions.
    if len(found) == 2 and AS_OF in found[1]:
        found.reverse()

    latest = _latest_values(found, len(tasks), remarks)
    versions = found[0] if found and AS_OF in found[0] else None
    return Matched(latest, versions, remarks)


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


def _rows_about(
    frame: pd.DataFrame | None, question: Question, is_sole_target: bool, remarks: list[str]
) -> pd.DataFrame | None:
    """The truths of this question's target and output type, if there are any."""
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
        holds_number = ~frame.output_type.isin(["pmf", "cdf"])
        frame = frame[frame.output_type == "pmf" if is_pmf else holds_number]
    if is_pmf:
        frame = _observed_categories(frame, question.output.ids)
    blank = [name for name in (DATE, AS_OF) if name in frame and frame[name].isna().all()]
    return frame.drop(columns=blank) if len(frame) else None


def _observed_categories(frame: pd.DataFrame, categories: tuple[str, ...]) -> pd.DataFrame:
    """The rows that mark a category with 1, with its position as their value."""
    frame = frame[frame[VALUE] == 1]
    ids = frame.output_type_id.astype(str)
    place = {text: find_id(text, categories) for text in ids.unique()}
    frame = frame.assign(**{VALUE: ids.map(place).astype(float)})
    return frame[frame[VALUE] >= 0]


def _is_only_stamped(oracle: pd.DataFrame) -> bool:
    """Whether `as_of` says when the file was made, and not when each of its values came out."""
    task_columns = [name for name in oracle if name not in {AS_OF, VALUE}]
    has_versions = oracle.drop_duplicates([*task_columns, AS_OF]).duplicated(task_columns).any()
    n_dates = oracle[DATE].nunique() if DATE in oracle else 0
    has_few_stamps = oracle[AS_OF].nunique() < n_dates / 2
    return bool(has_few_stamps and not has_versions)


def _fits(frame: pd.DataFrame, tasks: pd.DataFrame, keys: list[str], remarks: list[str]) -> bool:
    """Whether each task can have its own truth in this table. Scenarios share theirs."""
    varied = [name for name in keys if tasks[name].nunique() > 1 and not _SHARES_TRUTH.search(name)]
    absent = [name for name in varied if name not in frame]
    if absent:
        remarks.append(f"a table of truths has no column {listed(absent)}, so it was not used.")
        return False
    has_several_dates = DATE in frame and frame[DATE].nunique() > 1
    if has_several_dates and tasks[DATE].isna().all():
        remarks.append("the tasks name no date, so a table of dated truths was not used.")
        return False
    return True


def _join(frame: pd.DataFrame, tasks: pd.DataFrame, remarks: list[str]) -> pd.DataFrame:
    """Each task's `ROW` beside its truths, oldest first."""
    shared = [
        name
        for name in tasks
        if name != DATE and _is_filled_in(frame, name) and _is_filled_in(tasks, name)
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
