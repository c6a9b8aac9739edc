"""A contest's market, from its closed rounds."""

from collections.abc import Hashable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Integers, Mask, answered, any_answered
from parimutuel.core.averages import mean_of_given
from parimutuel.core.parallel import at_most_rows, one_blas_thread
from parimutuel.inputs.export import KnownTruth
from parimutuel.inputs.hub.config import ISO_DATE
from parimutuel.inputs.hub.terms import Values
from parimutuel.inputs.questions import joined
from parimutuel.targets.metric import Metric
from parimutuel.targets.screen import Wild
from parimutuel.targets.target import Target
from parimutuel.workflows.contest.publish import Published, publish
from parimutuel.workflows.contest.timeline import Past, Timeline

MOST_NUMBERS = 20_000_000  # In one array.
# An id column may name series if this share of its values were already there some rounds before.
_RECURRING = 0.8
_ROUNDS_BACK = 4

Entrant = TypeVar("Entrant", bound=Hashable, contravariant=True)  # noqa: PLC0105


class Terms(NamedTuple):
    """What a contest asks of each question."""

    target: Target
    metric: Metric
    values: Values
    is_fixed: bool
    is_from_hub: bool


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


class SetAside(NamedTuple):
    """Wild values of one round: an entrant's answers, or with no entrant, truths."""

    round: str
    entrant: int | None  # A position among those that were given.
    n_questions: int
    first_question: list[str]  # Its ids.


class Outcome(NamedTuple):
    # The market's predictions, and the entrants' mean and median, with a row of numbers for each.
    combined: dict[str, Floats]
    set_aside: list[SetAside]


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


def answers_at(given: Integers, values: Floats, rows: Integers, n_questions: int) -> Floats:
    """One submission's predictions for the questions at `rows`."""
    place = np.full(n_questions, -1)
    place[given] = np.arange(len(given))
    return np.where(place[rows, None] < 0, np.nan, values[place[rows]])


def combine(
    round: ClosedRound[Entrant],
    earlier: Sequence[ClosedRound[Entrant]],
    entrants: Sequence[Entrant],
    terms: Terms,
    *,
    learn: bool = True,
) -> Outcome:
    """`entrants` are those of this round and of the earlier ones."""
    target = terms.target
    shape = (round.n_questions, len(target.columns))
    combined = {name: np.full(shape, np.nan) for name in ("market", "mean", "median")}
    set_aside = []
    questions = round.read_questions()
    entries = Entries(round, entrants, target)
    history = _History(round, earlier, entrants, terms)
    for part in entries.in_parts(np.arange(round.n_questions)):
        predictions = entries.at(part)
        is_answered = any_answered(predictions)
        if not is_answered.any():
            continue
        rows = part[is_answered]
        predictions = predictions[is_answered]
        series = history.series_of(questions.take(rows))
        past = history.newest_first() if learn else []
        timeline = Timeline.of(past, predictions, series, target.truth_shape)
        with one_blas_thread():
            are_series = history.is_about_time and learn
            published = publish(timeline, target, terms.metric, are_series=are_series)
        is_wild = published.wild.predictions[timeline.closing]
        predictions[is_wild] = np.nan
        combined["market"][rows] = terms.values.nearest(published.market.reshape(len(rows), -1))
        combined["mean"][rows] = mean_of_given(predictions).reshape(len(rows), -1)
        combined["median"][rows] = target.median(predictions).reshape(len(rows), -1)
        set_aside += history.newly_set_aside(timeline, published)
        set_aside += _set_aside(round, rows, Wild(is_wild, np.zeros(len(rows), bool)))
    return Outcome(combined, set_aside)


class _History(Generic[Entrant]):
    """Earlier rounds, each read only if asked for, with the truth as it stood at the deadline.

    On a fixed test set, the history is the round's own public rows.
    """

    def __init__(
        self,
        round: ClosedRound[Entrant],
        earlier: Sequence[ClosedRound[Entrant]],
        entrants: Sequence[Entrant],
        terms: Terms,
    ) -> None:
        self._deadline = round.closes
        self._entrants = entrants
        self._terms = terms
        self._rounds = [round] if terms.is_fixed else earlier
        closes = [other.closes.astimezone(UTC).replace(tzinfo=None) for other in self._rounds]
        self._closes = np.array(closes, "M8[us]")
        self._read: dict[int, tuple[Integers, Past]] = {}
        now = round.read_questions()
        # Such questions are series from the first round on, before any id could recur.
        has_horizons = "horizon" in map(str.lower, now.column_names)
        self.is_about_time = terms.is_from_hub or (has_horizons and not terms.is_fixed)
        self._keys: list[str] = []
        if earlier:
            before = earlier[-_ROUNDS_BACK:][0].read_questions()
            self._keys = [name for name in now.column_names if _recurs(now[name], before[name])]

    def series_of(self, questions: pa.Table) -> list[str] | None:
        return joined(questions.select(self._keys)).to_pylist() if self._keys else None

    def newest_first(self) -> Iterator[Past]:
        for number in reversed(range(len(self._rounds))):
            if number not in self._read:
                self._read[number] = self._read_past(number)
            yield self._read[number][1]

    def newly_set_aside(self, timeline: Timeline, published: Published) -> list[SetAside]:
        """In the rows whose truths have come since the last round closed."""
        n_past = timeline.round[-1]
        is_new = answered(timeline.y) & (timeline.known_at == n_past - 1)
        found = []
        for own in np.unique(timeline.round[is_new]):
            number = len(self._rounds) - n_past + own
            rows_read, _ = self._read[number]
            is_own = is_new & (timeline.round == own)
            wild = Wild(published.wild.predictions[is_own], published.wild.truths[is_own])
            found += _set_aside(self._rounds[number], rows_read[timeline.place[is_own]], wild)
        return found

    def _read_past(self, number: int) -> tuple[Integers, Past]:
        """The questions that were read, and their rows."""
        round = self._rounds[number]
        target = self._terms.target
        y = np.full((round.n_questions, *target.truth_shape), np.nan)
        delay = np.zeros(round.n_questions, np.intp)
        if known := round.read_truth(self._deadline):
            y = known.y
            n_closed_first = np.searchsorted(self._closes, known.since, "right")
            delay = np.maximum(n_closed_first - number - 1, 0)
        # A series' open rounds are part of its history; other questions need their truth.
        may_be_series = self.is_about_time or bool(self._keys) or round.n_questions == 1
        rows = np.flatnonzero(answered(y) | may_be_series)
        entries = Entries(round, self._entrants, target)
        rows = rows[at_most_rows(len(rows), entries.most_rows)]
        series = self.series_of(round.read_questions().take(rows)) if len(rows) else None
        return rows, Past(entries.at(rows), y[rows], series, delay[rows])


def _set_aside(round: ClosedRound[Entrant], rows: Integers, wild: Wild) -> list[SetAside]:
    """`wild` is of the round's questions at `rows`."""
    by_entrant: dict[int | None, Mask] = {None: wild.truths, **dict(enumerate(wild.predictions.T))}
    found = {entrant: rows[is_wild] for entrant, is_wild in by_entrant.items() if is_wild.any()}
    if not found:
        return []
    first_rows = [own[0] for own in found.values()]
    first_ids = round.read_questions().take(first_rows).to_pylist()
    return [
        SetAside(round.name, entrant, len(own), list(ids.values()))
        for (entrant, own), ids in zip(found.items(), first_ids, strict=True)
    ]


def _recurs(now: pa.ChunkedArray, before: pa.ChunkedArray) -> bool:
    if ISO_DATE.match(now[0].as_py()) and not now.unique().equals(before.unique()):
        return False  # The dates that are forecast overlap from round to round, but move on.
    return bool(np.mean(np.asarray(pc.is_in(now.unique(), before.unique()))) >= _RECURRING)
