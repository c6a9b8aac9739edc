"""The median of the forecasts, plain or weighted by skill. Neither has a bound on its regret."""

from typing import NamedTuple

from parimutuel.core.vectors import span, total
from parimutuel.experts import skill
from parimutuel.experts.by_level import sort
from parimutuel.experts.losses import PINBALL, Loss
from parimutuel.experts.medians import as_places, blend_middle, rank_advice
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State, expert_losses
from parimutuel.experts.skill import Skill


class Median(NamedTuple):
    weighted: bool

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(*Skill.size(width), scratch=width)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        record = Skill(state.each, state.totals, 1)
        weights, n_awake = now.scratch[1], total(now.awake)
        for i in range(len(weights)):
            weights[i] = (
                now.awake[i]
                * skill.merit(skill.relative_loss(record, i, 1.0, 1.0), loss)
                * skill.experience(record.usual[i], 0.5 / n_awake)
            )
        ranks = as_places(span(now.scratch, 2, len(now.advice)))
        rank_advice(now, ranks)
        blend_middle(now, weights, ranks, 0.0)
        if loss.kind == PINBALL:
            sort(now.forecast)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        if self.weighted:
            losses = expert_losses(now, loss, y)
            usual = skill.mean_loss(losses, now.awake)
            skill.record(Skill(state.each, state.totals, 1), losses, now.awake, usual, usual)

    def bound(self, state: State, loss: Loss, all_awake: bool) -> str:
        return "a median has none"


# Asking for the loss tells `make_rule` that one set of weights serves all quantile levels.
@rule("median", joins=True)
def make_median(loss: Loss) -> Median:
    return Median(weighted=False)


@rule("weighted-median", joins=True)
def make_weighted_median(loss: Loss) -> Median:
    return Median(weighted=True)
