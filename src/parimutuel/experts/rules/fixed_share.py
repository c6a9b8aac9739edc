"""Fixed Share (Herbster & Warmuth 1998), for when the best expert changes."""

import math
from typing import NamedTuple

from parimutuel.experts.losses import Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import (
    Round,
    Sizes,
    State,
    blend_exponentially,
    regrets,
    reweigh,
    share_out,
)

_LOG_WEIGHT = 0  # The state's one row.
_ROUNDS, _GAPS = range(2)


@rule("fixed-share", options=("gradient", "learning_rate", "tax"))
class FixedShare(NamedTuple):
    """Unless given, the tax is 1/(t + 1) and the rate AdaHedge's (V'yugin & Trunov 2018)."""

    gradient: bool = True
    learning_rate: float = 0.0
    tax: float = math.nan

    def sizes(self, n_experts: int, width: int) -> Sizes:
        if self.tax == 0 and not self.learning_rate:
            raise ValueError(
                "with no tax, fixed-share would follow the first round's winner for ever; "
                "give a learning_rate, or use 'adahedge'"
            )
        return Sizes(1, 2)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        blend_exponentially(now, state.each[_LOG_WEIGHT], 1.0)

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        r, totals = regrets(now, loss, y, self.gradient), state.totals
        rate = self.learning_rate or max(1.0, math.log(len(r))) / totals[_GAPS]
        totals[_GAPS] += reweigh(state.each[_LOG_WEIGHT], r, rate)
        totals[_ROUNDS] += 1
        tax = 1 / (totals[_ROUNDS] + 1) if math.isnan(self.tax) else self.tax
        share_out(state.each[_LOG_WEIGHT], tax)

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float | str:
        """Against a sequence of experts with no switch."""
        (n_rounds, gaps), log_experts = state.totals, math.log(state.each.shape[1])
        if self.learning_rate:
            taxed = -(n_rounds - 1) * math.log1p(-self.tax) if self.tax >= 0 else math.log(n_rounds)
            return (log_experts + taxed) / self.learning_rate + gaps
        if self.tax >= 0:
            return "none is known for a fixed tax with a self-tuned learning rate"
        return gaps * (1 + (log_experts + 2 * math.log(n_rounds)) / max(1.0, log_experts))
