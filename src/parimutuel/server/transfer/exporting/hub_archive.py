"""A whole hub as one hubverse folder."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from django.http import StreamingHttpResponse

from parimutuel import __version__
from parimutuel.inputs.export import FORMAT, RECORD
from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.archive_record import (
    GIVEN_TRUTH,
    HUB_RECORD,
    ORIGINALS,
    RECORDS,
    SERVERS_MODELS,
    contest_record,
)
from parimutuel.inputs.hub.config.column_types import schema_of
from parimutuel.inputs.hub.config.reading import describe_hub, parse_json
from parimutuel.inputs.hub.config.upgrade import schema_version, upgraded_admin
from parimutuel.inputs.hub.config.writing import Json
from parimutuel.inputs.hub.model_files import FORMATS
from parimutuel.inputs.hub.models import round_in_name
from parimutuel.server.contests.truth import truths
from parimutuel.server.hubs import archived_totals, hub_ceilings, hub_names, place_names
from parimutuel.server.models import Round, read_arrays
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal
from parimutuel.server.transfer.exporting.archive_config import tasks_config
from parimutuel.server.transfer.exporting.archives import File, archive, json_file
from parimutuel.server.transfer.exporting.contest_in_hub import ContestInHub
from parimutuel.server.transfer.exporting.kept_files import KeptFiles
from parimutuel.server.transfer.exporting.metadata_export import metadata_files
from parimutuel.server.transfer.exporting.round_files import RoundFiles
from parimutuel.server.transfer.exporting.target_data import target_files

_STANDARD_TRUTHS = ("target-data/time-series", "target-data/oracle-output")


def as_zip(scope: Scope) -> StreamingHttpResponse:
    return archive(scope.hub.name, all_files(scope))


def all_files(scope: Scope) -> Iterator[File]:
    """Refuses at once, before any file is made. They are then made one at a time."""
    return _Archive(scope).files()


class _Archive:
    def __init__(self, scope: Scope) -> None:
        self._hub = scope.hub
        self._zone = scope.contest.zone_name
        self._kept = KeptFiles(scope.hub)
        self._described = scope.hub.read_config()
        own_ids = self._described.rounds if self._described else {}
        names = Round.objects.filter(contest__hub=scope.hub).values_list("name", flat=True)
        if not own_ids and not names:
            raise Refusal(409, "A hub needs at least one round.")
        self._round_ids = hub_names.round_ids(dict.fromkeys(names), own_ids)
        self._parts = [
            ContestInHub(Scope(scope.caller, contest), contest.hub_terms, self._round_ids)
            for contest in scope.hub.contests.order_by("pk")
        ]
        self._entrants = list(scope.contest.entrants.defer("record"))
        self._model_ids = hub_names.model_ids(entrant.name for entrant in self._entrants)

    def files(self) -> Iterator[File]:
        kept = self._kept
        yield from self._earlier_records()
        tasks = tasks_config(self._described, self._parts)
        admin = self._admin(tasks)
        yield from kept.replaced_by(json_file(config.ADMIN, admin))
        yield from kept.replaced_by(json_file(config.TASKS, tasks))
        yield from metadata_files(kept, self._entrants, self._model_ids, [*SERVERS_MODELS], admin)
        schema = schema_of(tasks)
        yield from self._model_output(tasks, admin, schema)
        yield from self._target_data(schema)
        yield from self._records()
        yield from self._other_kept_files()

    def _other_kept_files(self) -> Iterator[File]:
        """Each in its place, unless it could pass for one of the forecasts or the metadata."""
        models = [*self._model_ids.values(), *SERVERS_MODELS.values()]
        written = ("model-output/", *(f"model-metadata/{model}." for model in models))
        for path in self._kept.left():
            new_path = f"{ORIGINALS}/{path}" if path.startswith(written) else path
            yield self._kept.moved(path, new_path)

    def _earlier_records(self) -> Iterator[File]:
        """Those of the server that the hub came from."""
        for path in self._kept.left(f"{RECORDS}/"):
            if not path.startswith(GIVEN_TRUTH):
                yield self._kept.moved(path, path.replace(RECORDS, f"{RECORDS}/earlier", 1))

    def _admin(self, tasks: Json) -> Json:
        """Some readers look for the formats here alone, so it has each round's too."""
        admin = self._described.admin if self._described else self._parts[-1].terms.admin
        listings = [admin, *tasks["rounds"]]
        formats = [name for own in listings for name in config.as_list(own.get("file_format"))]
        formats = [name for name in dict.fromkeys(formats) if name in FORMATS]
        return upgraded_admin(admin, self._hub.title, self._zone, formats or ["csv", "parquet"])

    def _model_output(self, tasks: Json, admin: Json, schema: pa.Schema) -> Iterator[File]:
        written = {
            config.TASKS: json.dumps(tasks).encode(),
            config.ADMIN: json.dumps(admin).encode(),
        }
        described = describe_hub(written.get, Path(self._hub.name))
        stored: defaultdict[str, dict[ContestInHub, Round]] = defaultdict(dict)
        for part in self._parts:
            for round in part.tables.rounds:
                stored[self._round_ids[round.name]][part] = round
        unscored = defaultdict(list)
        for path in self._kept.left("model-output/"):
            unscored[round_in_name(Path(path).name, described.rounds)].append(path)

        for round_id in described.rounds:
            files = RoundFiles(described, schema, round_id, stored[round_id])
            yield from files.of_server()
            counted = files.counted()
            for name, uploads in counted.items():
                yield from files.of_model(self._model_ids[name], uploads)
            yield from self._unscored_files(files, unscored[round_id], set(counted))

    def _unscored_files(
        self, files: RoundFiles, paths: list[str], done: set[str]
    ) -> Iterator[File]:
        """`done` names the models that have their file for this round."""
        for path in paths:
            _, name, file_name = path.split("/")
            if not files.is_closed:
                self._kept.take(path)  # It is sealed.
            elif name not in done and (data := self._kept.take(path)):
                done.add(name)
                yield from files.of_kept(self._model_ids.get(name, name), file_name, data)

    def _target_data(self, schema: pa.Schema) -> Iterator[File]:
        """The hub's own files, unless the truth here is no longer just what they hold."""
        kept = self._kept
        standard = [path for start in _STANDARD_TRUTHS for path in kept.left(start)]
        were_read = standard and not kept.left(GIVEN_TRUTH)
        if were_read and all(map(_has_imported_truth_only, self._parts)):
            if own := kept.read(config.TARGET_DATA):
                about = parse_json(own, Path(config.TARGET_DATA))
                about |= schema_version("target-data")
                yield from kept.replaced_by(json_file(config.TARGET_DATA, about))
            return
        for path in [*standard, *kept.left(config.TARGET_DATA)]:
            yield kept.moved(path, f"{ORIGINALS}/{path}")
        yield from target_files([part for part in self._parts if part.tables.rounds], schema)

    def _records(self) -> Iterator[File]:
        for part in self._parts:
            for file in part.tables.records():
                if file.path != RECORD:  # Only a contest's own export can be replayed.
                    yield File(contest_record(part.contest.name, file.path), file.parts)
        record = {
            "format": FORMAT,
            "release": __version__,
            "name": self._hub.name,
            "title": self._hub.title,
            "description": self._hub.description,
            "zone": self._zone,
            "contests": [part.contest.name for part in self._parts],
            "ceilings": hub_ceilings.for_archive(part.contest for part in self._parts),
            "names": place_names.for_archive(part.contest for part in self._parts),
            "totals": archived_totals.for_archive(part.contest for part in self._parts),
            "rounds": self._round_ids,
            "models": self._model_ids,
        }
        yield json_file(HUB_RECORD, record)


def _has_imported_truth_only(part: ContestInHub) -> bool:
    """From one import, since a later one's files may lack the versions that an earlier had."""
    stored = part.contest.observations
    if stored.count() > 1 or stored.exclude(file=None).exists():
        return False
    for round in part.tables.rounds:
        if last := round.truths.last():
            if not round.imported_truth_id:
                return False
            imported = read_arrays(round.imported_truth_id)["y"]
            if not np.array_equal(truths.read_known(last).given, imported, equal_nan=True):
                return False
    return True
