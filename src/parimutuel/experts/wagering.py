"""Pools of forecasters who might shade their reports to win weight or money."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.experts.aggregator import Aggregator, Forecasts
from parimutuel.experts.losses import losses_of, spread_of
from parimutuel.experts.options import bounds_for
from parimutuel.experts.problem import Problem, as_one_round
from parimutuel.market.agents import per_agent, require


@dataclass(kw_only=True, eq=False, repr=False)
class WageringPool(Aggregator):
    """An `Aggregator` under which an honest report earns the most, in weight and in money.

    Its rule is the weighted-score update, and its loss is Brier's, or square loss within
    `bounds`. Honesty is best for the next round's weight; a forecaster who plans further ahead
    can still gain a little by lying.

    Examples:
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
        back. `stakes` is one number, one for each report, or a mapping by name. Named reports get
        a dict of payments. The pool's weights are neither used nor changed.
        """
        names, values = as_one_round(reports)
        if values.ndim not in {1, 2} or not values.size:
            raise ValueError(f"reports must hold one forecast each, not have shape {values.shape}")
        if names is not None and len(set(names)) < len(names):
            raise ValueError(f"the forecasters' names must differ: {listed(names, 20)}")
        if names is not None and hasattr(stakes, "iloc") and not hasattr(stakes.index, "step"):
            stakes = stakes.to_dict()
        if names is not None and isinstance(stakes, Mapping):
            reporting = set(names)
            silent = [name for name in stakes if name not in reporting]
            names = names + silent
            values = np.concatenate([values, np.full((len(silent), *values.shape[1:]), np.nan)])
        stake = per_agent(stakes, "stakes", len(values), names)
        require(np.isfinite(stake) & (stake >= 0), stake, "stake", "0 or more", names)

        loss = self._scaled_losses(values, names, y)
        wagered = np.where(np.isnan(loss), 0, stake)
        usual = wagered @ np.nan_to_num(loss) / (wagered.sum() or 1)
        paid = stake + wagered * np.maximum(np.nan_to_num(usual - loss), -1)
        return paid if names is None else dict(zip(names, paid.tolist(), strict=True))

    def _scaled_losses(self, values: Floats, names: Any, y: Any) -> Floats:
        """Between 0 and 1; NaN where there is no report."""
        classes = self._learners.problem.classes if self._learners else self.classes
        problem = Problem(self.loss, values.shape[1:], None, classes, bounds_for(self))
        advice, truth = problem.advice(values[None], names), problem.truth([y], 1)
        if np.isnan(truth[0]):
            raise ValueError("a wager cannot be paid before its truth is known")
        problem.check_range(advice, truth, names)
        return losses_of(problem.loss, advice, truth)[0] / spread_of(problem.loss)
