"""An expert's loss over the usual loss, on the rounds that it attended, and weights from that."""

from typing import Any

from parimutuel.core.jit import borrowing
from parimutuel.core.vectors import total
from parimutuel.experts.losses import BRIER, SQUARE, Loss
from parimutuel.experts.rounds import Sizes, State

LOSS, USUAL = range(2)  # The state's rows.
SIZES = Sizes(2, 0)


@borrowing
def record(state: State, losses: Any, awake: Any, usual: float, scale: float) -> None:
    """`usual` is the round's mean loss. In units of `scale`, a round adds about 1."""
    if scale > 1e-290:
        for i in range(len(losses)):
            state.each[LOSS, i] += awake[i] * abs(losses[i]) / scale
            state.each[USUAL, i] += awake[i] * usual / scale


@borrowing
def relative_loss(state: State, i: int, prior: float, n_rounds: float) -> float:
    """Shrunk toward `prior` by `n_rounds` rounds' worth."""
    return (state.each[LOSS, i] + n_rounds * prior) / (state.each[USUAL, i] + n_rounds)


@borrowing
def merit(relative_loss: float, loss: Loss) -> float:
    """The size of the errors to the power -4 (Bates & Granger 1969 have -2)."""
    weight = 1 / max(relative_loss * relative_loss, 1e-18)
    return weight if loss.kind in (SQUARE, BRIER) else weight * weight


@borrowing
def experience(n_rounds: float, n_awake: float) -> float:
    """Near 1 after a few rounds. Any number of newcomers count as half an old hand at most."""
    return (n_rounds + 0.5 / n_awake) / (n_rounds + 1)


@borrowing
def mean_loss(losses: Any, awake: Any) -> float:
    """By size, since a user's own loss may be negative."""
    result = 0.0
    for i in range(len(losses)):
        result += awake[i] * abs(losses[i])
    return result / total(awake)
