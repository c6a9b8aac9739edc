"""A whole contest as plain tables."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from django.http import StreamingHttpResponse

from parimutuel.core.arrays import Floats, Integers
from parimutuel.inputs.export import FORMAT, RECORD, truth_names
from parimutuel.inputs.hub.archive_record import CEILINGS, NAMES
from parimutuel.inputs.hub.truth import AS_OF
from parimutuel.server.contests import (
    attachments,
    ceilings,
    contest_setup,
    damage,
    id_names,
    totals,
)
from parimutuel.server.contests.answer_files import id_columns
from parimutuel.server.contests.market_terms import terms_of
from parimutuel.server.contests.truth import observations, truths
from parimutuel.server.models import (
    Attachment,
    Contest,
    DamagedError,
    Entrant,
    Round,
    Submission,
    Truth,
    read_arrays,
    read_bytes,
)
from parimutuel.server.people.access import Scope
from parimutuel.server.transfer import downloads
from parimutuel.server.transfer.exporting.archives import File, archive, json_file
from parimutuel.tables.header import fold
from parimutuel.tables.write import Column, csv_bytes

_Cell = str | bool | datetime | None
_Cells = np.ndarray | str  # A column's cells, or one text for all of its rows.


class TruthChange(NamedTuple):
    """A version of a round's truth, and the rows in which it differs from the one before."""

    truth: Truth
    known: truths.Known
    rows: Integers


def plain_archive(scope: Scope) -> StreamingHttpResponse:
    return archive(scope.contest.name, plain_files(scope))


def plain_files(scope: Scope) -> Iterator[File]:
    """They hold nothing that the caller could not download a file at a time."""
    tables = Tables(scope)
    yield _csv_in_parts("predictions.csv", tables.predictions())
    yield from tables.records()


class Tables:
    """Each large table comes in parts, of which only one is in memory at a time."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._contest = scope.contest
        self._target = scope.contest.target
        self.rounds = list(self._contest.rounds.all())
        self.published = [round for round in self.rounds if round.published]
        used = (round.totals_id for round in self.published if round.totals_id)
        self._used_totals = list(dict.fromkeys(used))
        self._own_names = set(map(fold, self._contest.id_columns + self._target.columns))
        self._added_names: dict[str, str] = {}  # As written, by the usual name.

    def predictions(self) -> Iterator[list[Column]]:
        """With the deadline and the latest truth, so that `forecast` can take it as it is."""
        for round in self.published:
            questions = round.read_questions()
            y = self._latest_truth(round)
            for entrant, rows, values in self.answers(round):
                yield self._columns(
                    round,
                    questions.take(rows),
                    values,
                    closes=round.closes.isoformat(),
                    entrant=entrant.name,
                    **self._truth_cells(y[rows]),
                    disqualified=np.full(len(rows), entrant.is_disqualified),
                )

    def answers(self, round: Round) -> Iterator[tuple[Entrant, Integers, Floats]]:
        """Of the uploads that count. `receipts.csv` says which are left out as damaged."""
        for submission in self._exported(round):
            if answers := damage.read_unless_damaged(submission.answers_id):
                yield submission.entrant, *answers

    def records(self, hub: Mapping[str, object] | None = None) -> Iterator[File]:
        """All but the entrants' predictions. `hub` says where a hub's folder has those."""
        contest = self._contest
        about = contest_setup.describe(contest)
        yield json_file("contest.json", {**about, "description": contest.description})
        yield File("standings.csv", [downloads.standings_csv(contest)])
        yield self._rounds_file()
        yield self._receipts_file()
        yield self._log_file()
        yield _csv_in_parts("questions.csv", self._questions())
        yield _csv_in_parts("market.csv", self._market())
        yield _csv_in_parts("truth.csv", self._truth())
        if contest.observations.exists() and self._scope.is_organiser:
            yield File("observations.csv", [_observations_csv(contest)])
        if data := ceilings.as_csv(contest):
            yield File(CEILINGS, [data])
        if data := id_names.as_csv([contest]):
            yield File(NAMES, [data])
        if contest.totals_id:
            yield File(totals.FILE_NAME, [totals.as_csv(contest.totals_id)])
        for attachment in attachments.current(contest):
            yield _attached_file(attachment)
        # Last, since the tables settle the names of the added columns.
        yield json_file(RECORD, {**about, **self._how_it_was_made(), "hub": hub})

    def truth_changes(self, round: Round) -> Iterator[TruthChange]:
        """Every version, oldest first."""
        if not self._scope.may_read_truth(round):
            return
        before = None
        for truth in round.truths.all():
            known = truths.read_known(truth)
            yield TruthChange(truth, known, truths.changed_rows(before, known))
            before = known

    def _exported(self, round: Round) -> list[Submission]:
        return [upload for upload in self._scope.counted(round) if not upload.is_damaged]

    def _how_it_was_made(self) -> dict[str, object]:
        """What it takes to make each round's market again from the export."""
        entrant_names = dict(self._contest.entrants.values_list("pk", "name"))
        return {
            "format": FORMAT,
            "added": self._added_names,
            "rounds": [self._how_round_was_made(round, entrant_names) for round in self.published],
            "totals": list(map(totals.stored_in, self._used_totals)),
            "n_damaged": self._contest.damaged_uploads.count(),
            "levels": self._target.levels,
            "parts": self._target.parts,
            "compound": terms_of(self._contest).compound,
            "from_hub": bool(self._contest.hub_id),
            "value": terms_of(self._contest).values.as_config(),
        }

    def _how_round_was_made(self, round: Round, entrant_names: dict[int, str]) -> dict[str, object]:
        made_from = json.loads(read_bytes(round.made_from_id))
        earlier = [other for other in self.published if other.closes < round.closes]
        return {
            "name": round.name,
            "closes": round.closes.isoformat(),
            "questions": round.n_questions,
            "counted": [submission.entrant.name for submission in self._exported(round)],
            "entrants": [entrant_names[key] for key in made_from["entrants"]],
            "unseen": [other.name for other in earlier if other.pk not in made_from["rounds"]],
            "learned": made_from["learned"],
            "totals": self._used_totals.index(round.totals_id) if round.totals_id else None,
            "release": made_from["release"],
        }

    def _rounds_file(self) -> File:
        rows = [(round.name, round.opens, round.closes, round.published) for round in self.rounds]
        return _csv_of_rows("rounds.csv", ["round", "opened", "closes", "published"], rows)

    def _receipts_file(self) -> File:
        rows = []
        for round in self.rounds:
            for submission in self._scope.receipts(round):
                entrant = submission.entrant.name
                receipt = str(submission.receipt)
                counted = submission.is_counted if round.published else None
                sha256 = submission.file_id if self._scope.may_read(submission) else None
                rows.append(
                    (
                        round.name,
                        entrant,
                        receipt,
                        submission.arrived,
                        counted,
                        sha256,
                        submission.is_damaged,
                        submission.entrant.is_disqualified,
                    )
                )
        header = ["round", "entrant", "receipt", "arrived", "counted", "sha256"]
        header += ["damaged", "disqualified"]
        return _csv_of_rows("receipts.csv", header, rows)

    def _log_file(self) -> File:
        oldest_first = self._contest.entries.reverse()
        rows = list(oldest_first.values_list("at", "actor__username", "text"))
        return _csv_of_rows("log.csv", ["at", "actor", "text"], rows)

    def _questions(self) -> Iterator[list[Column]]:
        for round in self.rounds:
            yield self._columns(round, round.read_questions())

    def _market(self) -> Iterator[list[Column]]:
        for round in self.published:
            market = read_arrays(round.combined_id)["market"]
            yield self._columns(round, round.read_questions(), market)

    def _truth(self) -> Iterator[list[Column]]:
        for round in self.rounds:
            questions = round.read_questions()
            for truth, known, rows in self.truth_changes(round):
                whole = self._truth_cells(known.y) | downloads.about_truth(self._contest, known)
                changed = {name: cells[rows] for name, cells in whole.items()}
                recorded = truth.recorded.isoformat()
                yield self._columns(round, questions.take(rows), **changed, recorded=recorded)

    def _latest_truth(self, round: Round) -> Floats:
        last = round.truths.last()
        if last:
            return truths.read_known(last).y
        return np.full((round.n_questions, *self._target.truth_shape), np.nan)

    def _truth_cells(self, y: Floats) -> dict[str, np.ndarray]:
        names = truth_names(self._target)
        return dict(zip(names, downloads.truth_cells(self._contest, y), strict=True))

    def _columns(
        self, round: Round, ids: pa.Table, predictions: Floats | None = None, **added: _Cells
    ) -> list[Column]:
        """One part of a table: the round's name, the ids, any predictions, and then `added`."""
        columns = [self._added_column("round", round.name, len(ids)), *id_columns(ids)]
        if predictions is not None:
            columns.extend(map(Column, self._target.columns, predictions.T))
        for name, cells in added.items():
            columns.append(self._added_column(name, cells, len(ids)))
        return columns

    def _added_column(self, usual_name: str, cells: _Cells, n_rows: int) -> Column:
        name = usual_name
        while fold(name) in self._own_names:  # The contest's own columns keep their names.
            name += "_"
        self._added_names[usual_name] = name
        if isinstance(cells, str):
            return Column(name, pa.repeat(cells, n_rows))
        return Column(name, cells)


def _observations_csv(contest: Contest) -> bytes:
    """Every version, also of those that no round asks for."""
    history = observations.read_history(contest)
    ids = observations.ids_of(contest, history)
    columns = [Column(name.strip(), history[name].to_numpy(object)) for name in ids]
    y = history[contest.target.truth_columns].to_numpy().reshape(-1, *contest.target.truth_shape)
    columns += map(Column, truth_names(contest.target), downloads.truth_cells(contest, y))
    known_at = history[observations.KNOWN_AT].dt.strftime("%Y-%m-%dT%H:%M:%S+00:00")
    added = {
        "as_of": history[AS_OF].dt.strftime("%Y-%m-%d").fillna("").to_numpy(object),
        "known_at": known_at.to_numpy(object),
        "provisional": history[observations.IS_PROVISIONAL].to_numpy(bool),
    }
    return csv_bytes([*columns, *map(Column, added, added.values())])


def _attached_file(attachment: Attachment) -> File:
    try:
        return File(f"files/{attachment.name}", [read_bytes(attachment.file_id)])
    except DamagedError as error:
        return File(f"files/{attachment.name}.damaged.txt", [f"{error}\n".encode()])


def _csv_of_rows(path: str, header: list[str], rows: Sequence[Sequence[_Cell]]) -> File:
    columns = []
    for position, name in enumerate(header):
        cells = [row[position] for row in rows]
        written = [cell.isoformat() if isinstance(cell, datetime) else cell for cell in cells]
        columns.append(Column(name, written))
    return File(path, [csv_bytes(columns)])


def _csv_in_parts(path: str, parts: Iterable[list[Column]]) -> File:
    def with_one_header() -> Iterator[bytes]:
        for number, columns in enumerate(parts):
            text = csv_bytes(columns)
            if number > 0:
                _header, _, text = text.partition(b"\n")
            yield text

    return File(path, with_one_header())
