"""Players of a repeated game, who learn from their losses against any opponent."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import as_floats, check_choice, check_count, check_range
from parimutuel.core.old_pickles import upgrade_player
from parimutuel.experts.learners import Learners
from parimutuel.experts.losses import LINEAR
from parimutuel.experts.problem import Problem
from parimutuel.experts.rules.hedge import Hedge
from parimutuel.experts.rules.regret_matching import RegretMatching

_MOST_ACTIONS = 10_000_000


class Player:
    """Each round: `act`, or read `strategy`; then `update` with what the opponent's move cost.

    Args:
        n_actions: How many moves the player has.
        rule: `"hedge"` and `"regret-matching"` see every action's loss. `"exp3"` (with implicit
            exploration; Neu 2015) sees only that of the action it played.
        bounds: `(low, high)` of the losses. `"exp3"` needs them, and assumes (0, 1).
        random_state: The seed for `act`.

    Examples:
        >>> player = Player(2, rule="regret-matching")
        >>> player.update([1.0, 0.0])
        >>> player.strategy
        array([0., 1.])
    """

    def __init__(
        self,
        n_actions: int,
        *,
        rule: str = "hedge",
        bounds: tuple[float, float] | None = None,
        random_state: Any = None,
    ) -> None:
        check_count(n_actions, "n_actions")
        check_range(n_actions, "n_actions", 1, _MOST_ACTIONS)
        check_choice(rule, ("hedge", "regret-matching", "exp3"), "rule")
        self._is_bandit = rule == "exp3"
        problem = Problem("absolute", (), None, None, bounds)
        known = (problem.loss.low, problem.loss.high) if bounds is not None else None
        self._bounds = known or ((0.0, 1.0) if self._is_bandit else (-1e290, 1e290))
        problem.loss = problem.loss._replace(kind=LINEAR, low=-1e300, high=1e300)
        # Exp3 is Hedge on estimated losses, at the rate √(ln N / (N t)).
        spread = (
            2 * math.sqrt(n_actions) if self._is_bandit else known[1] - known[0] if known else 0.0
        )
        learner = RegretMatching(False) if rule == "regret-matching" else Hedge(spread=spread)
        self._learners = Learners(learner, problem, None, int(n_actions))
        self._random = np.random.default_rng(random_state)
        self._played: int | None = None
        self._strategy, self._strategy_sum = self._learners.weights(0), np.zeros(n_actions)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_player(state))

    @property
    def strategy(self) -> Floats:
        """The probability of each action in the coming round."""
        return self._strategy.copy()

    @property
    def average_strategy(self) -> Floats:
        """The mean of the strategies played. Between two learners, it nears an equilibrium."""
        n_rounds = self._learners.n_settled
        return self._strategy_sum / n_rounds if n_rounds else self.strategy

    @property
    def regret_(self) -> float | None:
        """The strategies' total loss less the best action's; None for Exp3, which cannot know."""
        return None if self._is_bandit else self._learners.regret()

    @property
    def bound_(self) -> float:
        """The guarantee on the regret; for Exp3 on its mean, if the losses are fixed in advance."""
        if not self._is_bandit:
            return float(self._learners.bound())
        n, (low, high) = len(self._strategy), self._bounds
        return 3 * (high - low) * math.sqrt(n * self._learners.n_settled * math.log(n))

    def act(self) -> int:
        """An action drawn from the strategy."""
        self._played = int(self._random.choice(len(self._strategy), p=self._strategy))
        return self._played

    def update(self, losses: ArrayLike) -> None:
        """End the round, given each action's loss; or for Exp3, that of the one from `act`."""
        values, (low, high) = as_floats(losses, "losses"), self._bounds
        shape = () if self._is_bandit else self._strategy.shape
        if values.shape != shape:
            wanted = "the played action's loss" if self._is_bandit else f"{shape[0]} losses"
            raise ValueError(f"update takes {wanted}, not an array of shape {values.shape}")
        if not np.isfinite(values).all():
            raise ValueError(f"losses must be finite, not {values}")
        # A mixture of losses that are within the bounds may leave them by rounding.
        slack = 1e-9 * (high - low) + 1e-13 * max(-low, high)
        if not ((low - slack <= values) & (values <= high + slack)).all():
            raise ValueError(f"losses must lie within the bounds ({low:g}, {high:g}), not {values}")
        if self._is_bandit:
            values = self._estimate((float(values) - low) / (high - low))
        self._learners.play_one(values, 0.0, 0)
        self._strategy_sum += self._strategy
        self._strategy, self._played = self._learners.weights(0), None

    def _estimate(self, loss: float) -> Floats:
        if self._played is None:
            raise ValueError("exp3 learns from the action that it drew: call act before update")
        n, t = len(self._strategy), self._learners.n_settled + 1
        exploration = math.sqrt(math.log(n) / (n * t)) / 2
        return (np.arange(n) == self._played) * loss / (self._strategy[self._played] + exploration)
