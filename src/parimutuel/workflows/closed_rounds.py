"""A contest's market, from its closed rounds: the same on a server and on an export."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Integers, answered, any_answered, median_of_given
from parimutuel.core.parallel import one_blas_thread
from parimutuel.evaluation.entries import mean_of_known, sample_rows
from parimutuel.inputs.hub.config import ISO_DATE
from parimutuel.inputs.hub.terms import Values
from parimutuel.inputs.questions import joined
from parimutuel.workflows.publish import Closing, Past, publish
from parimutuel.workflows.publish_labels import publish_labels

MOST_NUMBERS = 20_000_000  # In one array.
# An id column names series if this share of its values were already there some rounds before.
_RECURRING, _ROUNDS_BACK = 0.8, 4


class Target(NamedTuple):
    """What a contest asks of each question."""

    kind: str
    score: str
    width: int
    levels: list[float] | None
    values: Values
    is_fixed: bool


class ClosedRound(Protocol):
    """A round's records, each read only when it is asked for."""

    closes: datetime
    n_questions: int

    def read_questions(self) -> Any: ...

    def read_answers(self, entrant: Any) -> tuple[Integers, Floats] | None:
        """The positions of the questions that it answered, and its predictions."""

    def read_lessons(self, deadline: datetime) -> Floats | None:
        """The truth that may be learned from at that moment, with NaN for the rest."""


class Entries:
    """A round's predictions, as arrays of bounded size whose second axis follows `entrants`."""

    def __init__(self, round: ClosedRound, entrants: Sequence[Any], width: int) -> None:
        self._round, self._entrants, self._width = round, entrants, width
        self.most_rows = max(1, MOST_NUMBERS // max(1, len(entrants) * width))

    def in_parts(self, rows: Integers) -> list[Integers]:
        return [
            rows[start : start + self.most_rows] for start in range(0, len(rows), self.most_rows)
        ]

    def at(self, rows: Integers) -> Floats:
        """Shape (rows, entrants, width), with NaN for abstentions."""
        predictions = np.full((len(rows), len(self._entrants), self._width), np.nan)
        for i, entrant in enumerate(self._entrants if len(rows) else []):
            if answers := self._round.read_answers(entrant):
                predictions[:, i] = answers_at(*answers, rows, self._round.n_questions)
        return predictions


def answers_at(given: Integers, values: Floats, rows: Integers, n_questions: int) -> Floats:
    """One submission's predictions for the questions at `rows`."""
    place = np.full(n_questions, -1)
    place[given] = np.arange(len(given))
    return np.where(place[rows, None] < 0, np.nan, values[place[rows]])


def combine(
    round: ClosedRound,
    earlier: Sequence[ClosedRound],
    entrants: Sequence[Any],
    target: Target,
    *,
    learn: bool = True,
) -> dict[str, Floats]:
    """The market's prediction for each question, and the entrants' mean and median."""
    shape = round.n_questions, target.width
    combined = {name: np.full(shape, np.nan) for name in ("market", "mean", "median")}
    questions, entries = round.read_questions(), Entries(round, entrants, target.width)
    history = _History(round, earlier, entrants, target)
    for part in entries.in_parts(np.arange(round.n_questions)) if entrants else []:
        predictions = entries.at(part)
        if (given := any_answered(predictions)).any():
            rows, predictions = part[given], predictions[given]
            series = history.series_of(questions.take(rows))
            with one_blas_thread():
                market = _publish(history if learn else [], predictions, series, target)
            combined["market"][rows] = target.values.nearest(market.reshape(len(rows), -1))
            combined["mean"][rows] = mean_of_known(predictions)
            combined["median"][rows] = median_of_given(predictions, axis=1)
    return combined


def _publish(history: Sequence[Past], predictions: Floats, series: Any, target: Target) -> Floats:
    if target.kind == "labels":
        return publish_labels(history, predictions)
    closing = Closing(for_methods(predictions, target.kind), series)
    return publish(history, closing, kind=target.kind, levels=target.levels, score=target.score)


def for_methods(predictions: Floats, kind: str) -> Floats:
    """In the shape that the library takes."""
    return predictions[..., 0] if kind == "number" else predictions


class _History(Sequence[Past]):
    """Earlier rounds, each read only if asked for, with the truth as it stood at the deadline.

    On a fixed test set, the history is the round's own public rows.
    """

    def __init__(
        self,
        round: ClosedRound,
        earlier: Sequence[ClosedRound],
        entrants: Sequence[Any],
        target: Target,
    ) -> None:
        self._deadline, self._entrants, self._target = round.closes, entrants, target
        self._rounds = [round] if target.is_fixed else earlier
        self._read: dict[int, Past] = {}
        self._keys: list[str] = []
        if earlier:
            now, before = round.read_questions(), earlier[-_ROUNDS_BACK:][0].read_questions()
            self._keys = [it for it in now.column_names if _recurs(now[it], before[it])]

    def series_of(self, questions: Any) -> list[str] | None:
        return joined(questions.select(self._keys)).to_pylist() if self._keys else None

    def __len__(self) -> int:
        return len(self._rounds)

    def __getitem__(self, n: Any) -> Any:
        if n not in self._read:
            self._read[n] = self._as_past(self._rounds[n])
        return self._read[n]

    def _as_past(self, round: ClosedRound) -> Past:
        if (y := round.read_lessons(self._deadline)) is None:
            y = np.full(1, np.nan)
        entries = Entries(round, self._entrants, self._target.width)
        rows = sample_rows(np.flatnonzero(answered(y)), entries.most_rows)
        series = self.series_of(round.read_questions().take(rows)) if len(rows) else None
        return Past(for_methods(entries.at(rows), self._target.kind), y[rows], series)


def _recurs(now: Any, before: Any) -> bool:
    if ISO_DATE.match(now[0].as_py()) and not now.unique().equals(before.unique()):
        return False  # The dates that are forecast overlap from round to round, but move on.
    return bool(np.mean(np.asarray(pc.is_in(now.unique(), before.unique()))) >= _RECURRING)
