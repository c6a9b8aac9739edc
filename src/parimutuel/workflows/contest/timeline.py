"""A contest's latest rounds as one table, whose last round is the one that is closing."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Floats, Integers, Mask, any_answered
from parimutuel.core.parallel import at_most_rows
from parimutuel.targets.target import Target

# The history is that of the latest rounds, up to so many of them and so many numbers.
_MOST_ROUNDS = 500
_MOST_CELLS = 10_000_000
_LEAST_ROWS = 500

# Ids name series unless an id's answers are plainly no more like its previous ones than like any
# others: unless, allowing two standard errors, they are the nearer in under this share of pairs.
_SHARE_OF_A_SERIES = 0.7
_MOST_PAIRS = 5000


class Past(NamedTuple):
    """An earlier round. Its entrants are those of the closing one, in the same order."""

    predictions: Floats
    truth: Floats  # NaN where it is not known, or void.
    series: Sequence[Hashable] | None = None  # Each row's key, if ids recur.
    # For each row, how many later rounds had closed before its truth was known.
    delay: Integers | int = 0


class Timeline(NamedTuple):
    predictions: Floats  # (rows, entrants, *target.shape)
    y: Floats  # The closing rows have none yet.
    round: Integers  # Each row's, from 0.
    place: Integers  # Each row's position in its own round.
    series: Integers
    known_at: Floats  # The last round that could not use each row's truth.

    @classmethod
    def of(
        cls,
        newest_first: Iterable[Past],
        closing: Floats,
        series: Sequence[Hashable] | None = None,
        truth_shape: tuple[int, ...] = (),
    ) -> "Timeline":
        """Rounds past the limits are not even read."""
        now = Past(closing, np.full((len(closing), *truth_shape), np.nan), series)
        parts = [(now, np.arange(len(closing)))]
        room = max(_LEAST_ROWS, _MOST_CELLS // math.prod(closing.shape[1:]))
        for past in newest_first:
            rows = np.flatnonzero(any_answered(past.predictions))
            parts.append((past, rows[at_most_rows(len(rows), room)]))
            room -= len(rows)
            if room <= 0 or len(parts) > _MOST_ROUNDS:
                break
        parts.reverse()

        keys = [
            past.series[row] if past.series else None
            for past, rows in parts
            for row in rows.tolist()
        ]
        number_of = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        rounds = np.repeat(np.arange(len(parts)), [len(rows) for _, rows in parts])
        delays = [np.broadcast_to(past.delay, len(past.truth))[rows] for past, rows in parts]
        return cls(
            predictions=np.concatenate([_take(past.predictions, rows) for past, rows in parts]),
            y=np.concatenate([past.truth[rows] for past, rows in parts]),
            round=rounds,
            place=np.concatenate([rows for _, rows in parts]),
            series=np.array([number_of[key] for key in keys], np.intp),
            known_at=(rounds + np.concatenate(delays)).astype(float),
        )

    @property
    def closing(self) -> Mask:
        return self.round == self.round[-1]

    def as_rounds(self, target: Target) -> Rounds:
        """As `forecast` would read them."""
        return Rounds(
            target=target,
            forecasts=self.predictions,
            y=self.y,
            time=self.round,
            series=self.series,
            known_at=self.known_at,
            experts=list(map(str, range(self.predictions.shape[1]))),
            keys=[(str(series),) for series in range(self.series.max() + 1)],
        )

    def has_series(self, target: Target) -> bool:
        """Whether the closing questions carry on from earlier ones."""
        is_past = ~self.closing
        if not is_past.any():
            return False
        if (np.diff(self.round) > 0).all():  # One question a round is one series.
            return True
        recur = self.series.any() and np.isin(self.series[~is_past], self.series[is_past]).any()
        return bool(recur) and not self._ids_merely_recur(target)

    def _ids_merely_recur(self, target: Target) -> bool:
        """As when every round numbers its rows from 1."""
        order = np.argsort(self.series, kind="stable")
        is_pair = (np.diff(self.series[order]) == 0) & (np.diff(self.round[order]) > 0)
        pairs = np.flatnonzero(is_pair)
        pairs = pairs[at_most_rows(len(pairs), _MOST_PAIRS)]
        if not pairs.size:
            return False
        before = target.median(self.predictions[order[pairs]])
        after = target.median(self.predictions[order[pairs + 1]])
        to_own = target.distance(before, after)
        to_any = target.distance(np.random.default_rng(0).permutation(before), after)
        share = np.mean(to_own <= to_any)
        return bool(share + 1 / np.sqrt(len(pairs)) < _SHARE_OF_A_SERIES)


def _take(predictions: Floats, rows: Integers) -> Floats:
    """`rows` are distinct and in order. All of them need no copy."""
    return predictions if len(rows) == len(predictions) else predictions[rows]
