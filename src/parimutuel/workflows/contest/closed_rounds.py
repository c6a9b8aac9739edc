"""A contest's closed rounds, whether a server or an export holds them."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from datetime import datetime
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats, Integers
from parimutuel.inputs.export import KnownTruth
from parimutuel.inputs.hub.terms import Values
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target
from parimutuel.workflows.contest.spool import spooling

MOST_NUMBERS = 20_000_000  # In one array.
_MOST_PARTS_SPOOLED = 6  # That is under 1 GB.

Entrant = TypeVar("Entrant", bound=Hashable, contravariant=True)  # noqa: PLC0105


class Terms(NamedTuple):
    """What a contest asks of each question."""

    target: Target
    metric: Metric
    values: Values
    is_fixed: bool
    is_from_hub: bool
    compound: list[str] | None = None  # The id columns that a hub's sample holds fixed.

    def marginal(self) -> "Terms":
        """Those on which each question alone is weighed."""
        target = self.target
        return self._replace(target=target.marginal, metric=target.marginal_metric(self.metric))


class ClosedRound(Protocol[Entrant]):
    """A round's records, each read only when it is asked for."""

    name: str
    closes: datetime
    n_questions: int

    def read_questions(self) -> pa.Table: ...

    def read_answers(self, entrant: Entrant) -> tuple[Integers, Floats] | None:
        """The positions of the questions that it answered, and a row of numbers for each."""

    def read_truth(self, deadline: datetime) -> KnownTruth | None:
        """The truth that may be learned from at that moment."""


class Entries(Generic[Entrant]):
    """A round's predictions, as arrays of bounded size whose second axis follows `entrants`."""

    def __init__(
        self, round: ClosedRound[Entrant], entrants: Sequence[Entrant], target: Target
    ) -> None:
        self._round = round
        self._entrants = entrants
        self._target = target
        self.most_rows = max(1, MOST_NUMBERS // max(1, len(entrants) * len(target.columns)))

    def at(self, rows: Integers) -> Floats:
        """Shape (rows, entrants, *target.shape), with NaN for abstentions."""
        return self._gathered(len(rows), self._answers_at(rows))

    def in_parts(self, rows: Integers) -> Iterator[tuple[Integers, Floats]]:
        """Some of the rows at a time, with their predictions.

        The parts are of one size, since a small remainder could be judged unlike the rest.
        """
        n_parts = math.ceil(len(rows) / self.most_rows)
        parts = np.array_split(rows, n_parts) if n_parts else []
        for first in range(0, n_parts, _MOST_PARTS_SPOOLED):
            yield from self._read_once(parts[first : first + _MOST_PARTS_SPOOLED])

    def _read_once(self, parts: list[Integers]) -> Iterator[tuple[Integers, Floats]]:
        """A submission can only be unpacked whole, so later parts wait in a temporary file."""
        rows = np.concatenate(parts)
        starts = np.cumsum([0, *map(len, parts[:-1])]).tolist()
        with spooling(self._answers_at(rows)) if len(parts) > 1 else nullcontext() as spool:
            for start, part in zip(starts, parts, strict=True):
                answers = spool.read(start, len(part)) if spool else self._answers_at(part)
                yield part, self._gathered(len(part), answers)

    def _answers_at(self, rows: Integers) -> Iterator[tuple[int, Floats]]:
        """The place of each entrant that has a submission, and its rows of numbers."""
        for place, entrant in enumerate(self._entrants if len(rows) else []):
            if answers := self._round.read_answers(entrant):
                yield place, answers_at(*answers, rows, self._round.n_questions)

    def _gathered(self, n_rows: int, answers: Iterable[tuple[int, Floats]]) -> Floats:
        shape = self._target.shape
        predictions = np.full((n_rows, len(self._entrants), *shape), np.nan)
        for place, own in answers:
            predictions[:, place] = own.reshape(n_rows, *shape)
        return predictions

    def marginals_at(self, rows: Integers) -> Floats:
        return self._target.marginals(self.at(rows))


def answers_at(given: Integers, values: Floats, rows: Integers, n_questions: int) -> Floats:
    """One submission's predictions for the questions at `rows`."""
    if np.array_equal(given, rows):
        return values
    place = np.full(n_questions, -1)
    place[given] = np.arange(len(given))
    places = place[rows]
    found = values.take(places, axis=0).astype(float, copy=False)
    found[places < 0] = np.nan
    return found
