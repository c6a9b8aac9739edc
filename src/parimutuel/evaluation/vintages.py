"""Truths that are revised: what had been published when each round was forecast."""

from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers

# Learning starts afresh at every time up to this many rounds, and then whenever they have doubled.
_ALWAYS_AFRESH = 1500


class Vintages(NamedTuple):
    """Each value of each round's truth, in order of round and then of `known_at`."""

    rounds: Integers
    known_at: Any  # Only later rounds may use the value.
    values: Floats

    def first(self, n_rounds: int) -> Floats:
        y = np.full(n_rounds, np.nan)
        rounds, first = np.unique(self.rounds, return_index=True)
        y[rounds] = self.values[first]
        return y

    def before(self, moment: Any, n_rounds: int) -> Floats:
        """The latest values known before this moment; for truths still to come, their first."""
        y, known = self.first(n_rounds), np.flatnonzero(self.known_at < moment)
        latest = known[np.diff(self.rounds[known], append=-1) != 0]
        y[self.rounds[latest]] = self.values[latest]
        return y


class Stage(NamedTuple):
    """The rounds from `start` to `stop` are forecast by a replay from the first round, with `y`."""

    start: int
    stop: int
    y: Floats


def stages(time: Any, vintages: Vintages) -> list[Stage]:
    """A learner cannot unlearn a truth, so revisions reach it by a replay. `time` is in order."""
    found = [Stage(0, len(time), vintages.first(len(time)))]
    for start in np.unique(time, return_index=True)[1].tolist():
        if start <= _ALWAYS_AFRESH or start >= 2 * found[-1].start:
            y = vintages.before(time[start], len(time))
            if not np.array_equal(y, found[-1].y, equal_nan=True):
                found[-1:] = found[-1]._replace(stop=start), Stage(start, len(time), y)
    return found
