"""Closing a round: fixing the uploads that count, then publishing the market's prediction."""

import logging
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from warnings import catch_warnings

import numpy as np
import pyarrow.compute as pc
from django.db import DatabaseError, transaction
from django.db.models import F
from django.utils import timezone

from parimutuel.core.arrays import Floats, any_answered
from parimutuel.evaluation.entries import sample_rows
from parimutuel.inputs.questions import joined
from parimutuel.report.summary import plain
from parimutuel.server.downloads import shaped_as_submission
from parimutuel.server.entries import Entries
from parimutuel.server.models import Blob, Round
from parimutuel.server.rounds import SHOWN_ROWS
from parimutuel.server.truths import read_known
from parimutuel.workflows.publish import Past

# A worker that dies this often on one round is taken to be out of memory.
_MOST_ATTEMPTS = 8
# An id column names series if this share of its values were already there some rounds before.
_RECURRING, _ROUNDS_BACK = 0.8, 4

logger = logging.getLogger(__name__)


@transaction.atomic
def freeze(round: Round, settled: datetime) -> None:
    """Unless it has just been extended, count each entrant's last upload."""
    round.contest.lock()
    if Round.objects.filter(pk=round.pk, is_frozen=False, closes__lte=settled).update(
        is_frozen=True
    ):
        # Whatever has a receipt was in time, even if the clock that closed the round is behind.
        last = dict(round.submissions.values_list("entrant", "pk"))
        round.submissions.filter(pk__in=last.values()).update(is_counted=True)


def publish_round(round: Round) -> None:
    """Safe to repeat: only the first result is kept."""
    Round.objects.filter(pk=round.pk).update(attempts=F("attempts") + 1)
    counted = round.submissions.filter(is_counted=True, entrant__is_disqualified=False)
    entrants, questions = sorted(counted.values_list("entrant", flat=True)), round.read_questions()
    combined = None
    if round.attempts < _MOST_ATTEMPTS:
        try:
            combined = _combine(round, entrants, questions, learn=True)
        except DatabaseError:
            raise
        except Exception:
            logger.exception("Could not learn from the history for round %s", round.pk)
    remark = (
        "" if combined else " Learning failed, so it is a robust average; see the server's log."
    )
    combined = combined or _combine(round, entrants, questions, learn=False)
    file = Blob.of(shaped_as_submission(round, questions, combined["market"]))
    arrays, first = Blob.of_arrays(**combined), combined["market"][:SHOWN_ROWS]
    with transaction.atomic():
        round.contest.lock()
        if Round.objects.filter(pk=round.pk, published=None).update(
            published=timezone.now(),
            market_file=file.store(),
            combined=arrays.store(),
            first_predictions=[None if np.isnan(row).all() else plain(row) for row in first],
        ):
            text = f"Published the market's prediction for {round.name!r}"
            round.contest.log(
                None, f"{text}, from {len(entrants):,} of the entrants.{remark}", round
            )
            round.contest.outdate_standings()


def _combine(
    round: Round, entrants: list[int], questions: Any, *, learn: bool
) -> dict[str, Floats]:
    """The mean and the median are fixed now too, so that they know what the market knew."""
    kind, entries = round.contest.kind, Entries(round, entrants)
    shape = round.n_questions, len(kind.columns)
    combined = {name: np.full(shape, np.nan) for name in ("market", "mean", "median")}
    history = _History(round, entrants, questions)
    for part in entries.in_parts(np.arange(round.n_questions)) if entrants else []:
        predictions = entries.at(part)
        given = any_answered(predictions)
        if not given.any():
            continue
        rows, predictions = part[given], predictions[given]
        series = history.series_of(questions.take(rows))
        market = kind.publish(history if learn else [], predictions, series)
        combined["market"][rows] = market.reshape(len(rows), -1)
        with catch_warnings(action="ignore"):  # Of a label that nobody answers.
            combined["mean"][rows] = np.nanmean(predictions, axis=1)
            combined["median"][rows] = kind.tidy(np.nanmedian(predictions, axis=1))
    return combined


class _History(Sequence[Past]):
    """Earlier rounds, each read only if asked for, with the truth as it stood at the deadline.

    On a fixed test set, the history is the round's own public rows.
    """

    def __init__(self, round: Round, entrants: list[int], questions: Any) -> None:
        self._contest, self._deadline, self._entrants = round.contest, round.closes, entrants
        earlier = list(self._contest.rounds.filter(is_frozen=True, closes__lt=round.closes))
        self._rounds = [round] if self._contest.is_fixed else earlier
        self._keys: list[str] = []
        if earlier:
            before = earlier[-_ROUNDS_BACK:][0].read_questions()
            self._keys = [it for it in questions.column_names if _recurs(questions[it], before[it])]

    def series_of(self, questions: Any) -> list[str] | None:
        return joined(questions.select(self._keys)).to_pylist() if self._keys else None

    def __len__(self) -> int:
        return len(self._rounds)

    def __getitem__(self, n: Any) -> Any:
        round, y, usable = self._rounds[n], np.empty(0), np.zeros(0, bool)
        if truth := round.truths.filter(recorded__lt=self._deadline).last():
            known = read_known(truth)
            y, usable = known.y, known.is_scored & (known.is_public | (not self._contest.is_fixed))
        entries = Entries(round, self._entrants)
        rows = sample_rows(np.flatnonzero(usable), entries.most_rows)
        series = self.series_of(round.read_questions().take(rows)) if len(rows) else None
        return Past(self._contest.kind.for_methods(entries.at(rows)), y[rows], series)


def _recurs(now: Any, before: Any) -> bool:
    return bool(np.mean(np.asarray(pc.is_in(now.unique(), before.unique()))) >= _RECURRING)
