"""The guarantee: as our forecasts fall behind the anchor's, we move over to the anchor.

The deficit D is our total loss less (1 + SLACK) times the anchor's, and B is the most that the
unguarded forecast has lost to the anchor on one date. Its share is 0 from D = 6B on, or sooner.
The loss is convex, so D grows by at most B on a date, and not at all from there. So D ≤ 7B.
"""

import math

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.core.layout import Layout, Number, Rows
from parimutuel.experts.losses import LOG, Loss, is_on_classes, loss_of

SLACK = 0.005
_START, _END = 3.0, 6.0  # The deficits, in B, between which the share falls from 1 to 0.
_REACH = 4.0  # In usual errors.
_SIGNIFICANCE = 2.5  # In standard errors.


class Guard(Layout):
    unlearnt = Rows()  # Regret that the anchor never saw, since a number was set aside.
    deficit = Number()
    worst_date = Number()  # B.
    anchor_loss = Number()
    latest_date = Number()  # What has been lost to the anchor on it so far.
    gains = Number()  # Of the unguarded forecast, over the anchor.
    gains_size = Number()  # The root of the sum of their squares.
    excused = Number()  # What was lost where the guard has no say, such as to rounding.


@borrowing
def share_on_credit(guard: Guard) -> float:
    """For a series among others, whose losses on a few dates the others make up for."""
    if guard.deficit <= _START * guard.worst_date:
        return 1.0
    return max((_END - guard.deficit / guard.worst_date) / (_END - _START), 0.0)


@borrowing
def share_from_savings(guard: Guard, risk: float, n_open: float) -> float:
    """For a lone series, which risks on its open rounds only what it has gained so far.

    Gains that the unguarded forecast would have made count too, as far as they are beyond noise.
    """
    noise = _SIGNIFICANCE * math.sqrt(n_open) * guard.gains_size
    loan = min(max(guard.gains - noise, 0.0), guard.worst_date)
    savings = max(loan - guard.deficit, 0.0)
    return min(savings / max(n_open * risk, 1e-300), 1.0)


@borrowing
def risk_of(loss: Loss, unguarded: Floats, anchor: Floats, usual_error: float) -> float:
    """The most that could be lost to the anchor: on any class, or on a truth within reach."""
    if is_on_classes(loss):
        return _excess(loss, unguarded, anchor, _worst_class(loss, unguarded, anchor))
    # Where the two differ much, the anchor may be going only part of the way to the truth.
    reach = _REACH * (usual_error + abs(unguarded[0] - anchor[0]))
    below = _excess(loss, unguarded, anchor, anchor[0] - reach)
    return max(below, _excess(loss, unguarded, anchor, anchor[0] + reach))


@borrowing
def _worst_class(loss: Loss, unguarded: Floats, anchor: Floats) -> float:
    """The one that the anchor favours most, beside the unguarded forecast."""
    worst, most = 0, -math.inf
    for k in range(len(anchor)):
        favour = anchor[k] / unguarded[k] if loss.kind == LOG else anchor[k] - unguarded[k]
        if favour > most:
            worst, most = k, favour
    return float(worst)


@borrowing
def _excess(loss: Loss, unguarded: Floats, anchor: Floats, y: float) -> float:
    excess = loss_of(loss, 0, unguarded, y) - loss_of(loss, 0, anchor, y)
    return excess if excess > 0 else 0.0


@borrowing
def record(guard: Guard, issued: float, guarded: float, unguarded: float, anchor: float) -> None:
    """These forecasts' losses."""
    guard.deficit += guarded - anchor - SLACK * abs(anchor)
    guard.latest_date += max(unguarded - anchor, 0.0)
    guard.worst_date = max(guard.worst_date, guard.latest_date)
    guard.anchor_loss += abs(anchor)
    guard.gains += anchor - unguarded
    guard.gains_size = math.hypot(guard.gains_size, anchor - unguarded)
    guard.excused += issued - guarded


@borrowing
def record_unlearnt(guard: Guard, own: float, theirs: Floats, counted: Floats) -> None:
    """The regret against those of whom the anchor learns nothing on this round."""
    for i in range(len(counted)):
        if counted[i]:
            guard.unlearnt[i] += own - theirs[i]


@borrowing
def age(guard: Guard) -> None:
    guard.latest_date = 0.0


def resume(guard: Guard, deficit: float, anchor_loss: float, slack: float) -> None:
    """From accounts that were kept with another slack. What it allowed stays allowed."""
    guard.anchor_loss = anchor_loss
    guard.deficit = min(deficit, 0.0)
    guard.excused = (slack - SLACK) * anchor_loss + max(deficit, 0.0)


def excess(guard: Guard) -> float:
    """The most by which our regret can exceed the anchor's bound."""
    allowance = SLACK * guard.anchor_loss + (_END + 1) * guard.worst_date
    return allowance + max(guard.excused, 0.0) + max(guard.unlearnt.max(), 0.0)
