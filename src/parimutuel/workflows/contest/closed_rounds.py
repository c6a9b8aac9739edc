"""A contest's closed rounds, whether a server or an export holds them."""

from collections.abc import Hashable, Sequence
from datetime import datetime
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats, Integers
from parimutuel.inputs.export import KnownTruth
from parimutuel.inputs.hub.terms import Values
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target

MOST_NUMBERS = 20_000_000  # In one array.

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

    def in_parts(self, rows: Integers) -> list[Integers]:
        starts = range(0, len(rows), self.most_rows)
        return [rows[start : start + self.most_rows] for start in starts]

    def at(self, rows: Integers) -> Floats:
        """Shape (rows, entrants, *target.shape), with NaN for abstentions."""
        shape = self._target.shape
        predictions = np.full((len(rows), len(self._entrants), *shape), np.nan)
        for i, entrant in enumerate(self._entrants if len(rows) else []):
            if answers := self._round.read_answers(entrant):
                own = answers_at(*answers, rows, self._round.n_questions)
                predictions[:, i] = own.reshape(len(rows), *shape)
        return predictions

    def marginals_at(self, rows: Integers) -> Floats:
        return self._target.marginals(self.at(rows))


def answers_at(given: Integers, values: Floats, rows: Integers, n_questions: int) -> Floats:
    """One submission's predictions for the questions at `rows`."""
    if np.array_equal(given, rows):
        return values
    place = np.full(n_questions, -1)
    place[given] = np.arange(len(given))
    return np.where(place[rows, None] < 0, np.nan, values[place[rows]])
