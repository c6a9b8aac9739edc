"""What entrants are told while a fixed test set is open: the Ladder, on the public rows alone."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.state import State
from parimutuel.evaluation.whole_sets import public_scores
from parimutuel.server.contests.damage import read_answers
from parimutuel.server.contests.truth.truths import Known
from parimutuel.server.models import Entrant, Round, Submission, Truth
from parimutuel.targets.target import KINDS
from parimutuel.workflows.contest.closed_rounds import answers_at


def score_public_rows(
    round: Round, truth: Truth, uploads: list[Submission]
) -> tuple[State, dict[int, State]]:
    """The standings, and for each entrant the score shown after each of its uploads."""
    by_entrant = defaultdict(list)
    for upload in uploads:
        by_entrant[upload.entrant_id].append(upload)
    contest = round.contest
    sign = -1 if contest.metric.higher_is_better else 1
    bests = []
    records = {}
    for key, own in by_entrant.items():
        blobs = tuple(upload.answers_id for upload in own)
        shown = _shown(
            contest.kind_name, tuple(contest.parts), contest.score, truth.arrays_id, blobs
        )
        if not np.isnan(shown[-1]):
            first_with_it = own[int(np.argmax(shown == shown[-1]))]
            bests.append((sign * shown[-1], first_with_it.arrived, key))
            receipts = [str(upload.receipt) for upload in own]
            records[key] = {"shown": dict(zip(receipts, shown, strict=True))}
    entrants = [
        {"id": key, "rank": rank, "score": sign * cost}
        for rank, (cost, _, key) in enumerate(sorted(bests), 1)
    ]
    return {"entrants": entrants}, records


def own_public_scores(entrant: Entrant) -> dict[int, float | None]:
    """By key, for each upload that has been scored: its own score if it moved the one shown.

    Any other has None, so this tells no more than the scores shown after each upload do.
    """
    shown = entrant.record.get("shown")
    if not shown:
        return {}
    scores = {}
    before = None
    for key, receipt in entrant.submissions.values_list("pk", "receipt"):
        if str(receipt) in shown:
            after = shown[str(receipt)]
            scores[key] = None if after == before else after
            before = after
    return scores


@lru_cache(maxsize=10_000)
def _shown(
    kind: str, parts: tuple[str, ...], score: str, truth: str, uploads: tuple[str, ...]
) -> Floats:
    """Blobs are named by their content, so only an entrant with a new upload costs anything."""
    known = Known.stored_in(truth)
    rows = np.flatnonzero(known.is_public & known.is_scored)
    if not rows.size:
        return np.full(len(uploads), np.nan)
    each = (answers_at(*read_answers(upload), rows, len(known.y)) for upload in uploads)
    target = KINDS[kind].of_parts(list(parts))
    return public_scores(target, target.find_metric(score), each, known.y[rows])
