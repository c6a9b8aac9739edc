"""What an entrant's page says of its uploads: which counts, and which earned its public score."""

from dataclasses import dataclass

from django.core.paginator import Paginator

from parimutuel.server.contests import submissions
from parimutuel.server.models import Submission
from parimutuel.server.people.access import Scope
from parimutuel.server.scoring.public_scores import own_public_scores

RECEIPTS_A_PAGE = 20


@dataclass(frozen=True)
class Line:
    submission: Submission
    number: int  # Among the entrant's uploads, since their files often have one name.
    counts: bool
    is_readable: bool
    is_scored: bool  # On a fixed test set's public rows.
    public_score: float | None  # Its own, if it moved the score shown.

    @property
    def name(self) -> str:
        if self.is_readable:
            return f"upload {self.number} ({self.submission.file_name})"
        return f"upload {self.number}"


class Receipts:
    def __init__(self, scope: Scope, page_number: str | None) -> None:
        entrant = scope.entrant
        counting = submissions.counting(entrant.submissions.all())
        scores = own_public_scores(entrant)
        uploads = entrant.submissions.select_related("round")
        lines = [
            Line(
                upload,
                number,
                counts=upload.pk in counting,
                is_readable=scope.may_read(upload),
                is_scored=upload.pk in scores,
                public_score=scores.get(upload.pk),
            )
            for number, upload in enumerate(uploads, 1)
        ]
        newest_first = lines[::-1]
        self.page = Paginator(newest_first, RECEIPTS_A_PAGE).get_page(page_number)
        self.counting_by_round = {line.submission.round_id: line for line in lines if line.counts}
        # The upload that earned the public score now shown.
        self.best = next((line for line in newest_first if line.public_score is not None), None)
