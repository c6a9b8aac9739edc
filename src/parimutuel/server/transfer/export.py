"""A whole contest as plain tables in one archive, sent as it is made."""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from parimutuel.core.arrays import Floats, Integers
from parimutuel.inputs.export import FORMAT, RECORD
from parimutuel.server.contests import contest_setup, truths
from parimutuel.server.models import (
    Round,
    Truth,
    read_answers,
    read_arrays,
    read_bytes,
)
from parimutuel.server.people.access import Scope
from parimutuel.server.scoring.stored_rounds import target_of
from parimutuel.server.transfer import downloads
from parimutuel.tables.header import fold
from parimutuel.tables.write import Column, csv_bytes

File = tuple[str, Iterable[bytes]]  # Its path, and its bytes in parts.


def archive(name: str, files: Iterable[File]) -> Any:
    disposition = content_disposition_header(True, f"{name}.zip")
    return StreamingHttpResponse(
        _zipped(files), content_type="application/zip", headers={"Content-Disposition": disposition}
    )


def plain_archive(scope: Scope) -> Any:
    return archive(scope.contest.name, plain_files(scope))


def plain_files(scope: Scope) -> Iterator[File]:
    """They hold nothing that the caller could not download a file at a time."""
    tables = Tables(scope)
    yield "predictions.csv", _joined(tables.predictions())
    yield from tables.records()


class Tables:
    """Each table comes in parts, of which only one is in memory at a time."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._contest, self._kind = scope, scope.contest, scope.contest.kind
        self.rounds = list(self._contest.rounds.brief())
        self.published = [it for it in self.rounds if it.published]
        self._taken = set(map(fold, self._contest.id_columns + self._kind.columns))
        self._added: dict[str, str] = {}

    def records(self, hub: dict[str, Any] | None = None) -> Iterator[File]:
        """All but the entrants' predictions. `hub` says where a hub's folder has those."""
        contest = self._contest
        about = contest_setup.describe(contest) | {"description": contest.description}
        yield "contest.json", json_parts(about)
        yield "standings.csv", [downloads.standings_csv(contest)]
        rounds = [(it.name, it.opens, it.closes, it.published) for it in self.rounds]
        yield "rounds.csv", [_records(["round", "opened", "closes", "published"], rounds)]
        names = ["round", "entrant", "receipt", "arrived", "counted", "sha256"]
        yield "receipts.csv", [_records(names, list(self._receipts()))]
        log = contest.entries.reverse().values_list("at", "actor__username", "text")
        yield "log.csv", [_records(["at", "actor", "text"], list(log))]
        yield "questions.csv", _joined(self._questions())
        yield "market.csv", _joined(self._market())
        yield "truth.csv", _joined(self._truth())
        for it in contest_setup.attachments(contest):
            yield f"files/{it.name}", [read_bytes(it.file_id)]
        # Last, since the tables settle the names of the added columns.
        yield (
            RECORD,
            json_parts(contest_setup.describe(contest) | self._how_it_was_made() | {"hub": hub}),
        )

    def truth_changes(self, round: Round) -> Iterator[tuple[Truth, truths.Known, Integers]]:
        """Every version, and the rows that it changed."""
        before = None
        for truth in (
            round.truths.defer("first_values") if self._scope.may_read_truth(round) else []
        ):
            known = truths.read_known(truth)
            yield truth, known, truths.changed_rows(before, known)
            before = known

    def _how_it_was_made(self) -> dict[str, Any]:
        names, rounds = dict(self._contest.entrants.values_list("pk", "name")), []
        for round in self.published:
            made = json.loads(read_bytes(round.made_from_id))
            earlier = [it for it in self.published if it.closes < round.closes]
            rounds.append(
                {
                    "name": round.name,
                    "closes": round.closes.isoformat(),
                    "questions": round.n_questions,
                    "counted": [it.entrant.name for it in self._scope.counted(round)],
                    "entrants": [names[it] for it in made["entrants"]],
                    "unseen": [it.name for it in earlier if it.pk not in made["rounds"]],
                    "learned": made["learned"],
                    "release": made["release"],
                }
            )
        target = target_of(self._contest)
        method = {"levels": target.levels, "value": target.values.as_config()}
        return {"format": FORMAT, "added": self._added, "rounds": rounds} | method

    def _receipts(self) -> Iterator[tuple[Any, ...]]:
        for round in self.rounds:
            for it in self._scope.receipts(round):
                sha256 = it.file_id if self._scope.may_read(it) else None
                counted = it.is_counted if round.published else None
                yield round.name, it.entrant.name, str(it.receipt), it.arrived, counted, sha256

    def _questions(self) -> Iterator[list[Column]]:
        return (self._rows(round, round.read_questions()) for round in self.rounds)

    def predictions(self) -> Iterator[list[Column]]:
        """With the deadline and the latest truth, so that `forecast` can take it as it is."""
        for round in self.published:
            questions, last = round.read_questions(), round.truths.last()
            unknown = np.full((len(questions), *self._kind.truth_shape), np.nan)
            y = truths.read_known(last).y if last else unknown
            for it in self._scope.counted(round):
                rows, values = read_answers(it.answers_id)
                yield self._rows(
                    round,
                    questions.take(rows),
                    values,
                    closes=round.closes.isoformat(),
                    entrant=it.entrant.name,
                    **self._truth_cells(y[rows]),
                )

    def _market(self) -> Iterator[list[Column]]:
        for round in self.published:
            yield self._rows(
                round, round.read_questions(), read_arrays(round.combined_id)["market"]
            )

    def _truth(self) -> Iterator[list[Column]]:
        for round in self.rounds:
            questions = round.read_questions()
            for truth, known, rows in self.truth_changes(round):
                cells = self._truth_cells(known.y) | downloads.about_truth(self._contest, known)
                yield self._rows(
                    round,
                    questions.take(rows),
                    **{name: it[rows] for name, it in cells.items()},
                    recorded=truth.recorded.isoformat(),
                )

    def _truth_cells(self, y: Floats) -> dict[str, Any]:
        """A label's own name is taken by its predictions."""
        is_one = not self._kind.truth_shape
        names = ["truth"] if is_one else [f"truth_{it}" for it in self._kind.truth_columns]
        return dict(zip(names, downloads.truth_cells(self._contest, y), strict=True))

    def _rows(self, round: Round, ids: Any, values: Any = None, **more: Any) -> list[Column]:
        def added(name: str, cells: Any) -> Column:
            own = name
            while fold(own) in self._taken:  # The contest's own columns keep their names.
                own += "_"
            self._added[name] = own
            return Column(own, pa.repeat(cells, len(ids)) if isinstance(cells, str) else cells)

        columns = [added("round", round.name), *map(Column, ids.column_names, ids.columns)]
        columns += [] if values is None else map(Column, self._kind.columns, values.T)
        return columns + [added(*it) for it in more.items()]


def json_parts(data: Any) -> list[bytes]:
    return [json.dumps(data, indent=2, ensure_ascii=False).encode()]


def _records(names: list[str], rows: list[tuple[Any, ...]]) -> bytes:
    cells = [[it.isoformat() if hasattr(it, "isoformat") else it for it in row] for row in rows]
    return csv_bytes([Column(name, [row[n] for row in cells]) for n, name in enumerate(names)])


def _joined(parts: Iterable[list[Column]]) -> Iterator[bytes]:
    """As one CSV file, whose header is its first line."""
    for n, columns in enumerate(parts):
        text = csv_bytes(columns)
        yield text.partition(b"\n")[2] if n else text


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self._held: list[bytes] = []

    def write(self, data: Any) -> int:
        self._held.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        held, self._held = self._held, []
        return b"".join(held)


def _zipped(files: Iterable[File]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for name, parts in files:
            with packed.open(name, "w", force_zip64=True) as member:
                for part in parts:
                    member.write(part)
                    yield pipe.drain()
    yield pipe.drain()
