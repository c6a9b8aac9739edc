"""The candidate blends of a round's forecasts: by ML-Poly, and by each expert's skill."""

import math

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.core.layout import Layout, Part, Rows, Values
from parimutuel.core.vectors import dot, largest_magnitude, span, total
from parimutuel.experts import skill
from parimutuel.experts.losses import Loss
from parimutuel.experts.medians import as_places, blend_middle, rank
from parimutuel.experts.rounds import Round, blend
from parimutuel.experts.rules import mlpol
from parimutuel.experts.rules.auto.judge import Ruling
from parimutuel.experts.rules.auto.room import Room
from parimutuel.experts.rules.mlpol import MLPoly
from parimutuel.experts.skill import Skill

ANCHOR = 0  # ML-Poly on the series, which the guard falls back on.
FORGETTING = 1  # The same, with a discount.
ACROSS = 2  # ML-Poly on all series, with all rounds alike.
MEAN = 3
SKILL = 4  # The mean, weighted by skill on all series.
SKILL_MEDIAN = 5  # The mean of the middle of those weights.
LEADERS = 6  # The mean, weighted by that skill's fourth power.
OWN_SKILL = 7  # The mean, weighted by skill on this series.
N_BLENDS = 8

_PRIOR_ROUNDS = 3.0  # A series' view of an expert starts as the common one, with this weight.
_CROWDED = 0.6  # A crowd has less than this share of the votes and record that it could have.


class Regrets(Layout):
    """ML-Poly's state."""

    each = Rows(2)
    totals = Values(3)


class Records(Layout):
    skill = Part(Skill)
    regrets = Part(Regrets)
    recent_regrets = Part(Regrets)


@borrowing
def count_votes(common: Records, now: Round, room: Room) -> None:
    """Copies, who have the same forecast and the same record, count as two at most."""
    level = len(now.advice) // 2
    x, order = now.advice[level], as_places(room.ranks)[level]
    has_ties = False
    for k in range(len(order)):
        room.votes[k] = now.awake[k]
        has_ties |= k > 1 and order[k] >= 0 and x[order[k]] == x[order[k - 2]]
    if not has_ties:
        return

    marks, order = room.spare, as_places(room.order)
    for i in range(len(marks)):
        marks[i] = x[i] * (1 + common.skill.loss[i])
    rank(marks, now.awake, order)
    start = 0
    for end in range(1, len(order) + 1):
        if end == len(order) or order[end] < 0 or marks[order[end]] != marks[order[start]]:
            for i in span(order, start, end - start):
                if i >= 0 and x[i]:  # Anyone may say 0, time after time.
                    room.votes[i] = min(2 / (end - start), 1.0)
            start = end


@borrowing
def weigh_by_skill(own: Skill, common: Skill, room: Room, loss: Loss, newcomer: float) -> None:
    weights = room.weights
    for i in range(len(room.kept)):
        plain = room.kept[i] * room.votes[i] * skill.experience(common.usual[i], newcomer)
        # The prior fades, or among many bad experts it would blur the good ones.
        usually = skill.relative_loss(common, i, 1.0, 1 / (1 + common.usual[i]))
        merit = skill.merit(usually, loss)
        own_merit = skill.merit(skill.relative_loss(own, i, usually, _PRIOR_ROUNDS), loss)
        weights[MEAN, i] = plain
        weights[SKILL, i] = plain * merit
        weights[SKILL_MEDIAN, i] = plain * merit
        weights[LEADERS, i] = plain * (merit * merit) * (merit * merit)
        weights[OWN_SKILL, i] = plain * own_merit


@borrowing
def predict(
    own: Records, common: Records, now: Round, room: Room, band: float, ruling: Ruling
) -> None:
    """Write each blend's forecast. The median's weights differ by level, and go in `now`."""
    for c in range(N_BLENDS):
        one = _round_of(c, now, room, ruling)
        if c == SKILL_MEDIAN:
            blend_middle(one, room.weights[c], as_places(room.ranks), band)
            continue
        if c < MEAN:
            mlpol.weigh(_regrets_of(c, own, common), room.weights[c])
            for i in range(len(one.awake)):
                room.weights[c, i] *= one.awake[i]
        blend(one)


@borrowing
def is_crowded(common: Skill, room: Room) -> bool:
    """Whether about half of those heard are copies or newcomers, whom ML-Poly counts in full."""
    standing = dot(room.votes, common.usual, 0.0)
    return standing < _CROWDED * total(room.heard) * largest_magnitude(common.usual)


@borrowing
def report_weights(now: Round, room: Room, ruling: Ruling, share: float) -> None:
    """The experts' weights, if the ruling has this share and the anchor has the rest."""
    others = room.spare
    for i in range(len(others)):
        others[i] = (1 - share) * room.weights[ANCHOR, i]
    for c in range(N_BLENDS):
        part = 0.0 if c == SKILL_MEDIAN else share * ruling.weights[c]
        for i in range(len(others)):
            others[i] += part * room.weights[c, i]
    part = share * ruling.weights[SKILL_MEDIAN]
    for level in range(len(now.weights)):
        for i in range(len(others)):
            now.weights[level, i] = part * now.weights[level, i] + others[i]


@borrowing
def disagreement(now: Round, room: Room, result: Floats) -> tuple[float, float]:
    """The forecasts' mean distance from the result: of all that are kept, and by skill."""
    gaps = room.gaps
    for d in range(len(result)):
        for i in range(len(gaps)):
            gap = abs(now.advice[d, i] - result[d])
            gaps[i] = gaps[i] + gap if d else gap
    of_all = dot(room.kept, gaps, 0.0) / total(room.kept)
    return of_all / len(result), dot(room.weights[SKILL], gaps, 0.0) / len(result)


@borrowing
def learn(
    own: Records, common: Records, now: Round, room: Room, ruling: Ruling, loss: Loss, y: float
) -> None:
    """The ML-Polys learn, each at its own forecast."""
    for c in range(MEAN):
        rule = MLPoly(True, 1.0, c == ACROSS)
        rule.learn(_regrets_of(c, own, common), _round_of(c, now, room, ruling), loss, y)


@borrowing
def age(records: Records, discount: float) -> None:
    skill.age(records.skill, discount)
    mlpol.discount(records.recent_regrets, math.sqrt(discount))


@borrowing
def _round_of(c: int, now: Round, room: Room, ruling: Ruling) -> Round:
    """The round as one blend sees it."""
    awake = room.heard if c == ANCHOR else room.kept
    weights = now.weights if c == SKILL_MEDIAN else span(room.weights, c, 1)
    return Round(awake, now.advice, weights, ruling.forecasts[c], now.memo, now.scratch, 0, 0)


@borrowing
def _regrets_of(c: int, own: Records, common: Records) -> Regrets:
    if c == FORGETTING:
        return own.recent_regrets
    return own.regrets if c == ANCHOR else common.regrets
