"""Pools of forecasters who might shade their reports to win weight or money."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from parimutuel.experts.aggregator import Aggregator, Forecasts
from parimutuel.experts.losses import losses_of, spread_of
from parimutuel.market.agents import per_agent, require


@dataclass(kw_only=True, eq=False, repr=False)
class WageringPool(Aggregator):
    """An `Aggregator` under which an honest report earns the most, in weight and in money.

    Its rule is the weighted-score update, and its loss is Brier's, or square loss within
    `bounds`. Honesty is best for the next round's weight; a forecaster who plans further ahead
    can still gain a little by lying.

    >>> pool = WageringPool()
    >>> pool.payouts({"sure": 0.9, "unsure": 0.5}, 1, stakes={"sure": 10, "unsure": 30})
    {'sure': 11.8, 'unsure': 28.2}
    >>> pool.update({"sure": 0.9, "unsure": 0.5}, 1)
    >>> pool.weights()
    array([0.515, 0.485])
    """

    rule: str = "wsu"
    loss: Any = "brier"

    def __post_init__(self) -> None:
        if self.rule != "wsu":
            raise ValueError(f"only the rule 'wsu' rewards honesty, not {self.rule!r}")
        super().__post_init__()

    def payouts(self, reports: Forecasts, y: Any, *, stakes: Any = 1.0) -> Any:
        """What each is paid in a weighted-score wager on one round (Lambert et al. 2008).

        Payments are never negative and sum to the stakes; whoever makes no report gets the stake
        back. `stakes` is one number, one for each report, or a mapping by name. The pool's weights
        are neither used nor changed.
        """
        alone = Aggregator(rule="wsu", loss=self.loss, classes=self.classes, bounds=self.bounds)
        desk, advice = alone._one_round(reports)
        problem, advice = desk.problem, advice.reshape(1, -1, desk.n_experts)
        truth = problem.truth([y], 1)
        if np.isnan(truth[0]):
            raise ValueError("a wager cannot be paid before its truth is known")
        problem.check_range(advice, truth, desk.names)
        stake = per_agent(stakes, "stakes", desk.n_experts, desk.names)
        require(np.isfinite(stake) & (stake >= 0), stake, "stake", "0 or more", desk.names)

        loss = losses_of(problem.loss, advice, truth)[0] / spread_of(problem.loss)
        wagered = np.where(np.isnan(loss), 0, stake)
        usual = wagered @ np.nan_to_num(loss) / (wagered.sum() or 1)
        paid = stake + wagered * np.nan_to_num(usual - loss)
        return (
            dict(zip(reports, paid.tolist(), strict=True)) if isinstance(reports, Mapping) else paid
        )
