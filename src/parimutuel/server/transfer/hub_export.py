"""A contest as a hubverse folder."""

import io
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import yaml
from django.http import StreamingHttpResponse

from parimutuel.core.arrays import any_answered
from parimutuel.core.checks import listed
from parimutuel.inputs.export import AUXILIARY, MARKET_MODEL, model_file
from parimutuel.inputs.hub import config_writing
from parimutuel.inputs.hub.terms import LONG_COLUMNS, HubTerms
from parimutuel.server.contests import truths
from parimutuel.server.hubs import hub_names
from parimutuel.server.models import Round, read_arrays
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal
from parimutuel.server.transfer.archives import File, archive, json_file
from parimutuel.server.transfer.export import Tables
from parimutuel.tables.header import fold
from parimutuel.tables.write import parquet_bytes

_RESERVED_COLUMNS = {*LONG_COLUMNS, "observation", "oracle_value", "as_of", "model_id"}


def hub_archive(scope: Scope) -> StreamingHttpResponse:
    return archive(f"{scope.contest.name}-hub", hub_files(scope))


def hub_files(scope: Scope) -> Iterator[File]:
    """Refuses at once, before any file is made."""
    contest = scope.contest
    terms = contest.hub_terms
    if not terms:
        raise Refusal(409, "A hub has no output type for labels. Export plain tables.")
    reserved = set(map(fold, _RESERVED_COLUMNS))
    clashes = [name for name in contest.id_columns if fold(name) in reserved]
    if clashes:
        raise Refusal(409, f"A hub has its own use for {listed(clashes)}. Export plain tables.")
    if not contest.rounds.exists():
        raise Refusal(409, "A hub needs at least one round.")
    return _Hub(scope, terms).files()


class _Hub:
    """In a hub's words, a question is a task and an entrant is a model."""

    def __init__(self, scope: Scope, terms: HubTerms) -> None:
        contest = scope.contest
        self._scope = scope
        self._contest = contest
        self._tables = Tables(scope)
        round_column = terms.round_column or hub_names.unused_name("round_id", contest.id_columns)
        self._terms = replace(terms, round_column=round_column)
        self._entrants = list(contest.entrants.defer("record"))
        self._round_ids = hub_names.round_ids(round.name for round in self._tables.rounds)
        self._model_ids = hub_names.model_ids(entrant.name for entrant in self._entrants)
        self._task_values = {round: self._distinct_values(round) for round in self._tables.rounds}
        self._types = config_writing.column_types(self._task_values.values())

    def files(self) -> Iterator[File]:
        yield from self._config()
        yield _model_metadata(MARKET_MODEL, is_ensemble=True)
        for entrant in self._entrants:
            yield _model_metadata(
                self._model_ids[entrant.name],
                is_ensemble=entrant.is_benchmark,
                is_disqualified=entrant.is_disqualified,
            )
        for round in self._tables.published:
            yield from self._forecasts(round)
        yield from self._target_data()
        hub = {"terms": asdict(self._terms), "rounds": self._round_ids, "models": self._model_ids}
        for file in self._tables.records(hub):
            yield File(f"{AUXILIARY}/{file.path}", file.parts)

    def _config(self) -> Iterator[File]:
        title = self._contest.title
        rounds = [
            config_writing.round_entry(self._terms, title, values, self._types, self._window(round))
            for round, values in self._task_values.items()
        ]
        admin = config_writing.admin(self._terms, title, self._contest.zone_name)
        yield json_file("hub-config/admin.json", admin)
        yield json_file("hub-config/tasks.json", config_writing.tasks(self._terms, rounds))
        yield json_file("hub-config/model-metadata-schema.json", config_writing.METADATA_SCHEMA)

    def _window(self, round: Round) -> tuple[date, date]:
        """The first and last days for submissions. A hub's deadlines are the ends of days."""
        last_day = self._day_of(round.closes - timedelta(microseconds=1))
        first_day = min(self._day_of(round.opens), last_day)
        return first_day, last_day

    def _day_of(self, moment: datetime) -> date:
        return moment.astimezone(self._contest.zone).date()

    def _tasks(self, round: Round) -> pa.Table:
        return self._terms.tasks(self._round_ids[round.name], round.read_questions())

    def _distinct_values(self, round: Round) -> dict[str, list[str]]:
        tasks = self._tasks(round)
        return {name: tasks[name].unique().drop_null().to_pylist() for name in tasks.column_names}

    def _typed_tasks(self, round: Round) -> pa.Table:
        tasks = self._tasks(round)
        return tasks.cast(pa.schema([(name, self._types[name]) for name in tasks.column_names]))

    def _forecasts(self, round: Round) -> Iterator[File]:
        tasks = self._typed_tasks(round)
        round_id = self._round_ids[round.name]
        market = read_arrays(round.combined_id)["market"]
        rows = np.flatnonzero(any_answered(market))
        if rows.size:
            table = self._terms.long(tasks, rows, market[rows])
            yield _parquet(model_file(round_id, MARKET_MODEL), table)
        for entrant, rows, values in self._tables.answers(round):
            table = self._terms.long(tasks, rows, values)
            yield _parquet(model_file(round_id, self._model_ids[entrant.name]), table)

    def _target_data(self) -> Iterator[File]:
        oracle_parts = []
        changes = []
        for round in self._tables.rounds:
            tasks = self._typed_tasks(round)
            latest = None
            for truth, known, rows in self._tables.truth_changes(round):
                changed = tasks.take(rows).to_pandas(types_mapper=pd.ArrowDtype)
                day = self._day_of(truth.recorded)
                changes.append(changed.assign(observation=known.y[rows], as_of=day))
                latest = known
            if latest and latest.is_scored.any():
                oracle_parts.append(self._oracle_output(tasks, latest))
        if not oracle_parts:
            return
        yield _parquet("target-data/oracle-output.parquet", pa.concat_tables(oracle_parts))
        if self._terms.rules.is_about_number(self._terms.ids):
            yield File("target-data/time-series.parquet", [self._time_series(pd.concat(changes))])

    def _oracle_output(self, tasks: pa.Table, known: truths.Known) -> pa.Table:
        """The truth, as the forecast of a model that knew it."""
        terms = self._terms
        rows = np.flatnonzero(known.is_scored)
        y = known.y[rows]
        if terms.rules.is_marked:
            return terms.long(tasks, rows, self._contest.target.certain(y), "oracle_value")
        # One value serves for every quantile level or sample, so it names none.
        table = replace(terms, ids=[""], sampling={}).long(tasks, rows, y[:, None], "oracle_value")
        blank = pa.nulls(len(table), terms.id_type)
        position = table.column_names.index("output_type_id")
        return table.set_column(position, "output_type_id", blank)

    def _time_series(self, changes: pd.DataFrame) -> bytes:
        """All that was known on each day that something changed, as Parquet."""
        changes = changes.sort_values("as_of", kind="stable")
        keys = self._observation_keys(changes)
        fields = [(name, self._types[name]) for name in keys]
        schema = pa.schema([*fields, ("observation", pa.float64()), ("as_of", pa.date32())])
        known = changes.head(0)
        file = io.BytesIO()
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            for day, changed in changes.groupby("as_of"):
                known = pd.concat([known, changed]).drop_duplicates(keys, keep="last")
                snapshot = known.dropna(subset="observation").assign(as_of=day)
                writer.write(pa.Table.from_pandas(snapshot, schema, preserve_index=False))
        return file.getvalue()

    def _observation_keys(self, changes: pd.DataFrame) -> list[str]:
        """The columns that tell observations apart.

        A date's truth is usually the same for every round and horizon that asks for it. If so,
        those two columns are left out.
        """
        task_columns = [name for name in changes if name not in {"observation", "as_of"}]
        when_asked = {self._terms.round_column, "horizon"}
        series_and_date = [name for name in task_columns if name not in when_asked]
        if self._terms.date_column not in series_and_date:
            return task_columns
        latest = changes.drop_duplicates(task_columns, keep="last")
        distinct = latest.drop_duplicates([*series_and_date, "observation"])
        rounds_disagree = distinct.duplicated(series_and_date).any()
        return task_columns if rounds_disagree else series_and_date


def _model_metadata(model_id: str, *, is_ensemble: bool, is_disqualified: bool = False) -> File:
    metadata = config_writing.model_metadata(model_id, is_ensemble=is_ensemble)
    if is_disqualified:
        metadata["disqualified"] = True
    text = yaml.safe_dump(metadata, sort_keys=False)
    return File(f"model-metadata/{model_id}.yml", [text.encode()])


def _parquet(path: str, table: pa.Table) -> File:
    return File(path, [parquet_bytes(table)])
