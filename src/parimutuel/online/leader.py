"""Follow the Leader (Hannan 1957): heed the learner that has erred least so far.

It errs as often as the best of them, and once more for each change of leader if a round is one
row. A vote would have twice the best's errors in its bound, and would be no linear model.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from parimutuel.core.arrays import Integers, Mask
from parimutuel.core.jit import frozen, kernel


class Race(NamedTuple):
    errors: Integers  # Each learner's, so far.
    leader: int = 0

    def run(self, erred: Mask, ends: Integers) -> tuple[Self, Integers]:
        """The race after rounds that stop before the rows `ends`, and the leader at each row.

        `erred` has shape (learners, rows).
        """
        errors, leaders = np.array(self.errors), np.empty(erred.shape[1], np.intp)
        leader = _follow(erred, frozen(ends, np.intp), self.leader, errors, leaders)
        return type(self)(errors, leader), leaders


@kernel
def _follow(erred: Any, ends: Any, leader: int, errors: Any, leaders: Any) -> int:
    start = 0
    for end in ends:
        for t in range(start, end):
            leaders[t] = leader
            for j in range(len(errors)):
                errors[j] += erred[j, t]
        for j in range(len(errors)):
            if errors[j] < errors[leader]:
                leader = j
        start = end
    return leader
