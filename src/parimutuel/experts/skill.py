"""An expert's loss over the usual loss, on the rounds that it attended, and weights from that."""

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.core.layout import Layout, Rows
from parimutuel.core.vectors import total
from parimutuel.experts.losses import BRIER, SQUARE, Loss


class Skill(Layout):
    loss = Rows()
    usual = Rows()


@borrowing
def record(skill: Skill, losses: Floats, awake: Floats, usual: float, scale: float) -> None:
    """`usual` is the round's mean loss. In units of `scale`, a round adds about 1."""
    if scale > 1e-290:
        for i in range(len(losses)):
            skill.loss[i] += awake[i] * abs(losses[i]) / scale
            skill.usual[i] += awake[i] * usual / scale


@borrowing
def age(skill: Skill, discount: float) -> None:
    for i in range(len(skill.loss)):
        skill.loss[i] *= discount
        skill.usual[i] *= discount


@borrowing
def relative_loss(skill: Skill, i: int, prior: float, n_rounds: float) -> float:
    """Shrunk toward `prior` by `n_rounds` rounds' worth."""
    return (skill.loss[i] + n_rounds * prior) / (skill.usual[i] + n_rounds)


@borrowing
def merit(relative_loss: float, loss: Loss) -> float:
    """The size of the errors to the power -4 (Bates & Granger 1969 have -2)."""
    weight = 1 / max(relative_loss * relative_loss, 1e-18)
    return weight if loss.kind in (SQUARE, BRIER) else weight * weight


@borrowing
def experience(n_rounds: float, as_newcomer: float) -> float:
    """From a newcomer's weight, to near 1 after a few rounds."""
    return (n_rounds + as_newcomer) / (n_rounds + 1)


@borrowing
def mean_loss(losses: Floats, awake: Floats) -> float:
    """By size, since a user's own loss may be negative."""
    result = 0.0
    for i in range(len(losses)):
        result += awake[i] * abs(losses[i])
    return result / total(awake)
