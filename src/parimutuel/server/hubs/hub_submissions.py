"""Taking a team's file for all of a hub's contests at once, or for none."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.core.files.uploadedfile import UploadedFile

from parimutuel.core.checks import listed
from parimutuel.server.contests import submissions
from parimutuel.server.contests.submissions import Part
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.hubs.weekly_files import WeeklyFile, read_weekly_file
from parimutuel.server.models import Submission
from parimutuel.server.people.access import Scope


@dataclass(frozen=True)
class Receipt:
    """One upload, as each contest has it. One that was sent to a single contest has one part."""

    parts: list[Submission]
    counting: list[Submission]  # Those that count, as things stand.

    @property
    def first(self) -> Submission:
        return self.parts[0]

    @property
    def answering(self) -> list[Submission]:
        return [part for part in self.parts if part.n_answered]

    @property
    def n_answered(self) -> int:
        return sum(part.n_answered for part in self.parts)

    def is_shown_to(self, scope: Scope) -> bool:
        return all(map(scope.may_read, self.answering))


def check(
    scope: Scope, file: UploadedFile, round_name: str | None, arrived: datetime
) -> WeeklyFile:
    """As `submit` would, but storing nothing and spending no quota."""
    _, weekly, _ = _read(scope, file, round_name, arrived)
    return weekly


def submit(
    scope: Scope, file: UploadedFile, round_name: str | None, arrived: datetime
) -> tuple[Receipt, list[str]]:
    """When this returns, the file is on disk, in place of the model's earlier ones for the round.

    A contest that the file leaves out gets a part with no answers, so nothing earlier counts there.
    """
    upload, weekly, parts = _read(scope, file, round_name, arrived)
    return _receipt_of(submissions.store(parts, upload, arrived)), weekly.notes


def _read(
    scope: Scope, file: UploadedFile, round_name: str | None, arrived: datetime
) -> tuple[Upload, WeeklyFile, list[Part]]:
    submissions.require_qualified(scope.entrant)
    submissions.spend_rate(scope.entrant)
    upload = Upload.of(file)
    weekly = read_weekly_file(scope.hub, upload, round_name, arrived)
    parts = []
    for round, answers in weekly.answers.items():
        if len(answers.rows) or round.is_open_at(arrived):
            submissions.require_in_time(round, arrived)
            parts.append(Part(scope.entrant_in(round.contest), round, answers))
    weekly.notes.extend(_note_withdrawn(parts))
    return upload, weekly, parts


def _note_withdrawn(parts: list[Part]) -> list[str]:
    names = [
        round.contest.name
        for entrant, round, answers in parts
        if not len(answers.rows) and submissions.counting(round.submissions.filter(entrant=entrant))
    ]
    if not names:
        return []
    return [f"This file leaves out {listed(names)}, so with it no earlier upload counts there."]


def _receipt_of(parts: list[Submission]) -> Receipt:
    rivals = Submission.objects.filter(
        round__in=[part.round for part in parts], entrant__identity=parts[0].entrant.identity
    )
    return _as_receipt(parts, submissions.counting(rivals))


def own_receipts(scope: Scope) -> list[Receipt]:
    """Those of the scope's model, oldest first."""
    uploads = Submission.objects.filter(entrant__identity=scope.entrant.identity)
    counting = submissions.counting(uploads)
    uploads = uploads.select_related("entrant", "round").prefetch_related("round__contest")
    uploads = uploads.defer("entrant__record")
    by_receipt: defaultdict[UUID, list[Submission]] = defaultdict(list)
    for upload in uploads:
        by_receipt[upload.receipt].append(upload)
    return [_as_receipt(parts, counting) for parts in by_receipt.values()]


def _as_receipt(parts: list[Submission], counting: set[int]) -> Receipt:
    return Receipt(parts, [part for part in parts if part.pk in counting])
