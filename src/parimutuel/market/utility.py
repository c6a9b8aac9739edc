"""Agents with a user's own utility, priced by general root finding."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, log_softmax
from parimutuel.core.errors import ConvergenceError
from parimutuel.market.solvers import demand
from parimutuel.market.solvers.economy import Economy

_ACCURACY = 1e-10
_TRIAL_PAYOUTS = 20  # At how many payouts a marginal utility is checked.
# A marginal utility is inverted on a grid: first of every magnitude, then of ever finer fractions.
_MAGNITUDES = np.logspace(-100, 100, 201)
_FRACTIONS = np.linspace(0, 1, 257)
_NARROWINGS = 8
# How far on either side the log of the budget's multiplier is sought, in turn.
_REACHES = 4.0 ** np.arange(6)


@dataclass(frozen=True)
class Utility:
    """A strictly concave, increasing utility of wealth, given by its derivative.

    Args:
        marginal: U′, applied to a NumPy array of payouts.
        lowest: The least payout that the agent accepts. 0 forbids short sales;
            `-numpy.inf` allows any, if U is defined there.

    Examples:
        >>> from parimutuel import equilibrium
        >>> cautious = Utility(lambda wealth: 1 / (wealth + wealth**2))
        >>> equilibrium([[[0.7, 0.3], [0.2, 0.8]]], utility=[cautious, None]).round(3)
        array([[0.418, 0.582]])
    """

    marginal: Callable[[Floats], Any]
    _: KW_ONLY
    lowest: float = 0.0


Utilities = Sequence[Utility | None]


def check_utilities(utility: Utility | Utilities | None, log_wealth: Floats) -> Utilities:
    n_agents = len(log_wealth)
    utilities = list(utility) if isinstance(utility, Sequence) else [utility] * n_agents
    are_utilities = all(isinstance(entry, Utility | None) for entry in utilities)
    if len(utilities) != n_agents or not are_utilities:
        raise ValueError(
            f"utility must be a Utility, or a Utility or None for each of the {n_agents} agents"
        )
    for i, own in enumerate(utilities):
        if own is None:
            continue
        if not _is_increasing_and_concave(own):
            raise ValueError(
                f"the marginal utility of agent {i} must be positive and strictly falling: "
                "pass the derivative of a concave utility, not the utility itself"
            )
        if not own.lowest <= 0:
            raise ValueError(f"the lowest payout of agent {i} must be 0 or less, not {own.lowest}")
        if own.lowest < 0 and log_wealth[i] == -np.inf:
            raise ValueError(f"agent {i} may sell short, so its wealth must be above 0")
    return utilities


def _is_increasing_and_concave(utility: Utility) -> bool:
    slopes = np.asarray(utility.marginal(np.linspace(0.05, 1, _TRIAL_PAYOUTS)), dtype=float)
    if slopes.shape != (_TRIAL_PAYOUTS,):
        return False
    return bool((slopes > 0).all() and (np.diff(slopes) < 0).all())


def payouts(economy: Economy, log_prices: Floats, utilities: Utilities) -> Floats:
    """As `demand.payouts`, with each agent that has its own utility maximising that."""
    result = demand.payouts(economy, log_prices)
    for t, i in np.argwhere(economy.trading):
        own = utilities[i]
        if own:
            is_open = economy.is_open[t]
            wealth = float(np.exp(economy.log_wealth[t, i]))
            log_belief = economy.log_beliefs[t, i, is_open]
            result[t, i, is_open] = _best_payouts(own, wealth, log_belief, log_prices[t, is_open])
    return result


def clear_with_utilities(economy: Economy, start: Floats, utilities: Utilities) -> Floats:
    """Log prices, sought from `start`."""
    rows = [_clear_row(economy.take(slice(t, t + 1)), u, utilities) for t, u in enumerate(start)]
    return np.array(rows)


def _clear_row(row: Economy, start: Floats, utilities: Utilities) -> Floats:
    from scipy.optimize import root

    is_open = row.is_open[0]
    wealth = np.exp(row.log_wealth).sum()

    def log_prices(free: Floats) -> Floats:
        u = np.full(len(is_open), -np.inf)
        u[is_open] = log_softmax(free)
        return u

    def excess(free: Floats) -> Floats:
        paid = payouts(row, log_prices(free)[None], utilities)[0].sum(axis=0)[is_open]
        # The second term pins the level of `free`, which the prices do not depend on.
        return np.asarray(np.arcsinh(paid / wealth - 1) - (free - start[is_open]).mean())

    for method in ("hybr", "lm"):
        with np.errstate(all="ignore"):
            found = root(excess, start[is_open], method=method, tol=1e-13)
        if np.abs(found.fun).max() < _ACCURACY:
            return log_prices(found.x)
    raise ConvergenceError(f"row {row.numbers[0]}: found no prices that clear these utilities")


def _best_payouts(utility: Utility, wealth: float, log_belief: Floats, u: Floats) -> Floats:
    """x_k = (U′)⁻¹(λ c_k / P_k), with λ set by the budget Σ c_k x_k = W."""
    from scipy.optimize import brentq

    def spend(log_multiplier: float) -> Floats:
        return _invert(utility, np.exp(log_multiplier + u - log_belief))

    def overspent(log_multiplier: float) -> float:
        return float(np.arcsinh(np.exp(u) @ spend(log_multiplier) / wealth - 1))

    with np.errstate(all="ignore"):
        centre = float(np.log(utility.marginal(np.array([wealth]))[0]))
        for reach in _REACHES:
            low, high = centre - reach, centre + reach
            if overspent(low) >= 0 and overspent(high) <= 0:
                return spend(brentq(overspent, low, high, xtol=1e-14))
    return np.full(len(u), np.nan)


def _invert(utility: Utility, slopes: Floats) -> Floats:
    """Where U′ takes these values, by narrowing a grid over every order of magnitude."""
    grid = np.append(-_MAGNITUDES[::-1], _MAGNITUDES)
    grid = np.append(max(utility.lowest, grid[0]), grid[grid > utility.lowest])
    grid = np.tile(grid, (len(slopes), 1))
    classes = np.arange(len(slopes))
    for _ in range(_NARROWINGS):
        marginal = utility.marginal(grid[:, 1:-1].ravel()).reshape(len(slopes), -1)
        cell = (marginal >= slopes[:, None]).sum(axis=1)
        low, high = grid[classes, cell], grid[classes, cell + 1]
        grid = low[:, None] + (high - low)[:, None] * _FRACTIONS
    return low
