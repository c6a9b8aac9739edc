"""Truths that are revised: what had been published when each round was forecast."""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Moments

# Learning starts afresh at every time up to this many rounds. After that it does so whenever they
# have doubled, and at the latest time.
_ALWAYS_AFRESH = 1500


class Vintages(NamedTuple):
    """Each value of each round's truth, in order of round and then of `known_at`."""

    rounds: Integers
    known_at: Moments  # Only later rounds may use the value.
    values: Floats

    def first(self, n_rounds: int) -> Floats:
        y = np.full(n_rounds, np.nan)
        rounds, first = np.unique(self.rounds, return_index=True)
        y[rounds] = self.values[first]
        return y

    def before(self, moment: np.generic, n_rounds: int) -> Floats:
        """The latest values known before this moment; for truths still to come, their first."""
        y = self.first(n_rounds)
        known = np.flatnonzero(self.known_at < moment)
        latest = known[np.diff(self.rounds[known], append=-1) != 0]
        y[self.rounds[latest]] = self.values[latest]
        return y


class Stage(NamedTuple):
    """The rounds from `start` to `stop` are forecast by a replay from the first round, with `y`."""

    start: int
    stop: int
    y: Floats


def stages(time: Moments, vintages: Vintages) -> list[Stage]:
    """A learner cannot unlearn a truth, so revisions reach it by a replay. `time` is in order."""
    n_rounds = len(time)
    found = [Stage(0, n_rounds, vintages.first(n_rounds))]
    starts = np.unique(time, return_index=True)[1].tolist()
    for start in starts:
        is_due = start <= _ALWAYS_AFRESH or start >= 2 * found[-1].start or start == starts[-1]
        if not is_due:
            continue
        y = vintages.before(time[start], n_rounds)
        if not np.array_equal(y, found[-1].y, equal_nan=True):
            found[-1] = found[-1]._replace(stop=start)
            found.append(Stage(start, n_rounds, y))
    return found
