"""The rounds that a contest's market learns from."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Generic

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Integers, answered
from parimutuel.core.parallel import at_most_rows
from parimutuel.inputs.hub.config import ISO_DATE
from parimutuel.inputs.questions import joined
from parimutuel.workflows.contest.closed_rounds import ClosedRound, Entrant, Entries, Terms
from parimutuel.workflows.contest.timeline import Past

# An id column may name series if this share of its values were already there some rounds before.
_RECURRING = 0.8
ROUNDS_BACK = 4


class RoundHistory(Generic[Entrant]):
    """Earlier rounds, each read only if asked for, with the truth as it stood at the deadline.

    On a fixed test set, the history is the round's own public rows.
    """

    def __init__(
        self,
        round: ClosedRound[Entrant],
        earlier: Sequence[ClosedRound[Entrant]],
        entrants: Sequence[Entrant],
        terms: Terms,
        *,
        known_by: datetime | None = None,
    ) -> None:
        self._deadline = known_by or round.closes
        self._entrants = entrants
        self._terms = terms
        self.rounds = [round] if terms.is_fixed else earlier
        self._numbers = {other.name: number for number, other in enumerate(self.rounds, 1)}
        closes = [other.closes.astimezone(UTC).replace(tzinfo=None) for other in self.rounds]
        self._closes = np.array(closes, "M8[us]")
        self._read: dict[str, tuple[Integers, Past]] = {}
        now = round.read_questions()
        # Such questions are series from the first round on, before any id could recur.
        has_horizons = "horizon" in map(str.lower, now.column_names)
        self.is_about_time = terms.is_from_hub or (has_horizons and not terms.is_fixed)
        self.keys: list[str] = []
        if earlier:
            self.keys = find_keys(now, earlier[-ROUNDS_BACK:][0].read_questions(), terms)
        has_one_question = round.n_questions == 1 and not terms.is_fixed
        self.may_be_series = self.is_about_time or bool(self.keys) or has_one_question

    def series_of(self, questions: pa.Table) -> list[str] | None:
        return joined(questions.select(self.keys)).to_pylist() if self.keys else None

    def newest_first(self) -> Iterator[Past]:
        for round in reversed(self.rounds):
            yield self.read(round)[1]

    def read(self, round: ClosedRound[Entrant]) -> tuple[Integers, Past]:
        """The questions that are used, and their rows."""
        if round.name not in self._read:
            self._read[round.name] = self._read_past(round)
        return self._read[round.name]

    def _read_past(self, round: ClosedRound[Entrant]) -> tuple[Integers, Past]:
        target = self._terms.target
        y = np.full((round.n_questions, *target.truth_shape), np.nan)
        delay = np.zeros(round.n_questions, np.intp)
        if known := round.read_truth(self._deadline):
            y = known.y
            n_closed_first = np.searchsorted(self._closes, known.since, "right")
            delay = np.maximum(n_closed_first - self._numbers.get(round.name, len(self.rounds)), 0)
        # A series' open rounds are part of its history; other questions need their truth.
        rows = np.flatnonzero(answered(y) | self.may_be_series)
        entries = Entries(round, self._entrants, target)
        rows = rows[at_most_rows(len(rows), entries.most_rows)]
        series = self.series_of(round.read_questions().take(rows)) if len(rows) else None
        return rows, Past(entries.marginals_at(rows), y[rows], series, delay[rows])


def find_keys(now: pa.Table, before: pa.Table, terms: Terms) -> list[str]:
    """The id columns that name series, given a round's questions and an earlier round's."""
    return [name for name in now.column_names if _is_key(name, now, before, terms)]


def _is_key(name: str, now: pa.Table, before: pa.Table, terms: Terms) -> bool:
    """A hub's places and horizons name series, however many of them are new."""
    if _are_moving_dates(now[name], before[name]):
        return False
    is_declared = terms.is_from_hub or name.lower() == "horizon"
    return is_declared or _recurs(now[name], before[name])


def _are_moving_dates(now: pa.ChunkedArray, before: pa.ChunkedArray) -> bool:
    """The dates that are forecast overlap from round to round, but move on."""
    return bool(ISO_DATE.match(now[0].as_py())) and not now.unique().equals(before.unique())


def _recurs(now: pa.ChunkedArray, before: pa.ChunkedArray) -> bool:
    return bool(np.mean(np.asarray(pc.is_in(now.unique(), before.unique()))) >= _RECURRING)
