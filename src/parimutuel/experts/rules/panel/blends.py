"""The candidate blends of a round's forecasts: by ML-Poly, and by each expert's skill."""

import math
from typing import Any

from parimutuel.core.jit import borrowing
from parimutuel.core.vectors import copy, span, total
from parimutuel.experts import skill
from parimutuel.experts.losses import ABSOLUTE, BRIER, LOG, PERCENTAGE, PINBALL, Loss
from parimutuel.experts.medians import as_places, blend_middle, rank
from parimutuel.experts.rounds import Round, Sizes, State, blend
from parimutuel.experts.rules.mlpol import MLPoly, discount
from parimutuel.experts.rules.panel.dates import COMMON, OWN, Memories

# ML-Poly on the series, the same forgetting, and ML-Poly on all series with all rounds alike.
ANCHOR, FORGETTING, ACROSS = range(3)
# The mean by experience alone; by skill on all series, as a mean, a softened median, and a mean
# that all but follows the leader; and by skill on this series.
MEAN, SKILL, SKILL_MEDIAN, LEADERS, OWN_SKILL = range(3, 8)
N_BLENDS = 8

_BAND = 0.2  # The softened median averages this middle share of the weight.
_PRIOR_ROUNDS = 3.0  # A series' view of an expert starts as the common one, with this weight.
_ML_POLY = MLPoly()

# The state holds the experts' skill, and then two ML-Polys.
SIZES = Sizes(6, 6)


def priors(loss: Loss, median: float) -> list[float]:
    """A median suits a loss with a kink, and does badly on probabilities."""
    if loss.kind in (ABSOLUTE, PERCENTAGE, PINBALL):
        return [1, 1, 1, 1, 4, 48 * median, 1, 2]
    if loss.kind in (LOG, BRIER):
        return [4, 1, 1, 8, 2, median, 1, 1]
    return [3, 3, 2, 2, 8, 8 * median, 1, 2]


@borrowing
def count_voices(common: State, now: Round, ranks: Any, voices: Any) -> None:
    """Copies, who have the same forecast and the same record, count as two at most."""
    x, order = now.advice[len(ranks) // 2], ranks[len(ranks) // 2]
    has_ties = False
    for k in range(len(order)):
        voices[k] = now.awake[k]
        has_ties |= k > 1 and order[k] >= 0 and x[order[k]] == x[order[k - 2]]
    if not has_ties:
        return
    marks, order, start = now.scratch[0], as_places(now.scratch[1]), 0
    for i in range(len(marks)):
        marks[i] = x[i] * (1 + common.each[skill.LOSS, i])
    rank(marks, now.awake, order)
    for end in range(1, len(order) + 1):
        if end == len(order) or order[end] < 0 or marks[order[end]] != marks[order[start]]:
            for k in range(start, end):
                if order[k] >= 0 and x[order[k]]:  # Anyone may say 0, time after time.
                    voices[order[k]] = min(2 / (end - start), 1.0)
            start = end


@borrowing
def weigh(memories: Memories, awake: Any, voices: Any, loss: Loss, by_skill: Any) -> None:
    """Fill in the weights of `MEAN` and the blends after it."""
    own, common = memories
    n_awake = total(awake)
    for i in range(len(awake)):
        plain = awake[i] * voices[i] * skill.experience(common.each[skill.USUAL, i], n_awake)
        # The prior fades, or among many bad experts it would blur the good ones.
        usually = skill.relative_loss(common, i, 1.0, 1 / (1 + common.each[skill.USUAL, i]))
        merit = skill.merit(usually, loss)
        own_merit = skill.merit(skill.relative_loss(own, i, usually, _PRIOR_ROUNDS), loss)
        by_skill[0, i], by_skill[OWN_SKILL - MEAN, i] = plain, plain * own_merit
        by_skill[SKILL - MEAN, i] = by_skill[SKILL_MEDIAN - MEAN, i] = plain * merit
        by_skill[LEADERS - MEAN, i] = plain * (merit * merit) * (merit * merit)


@borrowing
def predict(memories: Memories, c: int, by_skill: Any, ranks: Any, now: Round, loss: Loss) -> int:
    """Write blend c's forecast and weights, and return how many rows of weights it has."""
    if c == SKILL_MEDIAN:
        blend_middle(now, by_skill[c - MEAN], ranks, _BAND)
        return len(now.weights)
    weights = span(now.weights, 0, 1)
    one_row = Round(now.awake, now.advice, weights, now.forecast, now.memo, now.scratch, 0, 0)
    if c < MEAN:
        _ML_POLY.predict(ml_poly(memories, c), one_row, loss)
    else:
        copy(by_skill[c - MEAN], weights[0])
        blend(one_row)
    return 1


@borrowing
def learn(memories: Memories, forecasts: Any, now: Round, loss: Loss, y: float) -> None:
    """The ML-Polys learn, each at its own forecast."""
    for c in range(MEAN):
        forecast = span(forecasts, c * len(now.advice), len(now.advice))
        own = Round(now.awake, now.advice, now.weights, forecast, now.memo, now.scratch, 0, 0)
        MLPoly(True, 1.0, c == ACROSS).learn(ml_poly(memories, c), own, loss, y)


@borrowing
def age(state: State, factor: float) -> None:
    for i in range(state.each.shape[1]):
        state.each[skill.LOSS, i] *= factor
        state.each[skill.USUAL, i] *= factor
    discount(ml_poly((state, state), FORGETTING), math.sqrt(factor))


@borrowing
def ml_poly(memories: Memories, c: int) -> State:
    state, slot = memories[COMMON if c == ACROSS else OWN], int(c == FORGETTING)
    return State(span(state.each, 2 + 2 * slot, 2), span(state.totals, 3 * slot, 3))


def anchor_of(state: State) -> State:
    """`ml_poly(memories, ANCHOR)`, outside compiled code."""
    return State(state.each[2:4], state.totals[:3])
