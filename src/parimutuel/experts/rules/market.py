"""A market of isoelastic agents (Storkey, Millin & Geras 2012), with a stake and a tax."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from parimutuel.core.arrays import Floats, log_softmax
from parimutuel.core.errors import ConvergenceError
from parimutuel.core.jit import compiled
from parimutuel.core.vectors import copy
from parimutuel.experts.losses import LOG, Loss
from parimutuel.experts.registry import rule
from parimutuel.experts.rounds import Round, Sizes, State, blend_exponentially
from parimutuel.market.learning.wealth import pay_out
from parimutuel.market.solvers.economy import Economy
from parimutuel.market.solvers.safeguarded import clear_safely

_LOG_WEALTH = 0  # The state's one row.
_ROUNDS = 0  # Its one total.


@rule(
    "market",
    options=("eta", "stake", "tax", "smoothing"),
    losses=("log", "brier"),
    needs="probabilities to bet on",
    joins=True,
)
class MarketRule(NamedTuple):
    """Keeps log wealth with a mean wealth of 1, which is what a newcomer gets."""

    eta: float = 1.0
    stake: float = 0.2
    tax: float = 1e-3
    smoothing: float = 1e-2

    def sizes(self, n_experts: int, width: int) -> Sizes:
        return Sizes(1, 1, width)

    def predict(self, state: State, now: Round, loss: Loss) -> None:
        blend_exponentially(now, state.each[_LOG_WEALTH], 1.0)
        x = now.forecast
        if self.eta == 1:  # Logarithmic agents price at their mean belief, weighted by wealth.
            for k in range(len(x)):
                now.memo[k] = math.log((1 - self.smoothing) * x[k] + self.smoothing / len(x))
        else:
            copy(_log_prices(*_agents(self, state, now)), now.memo)
        for k in range(len(x)):
            x[k] = math.exp(now.memo[k])

    def learn(self, state: State, now: Round, loss: Loss, y: float) -> None:
        log_beliefs, staked, b = _agents(self, state, now)
        log_wealth, log_experts = state.each[_LOG_WEALTH], math.log(len(b))
        for i in range(len(b)):
            log_wealth[i] -= log_experts
        pay_out(log_beliefs, staked, b, now.memo, int(y), 1.0, (self.stake, self.tax), log_wealth)
        for i in range(len(b)):
            log_wealth[i] += log_experts
        state.totals[_ROUNDS] += 1

    def bound(self, state: State, loss: Loss, all_awake: bool) -> float | str:
        """Wealth grows by at least the likelihood ratio to the power of the stake."""
        if loss.kind != LOG or self.eta != 1:
            return "the market has one only under log loss, with logarithmic agents"
        n_rounds = state.totals[_ROUNDS]
        taxed = math.log(state.each.shape[1]) - n_rounds * math.log1p(-self.tax)
        return taxed / self.stake - n_rounds * math.log1p(-self.smoothing)


@compiled
def _agents(market: MarketRule, state: State, now: Round) -> tuple[Any, Any, Any]:
    n_classes, n_agents = now.advice.shape
    log_beliefs, staked = np.empty((n_agents, n_classes)), np.empty(n_agents)
    for i in range(n_agents):
        staked[i] = state.each[_LOG_WEALTH, i] if now.awake[i] else -math.inf
        mixed = market.smoothing if now.awake[i] else 1.0
        for k in range(n_classes):
            log_beliefs[i, k] = np.log((1 - mixed) * now.advice[k, i] + mixed / n_classes)
    return log_beliefs, staked, np.full(n_agents, 1 / market.eta)


@numba.njit
def _log_prices(log_beliefs: Any, staked: Any, b: Any) -> Any:
    """By way of Python: linking the solver into the loop would take a minute to compile."""
    with numba.objmode(u="float64[::1]"):
        u = _clear(log_beliefs, staked, b)
    return u  # noqa: RET504  numba cannot return from inside the block.


def _clear(log_beliefs: Floats, staked: Floats, b: Floats) -> Floats:
    is_open, no_tolerance = np.ones((1, log_beliefs.shape[1]), bool), np.zeros((1, len(b)))
    economy = Economy(
        log_beliefs[None], staked[None], no_tolerance, b, is_open, np.zeros(1, np.intp)
    )
    try:
        return log_softmax(clear_safely(economy)[0])
    except ConvergenceError:  # The loop names the round.
        return np.full(log_beliefs.shape[1], np.nan)
