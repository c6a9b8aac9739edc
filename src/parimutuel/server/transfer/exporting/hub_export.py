"""One contest as a hubverse folder."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import pyarrow as pa
from django.http import StreamingHttpResponse

from parimutuel.core.checks import listed
from parimutuel.inputs.export import AUXILIARY, MARKET_MODEL, model_file
from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.config import writing
from parimutuel.inputs.hub.config.column_types import as_typed, schema_of
from parimutuel.inputs.hub.config.upgrade import upgraded_admin, upgraded_tasks
from parimutuel.inputs.hub.config.writing import Json
from parimutuel.inputs.hub.terms import LONG_COLUMNS, HubTerms
from parimutuel.server.hubs import hub_names
from parimutuel.server.hubs.hub_files import is_notice
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal
from parimutuel.server.transfer.exporting.archives import File, archive, json_file
from parimutuel.server.transfer.exporting.contest_in_hub import ContestInHub
from parimutuel.server.transfer.exporting.kept_files import KeptFiles
from parimutuel.server.transfer.exporting.metadata_export import metadata_files
from parimutuel.server.transfer.exporting.target_data import target_files
from parimutuel.tables.header import fold
from parimutuel.tables.write import parquet_bytes

_RESERVED_COLUMNS = {*LONG_COLUMNS, "observation", "oracle_value", "as_of", "model_id"}


def as_zip(scope: Scope) -> StreamingHttpResponse:
    return archive(f"{scope.contest.name}-hub", all_files(scope))


def all_files(scope: Scope) -> Iterator[File]:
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
    return _files(scope, terms)


def _files(scope: Scope, terms: HubTerms) -> Iterator[File]:
    contest = scope.contest
    round_column = terms.round_column or hub_names.unused_name("round_id", contest.id_columns)
    terms = replace(_with_own_ids_only(terms), round_column=round_column)
    round_ids = hub_names.round_ids(contest.rounds.values_list("name", flat=True))
    part = ContestInHub(scope, terms, round_ids)
    entrants = list(contest.entrants.defer("record"))
    model_ids = hub_names.model_ids(entrant.name for entrant in entrants)
    kept = KeptFiles(contest.hub)

    tasks = _tasks_config(part)
    schema = schema_of(tasks)
    admin = terms.admin | {"name": contest.title}
    admin.pop("cloud", None)  # That is where the whole hub is.
    admin = upgraded_admin(admin, contest.title, contest.zone_name, ["parquet", "csv"])
    yield json_file(config.ADMIN, admin)
    yield json_file(config.TASKS, tasks)
    yield from metadata_files(kept, entrants, model_ids, ["market"], admin)
    yield from (kept.moved(path, path) for path in kept.left() if is_notice(path))
    yield from _forecasts(part, model_ids, schema)
    yield from target_files([part], schema)
    hub = {"terms": asdict(terms), "rounds": round_ids, "models": model_ids}
    for file in part.tables.records(hub):
        yield File(f"{AUXILIARY}/{file.path}", file.parts)


def _with_own_ids_only(terms: HubTerms) -> HubTerms:
    """The files have the contest's levels, and not those that its hub takes besides."""
    additional = dict(terms.about.get(config.ADDITIONAL) or {})
    additional.pop(config.OPTIONAL_IDS, None)
    return replace(terms, spare_ids=[], about=terms.about | {config.ADDITIONAL: additional})


def _tasks_config(part: ContestInHub) -> Json:
    rounds = [
        writing.round_entry(
            part.round_ids[round.name],
            part.terms.round_column,
            [part.model_task(round)],
            part.in_zone(round.opens),
            part.in_zone(round.closes),
        )
        for round in part.tables.rounds
    ]
    return upgraded_tasks({"rounds": rounds, "output_type_id_datatype": "auto"})


def _forecasts(part: ContestInHub, model_ids: dict[str, str], schema: pa.Schema) -> Iterator[File]:
    def as_file(round_id: str, model: str, table: pa.Table) -> File:
        return File(model_file(round_id, model), [parquet_bytes(as_typed(table, schema))])

    for round in part.tables.published:
        round_id = part.round_ids[round.name]
        if market := part.published(round, "market"):
            yield as_file(round_id, MARKET_MODEL, market)
        tasks = part.tasks(round)
        for entrant, rows, values in part.tables.answers(round):
            yield as_file(round_id, model_ids[entrant.name], part.terms.long(tasks, rows, values))
