"""A contest as a hubverse folder."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import yaml

from parimutuel.core.arrays import any_answered
from parimutuel.core.checks import listed
from parimutuel.inputs.export import AUXILIARY, MARKET_MODEL, model_file
from parimutuel.inputs.hub import config_writing
from parimutuel.inputs.hub.terms import LONG_COLUMNS, HubTerms
from parimutuel.server.contests import truths
from parimutuel.server.models import Contest, Round, read_answers, read_arrays
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal
from parimutuel.server.transfer.export import File, Tables, archive, json_parts
from parimutuel.tables.header import fold
from parimutuel.tables.write import parquet_bytes

_RESERVED = {*LONG_COLUMNS, "observation", "oracle_value", "as_of", "model_id"}
_MODEL_ID = re.compile(r"\w+-\w+", re.ASCII)


def hub_archive(scope: Scope) -> Any:
    return archive(f"{scope.contest.name}-hub", hub_files(scope))


def hub_files(scope: Scope) -> Iterator[File]:
    """Refuses at once, before any file is made."""
    contest = scope.contest
    if not (terms := contest.hub_terms):
        raise Refusal(409, "A hub has no output type for labels. Export plain tables.")
    if taken := [it for it in contest.id_columns if fold(it) in set(map(fold, _RESERVED))]:
        raise Refusal(409, f"A hub has its own use for {listed(taken)}. Export plain tables.")
    if not contest.rounds.exists():
        raise Refusal(409, "A hub needs at least one round.")
    return _Hub(scope, terms).files()


class _Hub:
    def __init__(self, scope: Scope, terms: HubTerms) -> None:
        contest: Contest = scope.contest
        self._scope, self._contest, self._tables = scope, contest, Tables(scope)
        round_column = terms.round_column or _distinct({"": "round_id"}, contest.id_columns)[""]
        self._terms = replace(terms, round_column=round_column)
        self._round_ids = _distinct({it.name: _round_id(it.name) for it in self._tables.rounds})
        self._entrants = list(contest.entrants.defer("record"))
        models = {it.name: _model_id(it.name) for it in self._entrants}
        self._models = _distinct(models, taken=[MARKET_MODEL])
        self._cells = {it: self._different_cells(it) for it in self._tables.rounds}
        self._types = config_writing.column_types(self._cells.values())

    def files(self) -> Iterator[File]:
        yield from self._config()
        for model, is_ensemble in [
            (MARKET_MODEL, True),
            *((self._models[it.name], it.is_benchmark) for it in self._entrants),
        ]:
            about = config_writing.model_metadata(model, is_ensemble=is_ensemble)
            yield f"model-metadata/{model}.yml", [yaml.safe_dump(about, sort_keys=False).encode()]
        for round in self._tables.published:
            yield from self._forecasts(round)
        yield from self._target_data()
        hub = {"terms": asdict(self._terms), "rounds": self._round_ids, "models": self._models}
        for name, parts in self._tables.records(hub):
            yield f"{AUXILIARY}/{name}", parts

    def _config(self) -> Iterator[File]:
        contest, terms, entries = self._contest, self._terms, []
        for round, cells in self._cells.items():
            # A hub's deadlines are the ends of days.
            ends = round.opens, round.closes - timedelta(microseconds=1)
            first, last = (it.astimezone(contest.zone).date() for it in ends)
            due = min(first, last), last
            entries.append(
                config_writing.round_entry(terms, contest.title, cells, self._types, due)
            )
        configs = {
            "admin": config_writing.admin(terms, contest.title, contest.zone_name),
            "tasks": config_writing.tasks(terms, entries),
            "model-metadata-schema": config_writing.METADATA_SCHEMA,
        }
        for name, it in configs.items():
            yield f"hub-config/{name}.json", json_parts(it)

    def _tasks(self, round: Round) -> Any:
        return self._terms.tasks(self._round_ids[round.name], round.read_questions())

    def _different_cells(self, round: Round) -> dict[str, list[str]]:
        tasks = self._tasks(round)
        return {name: tasks[name].unique().drop_null().to_pylist() for name in tasks.column_names}

    def _typed_tasks(self, round: Round) -> Any:
        tasks = self._tasks(round)
        return tasks.cast(pa.schema([(name, self._types[name]) for name in tasks.column_names]))

    def _forecasts(self, round: Round) -> Iterator[File]:
        tasks, market = self._typed_tasks(round), read_arrays(round.combined_id)["market"]
        name = self._round_ids[round.name]
        if (rows := np.flatnonzero(any_answered(market))).size:
            yield _parquet(
                model_file(name, MARKET_MODEL), self._terms.long(tasks, rows, market[rows])
            )
        for it in self._scope.counted(round):
            table = self._terms.long(tasks, *read_answers(it.answers_id))
            yield _parquet(model_file(name, self._models[it.entrant.name]), table)

    def _target_data(self) -> Iterator[File]:
        latest, changes = [], []
        for round in self._tables.rounds:
            tasks, known = self._typed_tasks(round), None
            for truth, known, rows in self._tables.truth_changes(round):
                day = truth.recorded.astimezone(self._contest.zone).date()
                frame = tasks.take(rows).to_pandas(types_mapper=pd.ArrowDtype)
                changes.append(frame.assign(observation=known.y[rows], as_of=day))
            if known and known.is_scored.any():
                latest.append(self._oracle(tasks, known))
        if not latest:
            return
        yield _parquet("target-data/oracle-output.parquet", pa.concat_tables(latest))
        if self._terms.output_type != "pmf":
            yield "target-data/time-series.parquet", self._snapshots(pd.concat(changes))

    def _oracle(self, tasks: Any, known: truths.Known) -> Any:
        rows, terms = np.flatnonzero(known.is_scored), self._terms
        if terms.output_type == "pmf":
            happened = known.y[rows, None] == np.arange(len(terms.ids))
            return self._terms.long(tasks, rows, happened.astype(float), "oracle_value")
        table = self._terms.long(tasks, rows, known.y[rows, None], "oracle_value")
        blank = pa.nulls(len(table), table["output_type_id"].type)
        return table.set_column(table.num_columns - 2, "output_type_id", blank)

    def _snapshots(self, changes: Any) -> Iterable[bytes]:
        """All that was known on each day that something changed."""
        changes = changes.sort_values("as_of", kind="stable")
        unit = [it for it in changes if it not in {"observation", "as_of"}]
        # A date's truth is usually the same for every round and horizon that asks for it.
        dated = [it for it in unit if it not in {self._terms.round_column, "horizon"}]
        last = changes.drop_duplicates(unit, keep="last").drop_duplicates([*dated, "observation"])
        if self._terms.date_column in dated and not last.duplicated(dated).any():
            unit = dated
        types = [*((it, self._types[it]) for it in unit), ("observation", pa.float64())]
        schema, known = pa.schema([*types, ("as_of", pa.date32())]), changes[:0]
        with pyarrow.parquet.ParquetWriter(file := io.BytesIO(), schema) as writer:
            for day, rows in changes.groupby("as_of"):
                known = pd.concat([known, rows]).drop_duplicates(unit, keep="last")
                shown = known.dropna(subset="observation").assign(as_of=day)
                writer.write(pa.Table.from_pandas(shown, schema, preserve_index=False))
        yield file.getvalue()


def _parquet(name: str, table: Any) -> File:
    return name, [parquet_bytes(table)]


def _word(text: str) -> str:
    return re.sub(r"\W+", "_", text, flags=re.ASCII)


def _round_id(name: str) -> str:
    with suppress(ValueError):
        if date.fromisoformat(name).isoformat() == name:
            return name
    return _word(name)


def _model_id(name: str) -> str:
    return name if _MODEL_ID.fullmatch(name) else f"{_word(name)}-model"


def _distinct(wanted: dict[str, str], taken: Iterable[str] = ()) -> dict[str, str]:
    """Also on a file system that ignores case."""
    given, used = {}, {it.casefold() for it in taken}
    for name, first in wanted.items():
        given[name], n = first, 1
        while given[name].casefold() in used:
            given[name], n = f"{first}_{n + 1}", n + 1
        used.add(given[name].casefold())
    return given
