"""What entrants are told while a fixed test set is open: the Ladder, on the public rows alone."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.evaluation.skill import ladder
from parimutuel.server.contests.truths import Known
from parimutuel.server.models import Contest, Round, Submission, Truth, read_answers, read_arrays
from parimutuel.workflows.closed_rounds import answers_at


def score_public_rows(
    round: Round, truth: Truth, uploads: list[Submission]
) -> tuple[dict[str, Any], dict[int, Any]]:
    """The standings, and for each entrant the score shown after each of its uploads."""
    by_entrant = defaultdict(list)
    for upload in uploads:
        by_entrant[upload.entrant_id].append(upload)
    bests, records = [], {}
    for key, own in by_entrant.items():
        shown = _shown(round.contest, truth.arrays_id, tuple(it.answers_id for it in own))
        if not np.isnan(shown[-1]):
            first = own[int(np.argmax(shown == shown[-1]))]
            bests.append((shown[-1], first.arrived, key))
            records[key] = {"shown": {str(it.receipt): x for it, x in zip(own, shown, strict=True)}}
    entrants = [
        {"id": key, "rank": rank, "score": score}
        for rank, (score, _, key) in enumerate(sorted(bests), 1)
    ]
    return {"entrants": entrants}, records


@lru_cache(maxsize=10_000)
def _shown(contest: Contest, truth: str, uploads: tuple[str, ...]) -> Floats:
    """Blobs are named by their content, so only an entrant with a new upload costs anything."""
    known, kind = Known(**read_arrays(truth)), contest.kind
    rows = np.flatnonzero(known.is_public & known.is_scored)
    if not rows.size:
        return np.full(len(uploads), np.nan)

    def losses(predictions: Floats) -> Floats:
        return kind.losses(*kind.as_cases(predictions[:, None], known.y[rows]), contest.score)[:, 0]

    # A mean over the rows that an entrant chose would give their truths away.
    blank = losses(np.tile(kind.base_rate(known.y[rows]), (len(rows), 1)))
    each = [losses(answers_at(*read_answers(it), rows, len(known.y))) for it in uploads]
    return ladder(each, blank=blank)
