"""Contests' truths as a hub's `target-data`: a time series with versions, and an oracle."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from parimutuel.inputs.hub.config import TARGET_DATA, is_date
from parimutuel.inputs.hub.config.column_types import as_typed
from parimutuel.inputs.hub.config.upgrade import schema_version
from parimutuel.inputs.hub.truth import AS_OF, DATE, VALUE
from parimutuel.server.contests.truth import observations, truths
from parimutuel.server.contests.truth.dated_questions import ROUND
from parimutuel.server.models import Round, Truth
from parimutuel.server.transfer.exporting.archives import File, json_file
from parimutuel.server.transfer.exporting.contest_in_hub import ContestInHub
from parimutuel.tables.write import parquet_bytes

_USUAL_DATE = "target_end_date"  # For a hub whose tasks give only a horizon.
_NOT_IDS = {"observation", "oracle_value", "as_of", "output_type", "output_type_id"}


class _Series(NamedTuple):
    """One contest's observations. Its frames have the ids as text, and `VALUE`."""

    versions: pd.DataFrame  # With `AS_OF`.
    in_force: pd.DataFrame  # For each question that has had a truth; NaN if it is void.


def target_files(parts: Sequence[ContestInHub], schema: pa.Schema) -> Iterator[File]:
    """`schema` has the types of the hub's columns."""
    date_names = [_date_name(part) for part in parts if part.has_dates]
    about = {}
    oracles = [table for part in parts for table in _oracle_parts(part, schema)]
    if oracles:
        oracle = pa.concat_tables(oracles, promote_options="default")
        yield File("target-data/oracle-output.parquet", [parquet_bytes(oracle)])
        unit = _ids_in(oracle.column_names)
        about["oracle-output"] = {"has_output_type_ids": True, "observable_unit": unit}

    numeric = [part for part in parts if part.is_step_ahead and part.is_about_number]
    versions = _agreed([_series_of(part) for part in numeric]) if numeric else pd.DataFrame()
    if len(versions):
        yield File("target-data/time-series.parquet", _as_snapshots(versions, schema))
        unit = [name for name in versions if name in schema.names]
    if date_names and (oracles or len(versions)):
        common = {"observable_unit": unit, "date_col": date_names[0], "versioned": True}
        yield json_file(TARGET_DATA, schema_version("target-data") | common | about)


def _ids_in(names: Sequence[str]) -> list[str]:
    return [name for name in names if name not in _NOT_IDS | {VALUE, AS_OF}]


def _date_name(part: ContestInHub) -> str:
    column = part.dated.date_column
    return _USUAL_DATE if column in {DATE, None} else str(column)


def _day_of(part: ContestInHub, truth: Truth) -> np.datetime64:
    return np.datetime64(part.in_zone(truth.recorded).date(), "us")


def _oracle_parts(part: ContestInHub, schema: pa.Schema) -> Iterator[pa.Table]:
    """The truth of each round, as the forecast of a model that knew it."""
    terms = part.terms
    for round in part.tables.rounds:
        latest, days = _latest_truth(part, round)
        rows = np.flatnonzero(latest.is_scored)
        if not rows.size:
            continue
        tasks = part.tasks(round).append_column("as_of", pa.array(days.astype("M8[D]")))
        y = latest.y[rows]
        if terms.rules.is_marked:
            table = terms.long(tasks, rows, part.contest.target.certain(y), "oracle_value")
        else:  # One value serves for every quantile level or sample, so it names none.
            unnamed = replace(terms, ids=[""], sampling={})
            table = unnamed.long(tasks, rows, y[:, None], "oracle_value")
        yield as_typed(table, schema)


def _latest_truth(part: ContestInHub, round: Round) -> tuple[truths.Known, np.ndarray]:
    """With the day on which each question's truth was last changed."""
    latest = truths.unknown(round)
    days = np.full(round.n_questions, np.datetime64("NaT", "us"))
    for truth, known, rows in part.tables.truth_changes(round):
        latest = known
        days[rows] = _day_of(part, truth)
    return latest, days


def _series_of(part: ContestInHub) -> _Series:
    """What was observed, whether or not a round asked for it, and what the rounds were given."""
    observed = _observed(part)
    ids = _observation_ids(part, observed)
    changes = []
    in_force = []
    for round, span in part.dated.by_round():
        asked = part.dated.frame.iloc[span] if part.has_dates else part.tasks(round).to_pandas()
        asked = asked[ids]
        known = truths.unknown(round)
        for truth, known, rows in part.tables.truth_changes(round):
            changed = {VALUE: known.given[rows], AS_OF: _day_of(part, truth)}
            changes.append(asked.iloc[rows].assign(**changed))
        in_force.append(asked.assign(**{VALUE: known.given})[known.status != truths.UNKNOWN])

    observed = observed.reindex(columns=[*ids, VALUE, AS_OF, observations.KNOWN_AT], fill_value="")
    observed = observed[(observed[ids] != "").all(axis=1)].astype(dict.fromkeys(ids, str))
    # Where a file gave no version, a round's record says when the value came into use.
    undated = observed[observed[AS_OF].isna()]
    undated = undated.assign(**{AS_OF: undated[observations.KNOWN_AT]})
    given = pd.concat([observed.head(0), *changes])
    is_repeat = pd.concat([given, undated]).duplicated([*ids, VALUE]).to_numpy()[len(given) :]
    versions = pd.concat([observed.dropna(subset=AS_OF), undated[~is_repeat], given])
    versions = versions[[*ids, VALUE, AS_OF]].dropna()

    def in_hub(frame: pd.DataFrame) -> pd.DataFrame:
        if part.has_dates:
            frame = frame[frame[part.dated.date_column].map(is_date).astype(bool)]
        named = frame.assign(**part.terms.target_keys).rename(columns={DATE: _USUAL_DATE})
        return named[list(dict.fromkeys([*part.terms.target_keys, *named]))]

    return _Series(in_hub(versions), in_hub(pd.concat(in_force)))


def _observed(part: ContestInHub) -> pd.DataFrame:
    """The contest's history, with the day on which each value was known in place of the time."""
    contest = part.contest
    history = observations.read_history(contest)
    local = history[observations.KNOWN_AT].dt.tz_convert(contest.zone).dt.tz_localize(None)
    # A snapshot for each of the dates before the first round would say nothing more.
    first_day = min(part.in_zone(round.opens).date() for round in part.tables.rounds)
    days = local.dt.normalize().clip(lower=pd.Timestamp(first_day)).astype("M8[us]")
    (truth,) = contest.target.truth_columns
    return history.assign(**{observations.KNOWN_AT: days}).rename(columns={truth: VALUE})


def _observation_ids(part: ContestInHub, observed: pd.DataFrame) -> list[str]:
    """The columns that name a series, and its date. The others say when or how it was asked."""
    if not part.has_dates:
        return list(
            dict.fromkeys(filter(None, [part.terms.round_column, *part.contest.id_columns]))
        )
    dated = part.dated
    when_asked = {ROUND, part.terms.round_column, part.contest.time_columns.horizon}
    when_asked |= {*dated.dated_columns}
    if len(observed):
        when_asked |= set(dated.columns) - set(observed)
    return [name for name in dated.columns if name not in when_asked or name == dated.date_column]


def _agreed(series: list[_Series]) -> pd.DataFrame:
    """The versions, oldest first, ending in the value that the rounds have.

    One value must serve every question, so an observation that was voided, or corrected for only
    some of them, is left to the oracle.
    """
    versions = pd.concat([own.versions for own in series], ignore_index=True)
    ids = _ids_in(list(versions))
    versions = versions.fillna(dict.fromkeys(ids, "")).sort_values(AS_OF, kind="stable")
    in_force = pd.concat([own.in_force for own in series]).fillna(dict.fromkeys(ids, ""))
    in_force = in_force.drop_duplicates()
    is_disputed = in_force.duplicated(ids, keep=False) | in_force[VALUE].isna()

    last_days = versions.drop_duplicates(ids, keep="last").drop(columns=VALUE)
    last = in_force[~is_disputed].merge(last_days, on=ids)
    versions = pd.concat([versions, last]).drop_duplicates([*ids, AS_OF], keep="last")
    disputed = pd.MultiIndex.from_frame(in_force[is_disputed][ids])
    versions = versions[~pd.MultiIndex.from_frame(versions[ids]).isin(disputed)]
    return versions.sort_values(AS_OF, kind="stable")


def _as_snapshots(versions: pd.DataFrame, schema: pa.Schema) -> Iterator[bytes]:
    """All that was known on each day that something changed, as Parquet."""
    ids = _ids_in(list(versions))
    types = {name: schema.field(name).type if name in schema.names else pa.date32() for name in ids}
    written = pa.schema(types | {"observation": pa.float64(), "as_of": pa.date32()})
    as_text = pa.schema(dict.fromkeys(ids, pa.string()) | {VALUE: pa.float64()})
    known = versions.head(0)
    file = io.BytesIO()
    with pyarrow.parquet.ParquetWriter(file, written) as writer:
        for day, changed in versions.groupby(AS_OF):
            known = pd.concat([known, changed]).drop_duplicates(ids, keep="last")
            table = pa.Table.from_pandas(known.replace("", None), as_text, preserve_index=False)
            table = table.append_column("as_of", pa.repeat(day.date(), len(table)))
            writer.write(as_typed(table.rename_columns(written.names), written))
    yield file.getvalue()
