"""The guarantee: when our forecasts fall behind the anchor's, we move over to the anchor.

The deficit D is our total loss less (1 + SLACK) times the anchor's, and B is the most that the
unguarded forecast has lost to the anchor on one date. That forecast's share falls from 1 at
D = 3B to 0 at D = 6B. The loss is convex, so D grows by at most B on a date, and not at all from
6B on. So D ≤ 7B on any sequence.
"""

from typing import Any

from parimutuel.core.jit import borrowing
from parimutuel.experts.rounds import Sizes, State

SLACK = 0.02
_START, _END = 3.0, 6.0

_UNLEARNT = 0  # The row: regret that the anchor never saw, since a number was set aside.
_DEFICIT, _LARGEST, _ANCHOR_LOSS, _LATEST = range(4)
SIZES = Sizes(1, 4)


@borrowing
def share(state: State) -> float:
    deficit, largest = state.totals[_DEFICIT], state.totals[_LARGEST]
    if deficit <= _START * largest:
        return 1.0
    return max((_END - deficit / largest) / (_END - _START), 0.0)


@borrowing
def record(state: State, own: float, unguarded: float, anchor: float) -> None:
    """The three forecasts' losses."""
    state.totals[_DEFICIT] += own - anchor - SLACK * abs(anchor)
    state.totals[_LATEST] += max(unguarded - anchor, 0.0)
    state.totals[_LARGEST] = max(state.totals[_LARGEST], state.totals[_LATEST])
    state.totals[_ANCHOR_LOSS] += abs(anchor)


@borrowing
def age(state: State) -> None:
    state.totals[_LATEST] = 0.0


@borrowing
def record_unlearnt(state: State, own: float, theirs: Any, awake: Any, everyone: bool) -> None:
    """The regret against those who were set aside, or against `everyone` who attended."""
    for i in range(len(awake)):
        if awake[i] < 0 or (everyone and awake[i]):
            state.each[_UNLEARNT, i] += own - theirs[i]


def excess(state: State) -> float:
    """The most by which our regret can exceed the anchor's bound."""
    allowance = SLACK * state.totals[_ANCHOR_LOSS] + (_END + 1) * state.totals[_LARGEST]
    return allowance + max(state.each[_UNLEARNT].max(), 0.0)
