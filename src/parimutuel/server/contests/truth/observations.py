"""A contest's observed series, with every version that was uploaded or imported.

Observations are a frame. Its ids are text, and are empty where the file did not give them. A date
is under the contest's own column for it, or under `DATE` if the contest has none. Then come the
target's `truth_columns`, and the columns that are named below.
"""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
from django.utils import timezone

from parimutuel.inputs.hub.truth import AS_OF, DATE, DAY
from parimutuel.server.models import Blob, Contest, Observations, read_ids
from parimutuel.tables.write import parquet_bytes

# `AS_OF` is the day of the version, as its file gave it, or NaT.
KNOWN_AT = " known_at"  # In UTC: the start of that day, or else the time of the upload.
IS_PROVISIONAL = " is_provisional"
_IS_IMPORTED = " is_imported"
_WAS = " was"


def read_series(contest: Contest) -> pd.DataFrame:
    """Each observation once, as it is now.

    This includes what is still sealed, so the caller must decide who may see it.
    """
    return latest_of(contest, read_history(contest)).reset_index(drop=True)


def read_history(contest: Contest, recorded_by: datetime | None = None) -> pd.DataFrame:
    """Each value of each observation, in the order of their coming. A repeat may be left out."""
    stored = contest.observations.all()
    if recorded_by:
        stored = stored.filter(recorded__lte=recorded_by)
    return _joined(contest, map(_read_rows, stored))


def _read_rows(stored: Observations) -> pd.DataFrame:
    return read_ids(stored.rows_id).to_pandas().assign(**{_IS_IMPORTED: not stored.file_id})


def _joined(contest: Contest, parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    types = dict.fromkeys(contest.target.truth_columns, "float64")
    types |= {AS_OF: "M8[us]", KNOWN_AT: "M8[us, UTC]", IS_PROVISIONAL: "bool"}
    types[_IS_IMPORTED] = "bool"
    rows = pd.concat([pd.DataFrame(columns=list(types)).astype(types), *parts], ignore_index=True)
    return rows.fillna(dict.fromkeys(ids_of(contest, rows), ""))


def ids_of(contest: Contest, rows: pd.DataFrame) -> list[str]:
    """The columns that tell these observations apart."""
    others = {*contest.target.truth_columns, AS_OF, KNOWN_AT, IS_PROVISIONAL, _IS_IMPORTED}
    return [name for name in rows if name not in others]


def latest_of(contest: Contest, rows: pd.DataFrame) -> pd.DataFrame:
    if rows.empty:
        return rows
    return without_outdated(contest, rows).drop_duplicates(ids_of(contest, rows), keep="last")


def without_outdated(contest: Contest, rows: pd.DataFrame) -> pd.DataFrame:
    """A value overrules those that came before it, unless its `as_of` is before one of theirs."""
    if rows.empty:
        return rows
    is_outdated = rows[AS_OF] < rows.groupby(ids_of(contest, rows))[AS_OF].cummax()
    return rows[~is_outdated]


def add(contest: Contest, rows: pd.DataFrame, file: Blob | None = None) -> int:
    """Store the rows that say something new, and count them. The caller holds the contest's lock.

    With no `file`, they are imported.
    """
    now = timezone.now()
    rows = _without_repeats(contest, rows.sort_values(AS_OF, kind="stable"))
    history = read_history(contest)
    # An import brings only what the hub has changed, so corrections made here stay.
    earlier = history if file else history[history[_IS_IMPORTED]]
    rows = rows[~_are_known(contest, rows, earlier)]
    if rows.empty:
        return 0

    days = rows[AS_OF]
    if not file and history.empty:  # As the import assumes of a truth that has no versions.
        dates = rows.get(contest.time_columns.date or DATE, pd.Series("", rows.index))
        days = days.fillna(pd.to_datetime(dates, format="%Y-%m-%d", errors="coerce") + DAY)
    starts = days.dt.tz_localize(
        contest.zone, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward"
    )
    known_at = starts.dt.tz_convert("UTC").where(starts < now, now).astype("M8[us, UTC]")
    _store(Observations(contest=contest, recorded=now), rows.assign(**{KNOWN_AT: known_at}), file)
    return len(rows)


def _store(stored: Observations, rows: pd.DataFrame, file: Blob | None = None) -> None:
    table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
    stored.rows = Blob.of(parquet_bytes(table)).store()
    if file:
        stored.file = file.store()
    stored.save()


def _without_repeats(contest: Contest, rows: pd.DataFrame) -> pd.DataFrame:
    """An observation's last version stays, so that no older file can overrule it."""
    ids = ids_of(contest, rows)
    values = contest.target.truth_columns
    is_change = (rows[values] != rows.groupby(ids)[values].shift()).any(axis=1)
    return rows[is_change | ~rows.duplicated(ids, keep="last")]


def _are_known(contest: Contest, rows: pd.DataFrame, earlier: pd.DataFrame) -> pd.Series:
    """A row with an `as_of` is compared with that version, and any other with the latest."""
    ids = list(dict.fromkeys([*ids_of(contest, rows), *ids_of(contest, earlier)]))
    compared = [*ids, AS_OF, *contest.target.truth_columns, IS_PROVISIONAL]
    versions = earlier.dropna(subset=AS_OF)
    latest = latest_of(contest, earlier).assign(**{AS_OF: np.datetime64("NaT", "us")})
    known = pd.concat([versions, latest]).reindex(columns=compared, fill_value="")
    known = known.drop_duplicates([*ids, AS_OF], keep="last")
    found = rows.reindex(columns=compared, fill_value="").merge(known, "left", indicator=_WAS)
    return pd.Series(found[_WAS].to_numpy() == "both", rows.index)


def rename_ids(contest: Contest, renamed: dict[str, str]) -> None:
    for stored in contest.observations.all():
        _store(stored, read_ids(stored.rows_id).to_pandas().rename(columns=renamed))
