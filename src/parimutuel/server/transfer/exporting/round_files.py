"""One round of a whole hub's archive: a file for each model, with every target."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Mask
from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.archive_record import SERVERS_MODELS
from parimutuel.inputs.hub.config.column_types import as_typed
from parimutuel.inputs.hub.model_files import ModelFile, read_model_file, write_model_file
from parimutuel.inputs.hub.terms import LONG_COLUMNS
from parimutuel.server.contests import damage
from parimutuel.server.models import DamagedError, Round, Submission, read_bytes
from parimutuel.server.transfer.exporting.archives import File
from parimutuel.server.transfer.exporting.contest_in_hub import ContestInHub
from parimutuel.server.transfer.exporting.kept_files import set_aside

_Counted = dict[ContestInHub, Submission]  # One model's uploads.


class RoundFiles:
    """`rounds` has this round in each contest that has it. `hub` is the archive's own config."""

    def __init__(
        self, hub: config.Hub, schema: pa.Schema, round_id: str, rounds: dict[ContestInHub, Round]
    ) -> None:
        self._hub = hub
        self._id = round_id
        self._rounds = rounds
        self._formats = hub.rounds[round_id].file_formats
        self._columns = hub.rounds[round_id].columns
        self._schema = pa.schema(map(schema.field, [*self._columns, *LONG_COLUMNS]))
        self._closed = {part: round for part, round in rounds.items() if round.published}
        self.is_closed = len(self._closed) == len(rounds)

    def of_server(self) -> Iterator[File]:
        for name, model in SERVERS_MODELS.items():
            tables = []
            n_samples = 0
            for part, round in self._closed.items():
                if table := part.published(round, name, n_samples):
                    tables.append(self._typed(table))
                    if part.terms.sampling:
                        n_samples += len(table["output_type_id"].unique())
            yield from self._written(model, tables)

    def counted(self) -> dict[str, _Counted]:
        """By the model's name."""
        by_model: defaultdict[str, _Counted] = defaultdict(dict)
        for part, round in self._closed.items():
            for submission in part.scope.counted(round):
                if not submission.is_damaged:
                    by_model[submission.entrant.name][part] = submission
        return by_model

    def of_model(self, model: str, counted: _Counted) -> Iterator[File]:
        """Its file as it came, if all of that may be shown and the hub's tools can read it.

        Otherwise each target's rows come from the upload that counted there.
        """
        uploads = {upload.file_id: upload for upload in counted.values()}
        tables = []
        for upload in uploads.values():
            own = [part for part in counted if counted[part].file_id == upload.file_id]
            data = _read_unless_damaged(upload)
            file = read_model_file(upload.file_name, data, self._schema)
            is_whole = len(uploads) == 1 and self._is_shown_whole(upload, own)
            if file and not upload.is_imported and not self._is_spelled_as_listed(file.rows):
                file = None
            if file and is_whole and self._suits(file):
                yield File(self._path(model, file.file_format), [data])
                return
            if file:
                tables.append(file.rows if is_whole else file.rows.filter(_are_of(file.rows, own)))
            else:
                tables += [self._as_read(part, counted[part]) for part in own]
            if data and is_whole and upload.is_imported:  # An upload may hold more than was meant.
                yield set_aside(f"model-output/{model}/{upload.file_name}", data)
        yield from self._written(model, tables)

    def of_kept(self, model: str, name: str, data: bytes) -> Iterator[File]:
        """An imported file of which no contest took anything."""
        file = read_model_file(name, data, self._schema)
        if file and self._suits(file):
            yield File(self._path(model, file.file_format), [data])
            return
        yield set_aside(f"model-output/{model}/{name}", data)
        yield from self._written(model, [file.rows] if file else [])

    def _is_shown_whole(self, upload: Submission, own: list[ContestInHub]) -> bool:
        """A file that was sent to one contest may have rows for others, which never counted."""
        if not self.is_closed:
            return False
        if upload.is_imported:
            return True
        left_out = Submission.objects.filter(receipt=upload.receipt, n_answered=0)
        return len(own) + left_out.count() == len(self._rounds)

    def _suits(self, file: ModelFile) -> bool:
        return file.is_exact and file.file_format in self._formats

    def _is_spelled_as_listed(self, rows: pa.Table) -> bool:
        """A contest takes 6 for the location 06, but a hub does not."""
        for name in self._columns:
            listed = self._hub.values[name]
            cells = rows[name].unique().drop_null().cast(pa.string()).to_pylist()
            if listed and not {self._hub.spell(name, cell) for cell in cells} <= {"", *listed}:
                return False
        return True

    def _as_read(self, part: ContestInHub, upload: Submission) -> pa.Table:
        """From the predictions that the contest stored."""
        answers = damage.read_unless_damaged(upload.answers_id)
        if answers is None or not len(answers[0]):
            return self._schema.empty_table()
        return self._typed(part.terms.long(part.tasks(self._rounds[part]), *answers))

    def _typed(self, table: pa.Table) -> pa.Table:
        """With all the round's columns."""
        columns = {
            name: table[name] if name in table.column_names else pa.nulls(len(table))
            for name in self._schema.names
        }
        if self._schema.field("value").type == pa.int32():
            columns["value"] = pc.round(table["value"])
        return as_typed(pa.table(columns), self._schema)

    def _written(self, model: str, tables: Sequence[pa.Table]) -> Iterator[File]:
        if any(map(len, tables)):
            file_format, data = write_model_file(pa.concat_tables(tables), self._formats)
            yield File(self._path(model, file_format), [data])

    def _path(self, model: str, file_format: str) -> str:
        return f"model-output/{model}/{self._id}-{model}.{file_format}"


def _read_unless_damaged(upload: Submission) -> bytes:
    with suppress(DamagedError):
        return read_bytes(upload.file_id)
    return b""


def _are_of(rows: pa.Table, parts: list[ContestInHub]) -> Mask:
    """Which rows are for the targets and output types of these contests."""
    is_own = np.zeros(len(rows), bool)
    for part in parts:
        wanted = part.terms.target_keys | {"output_type": part.terms.output_type}
        matches = [
            pc.equal(rows[name].cast(pa.string()), cell).fill_null(False).to_numpy()
            for name, cell in wanted.items()
        ]
        is_own |= np.logical_and.reduce(matches)
    return is_own
