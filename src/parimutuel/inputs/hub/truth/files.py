"""Where a hub keeps its truth: under the standard names, or in a table of its own."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pandas as pd

from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.hub.config import ISO_DATE, Hub
from parimutuel.inputs.hub.submissions import read_hub_table
from parimutuel.inputs.hub.truth import AS_OF, DATE, DAY, VALUE, Truth, may_share_truth
from parimutuel.inputs.hub.truth.tables import ORACLE_VALUE, as_frame, find_hub_date
from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.names import find_name
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table

_FOLDER = "target-data"
_MOST_HEADER_BYTES = 1000
_WORDS_FOR_VERSIONS = {"latest", "current", "snapshot"}
_ASK = "name the table of truths with {truth}"


class _Family(NamedTuple):
    """Files whose names differ only in a date, or in a word such as `latest`."""

    tables: list[Path]  # Those with no date. Any in deeper folders are their parts.
    snapshots: list[Path]

    @property
    def newest(self) -> Path:
        return (self.tables or self.snapshots)[-1]


class Found(NamedTuple):
    truth: Truth
    notes: list[Note]  # On what was chosen.
    is_standard: bool


def read_truth(
    hub: Hub, options: ReadOptions, given: Source | None = None, target: str = ""
) -> Found:
    """From the table that is `given`, if any.

    A table that is given and names no target is taken to be about `target`.
    """
    folder = hub.folder / _FOLDER
    if given:
        return _read_own_table(hub, given, _snapshots_of(given, folder), options, target)
    truth = Truth(
        series=_read_data_set(hub, "time-series", "observation", options),
        oracle=_read_data_set(hub, "oracle-output", ORACLE_VALUE, options),
    )
    if truth.has_any:
        return Found(truth, [], is_standard=True)
    family = _find_sole_family(hub, folder, options)
    if family is None:
        text = "target-data has no time-series or oracle-output, so nothing is learned."
        note = Note(text, advice="If the truth is elsewhere, pass {truth}.")
        return Found(truth, [note], is_standard=True)
    table = _source(family.tables[0]) if family.tables else None
    return _read_own_table(hub, table, family.snapshots, options)


def _read_data_set(
    hub: Hub, name: str, value_column: str, options: ReadOptions
) -> pd.DataFrame | None:
    """One file, or a folder of them in which `as_of=2025-01-11/` stands for a column."""
    folder = hub.folder / _FOLDER
    single_files = sorted(folder.glob(f"{name}.*"))
    paths = list(filter(_is_table, single_files[-1:])) or _tables_below(folder / name)
    frames = []
    for path in paths:
        table = read_hub_table(_source(path), [value_column], options)
        frames.append(as_frame(hub, table, _cells_in_folder_names(path, folder)))
    return pd.concat(frames, ignore_index=True).dropna(subset=VALUE) if frames else None


def _cells_in_folder_names(path: Path, top: Path) -> dict[str, str]:
    """Such as `location=06`."""
    cells = {}
    for folder in path.relative_to(top).parts[:-1]:
        name, equals_sign, cell = unquote(folder).partition("=")
        if equals_sign:
            cells[name] = cell
    return cells


def _source(path: Path) -> Source:
    return Source(str(path), path)


def _read(source: Source, options: ReadOptions) -> Table:
    return read_hub_table(source, [], options)


def _tables_below(folder: Path) -> list[Path]:
    return list(filter(_is_table, sorted(folder.rglob("[!._]*"))))


def _is_table(path: Path) -> bool:
    is_readme = path.name.lower().startswith("readme")
    is_readable = path.is_file() and path.suffix.lower() in SUFFIXES
    return is_readable and not is_readme and not _is_bare_header(path)


def _is_bare_header(path: Path) -> bool:
    """As a hub's truth is before its season starts."""
    is_small = path.suffix == ".csv" and path.stat().st_size < _MOST_HEADER_BYTES
    return is_small and len(path.read_bytes().strip().splitlines()) <= 1


def _families_below(folder: Path) -> dict[str, _Family]:
    by_subject = defaultdict(list)
    for path in _tables_below(folder):
        by_subject[_subject(path)].append(path)
    families = {}
    for subject, paths in by_subject.items():
        snapshots = sorted(filter(_day_of, paths), key=_day_of)
        undated = [path for path in paths if path not in snapshots]
        depth = min((len(path.parts) for path in undated), default=0)
        tables = [path for path in undated if len(path.parts) == depth]
        families[subject] = _Family(tables, snapshots)
    return families


def _subject(path: Path) -> str:
    """The same for `latest-cases.csv` and `2024-01-05-cases.csv`."""
    words = re.findall(r"[^\W_]+", ISO_DATE.sub("", path.stem).lower())
    return " ".join(word for word in words if word not in _WORDS_FOR_VERSIONS)


def _day_of(path: Path) -> str:
    """The date in a snapshot's name, or in its folder's; else nothing."""
    found = ISO_DATE.search(path.name) or ISO_DATE.search(path.parent.name)
    return found[0] if found else ""


def _snapshots_of(given: Source, folder: Path) -> list[Path]:
    """Only a table in the hub's `target-data` has any. They are beside it, or below."""
    path = given.path and given.path.resolve()
    if not path or not path.is_relative_to(folder.resolve()) or _day_of(path):
        return []
    family = _families_below(path.parent).get(_subject(path))
    return family.snapshots if family else []


def _find_sole_family(hub: Hub, folder: Path, options: ReadOptions) -> _Family | None:
    """None if there is no dated table, as there is none before a season starts."""
    families = _families_below(folder)
    # Snapshots that have only a date for a name are those of the only table.
    if len(families) == 2 and "" in families and not families[""].tables:
        unnamed = families.pop("")
        next(iter(families.values())).snapshots.extend(unnamed.snapshots)
    dated = []
    fitting = []
    for family in families.values():
        table = _read(_source(family.newest), options)
        if find_hub_date(hub, table):
            dated.append(family)
            if not _describe_misfit(hub, table):
                fitting.append(family)
    if not dated:
        return None
    if len(fitting) == 1 and len(fitting[0].tables) <= 1:
        return fitting[0]

    paths = [path for family in fitting or dated for path in family.tables or [family.newest]]
    names = listed([path.relative_to(folder).as_posix() for path in paths])
    text = f"the truth could be in any of {names}"
    if not fitting:
        text = f"the hub's task columns and targets are not those of {names}"
    raise InputError(f"there is no time-series, and {text}", source=str(folder), advice=_ASK)


def _describe_misfit(hub: Hub, table: Table) -> str | None:
    """None if the table tells the hub's series apart, and is about no other target."""
    not_series = {*hub.date_columns, *hub.origin_columns}
    for name, values in hub.values.items():
        if name in not_series or may_share_truth(name):
            continue
        if name in table.names:
            if not any(hub.spell(name, cell) in values for cell in table.distinct(name)[0]):
                return f"no {name} in the table is one of the hub's, which are {listed(values)}"
            continue
        always_varies = all(len(task.allowed.get(name, [])) > 1 for task in hub.tasks)
        if always_varies and name not in hub.target_columns:
            return f"the table has no column {name!r}"
    return None


def _read_own_table(
    hub: Hub, source: Source | None, snapshots: list[Path], options: ReadOptions, target: str = ""
) -> Found:
    """A table as it stands now, or its dated snapshots, or both."""
    table = _read(source or _source(snapshots[-1]), options)
    if misfit := _describe_misfit(hub, table):
        raise table.fault(misfit, advice="see {truth}")
    frame = as_frame(hub, table, {})
    text = "took this as the truth"
    if snapshots and AS_OF not in frame:
        versions = [
            as_frame(hub, _read(_source(path), options), {"as_of": _day_of(path)})
            for path in snapshots
        ]
        frame = _after(versions, frame) if source else pd.concat(versions, ignore_index=True)
        text += f", and {plural(len(snapshots), 'dated snapshot')} as its versions"
    frame = _with_target(hub, frame.dropna(subset=VALUE), target)
    is_oracle = ORACLE_VALUE in table.names
    truth = Truth(series=None, oracle=frame) if is_oracle else Truth(series=frame, oracle=None)
    return Found(truth, [Note(f"{text}.", table.source.name), *table.notes], is_standard=False)


def _with_target(hub: Hub, frame: pd.DataFrame, target: str) -> pd.DataFrame:
    if not target or len(hub.target_columns) != 1 or hub.target_columns[0] in frame:
        return frame
    (column,) = hub.target_columns
    names = list(hub.values[column])
    position = find_name(target, names)
    return frame if position is None else frame.assign(**{column: names[position]})


def _after(snapshots: list[pd.DataFrame], latest: pd.DataFrame) -> pd.DataFrame:
    """The table itself is the last version, which came out after every date that it has."""
    last_day = max(snapshot[AS_OF].max() for snapshot in snapshots)
    if DATE in latest:
        last_day = max(last_day, latest[DATE].max())
    return pd.concat([*snapshots, latest.assign(**{AS_OF: last_day + DAY})], ignore_index=True)
