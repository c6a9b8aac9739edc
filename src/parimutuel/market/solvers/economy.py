"""Who trades what on each row, and whether the row has an equilibrium at all."""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask, log, log_sum_exp
from parimutuel.core.checks import find_improbable, listed, refuse_first
from parimutuel.market.agents import Agents, agent_label
from parimutuel.market.rows.batches import Batch


class Economy(NamedTuple):
    """An exchange economy for each row, in logarithms, as all solvers but the fast path take it.

    An agent that takes no part has log wealth -inf and tolerance 0, and a class that is not
    open has price 0. Wealth is not rescaled for abstentions, which leaves the prices the same.
    """

    log_beliefs: Floats  # (rows, agents, classes); -inf where the class is not open
    log_wealth: Floats  # (rows, agents)
    tolerance: Floats  # (rows, agents)
    b: Floats  # (agents,)
    is_open: Mask  # (rows, classes)
    numbers: Integers  # (rows,)

    @property
    def trading(self) -> Mask:
        return (self.log_wealth > -np.inf) | (self.tolerance > 0)

    def take(self, rows: Mask | Integers | slice) -> "Economy":
        return Economy(
            self.log_beliefs[rows],
            self.log_wealth[rows],
            self.tolerance[rows],
            self.b,
            self.is_open[rows],
            self.numbers[rows],
        )


def make_economy(batch: Batch, log_wealth: Floats, agents: Agents) -> Economy:
    """Check the rows. One on which nobody trades is kept, with no class open."""
    fault = find_improbable(batch.beliefs)
    if fault:
        (t, i), reason = fault
        raise ValueError(f"{_place(batch, t, i)}: the beliefs {reason}")
    present = ~np.isnan(batch.beliefs[:, :, 0])
    beliefs = np.where(present[:, :, None], batch.beliefs, 1.0)
    log_beliefs = agents.power[:, None] * log(beliefs + agents.floor[:, None])
    log_beliefs -= log_sum_exp(log_beliefs)
    log_wealth = np.where(present, log_wealth, -np.inf)
    tolerance = np.where(present, agents.tolerance, 0.0)

    believes = log_beliefs > -np.inf
    isoelastic = (log_wealth > -np.inf) & (agents.b > 0)
    exponential = tolerance > 0
    vetoes = exponential[:, :, None] & ~believes
    _check_vetoes(batch, vetoes, believes & isoelastic[:, :, None], agents.b)
    wanted = (believes & (isoelastic | exponential)[:, :, None]).any(axis=1)
    is_open = np.asarray(wanted & ~vetoes.any(axis=1))
    log_beliefs = np.where(is_open[:, None], log_beliefs, -np.inf)
    return Economy(log_beliefs, log_wealth, tolerance, agents.b, is_open, batch.numbers)


def _check_vetoes(batch: Batch, vetoes: Mask, wants: Mask, b: Floats) -> None:
    """An exponential agent sells without limit any class that it believes impossible."""
    if not vetoes.any():
        return
    vetoed = np.asarray(vetoes.any(axis=1, keepdims=True))
    wants_vetoed = (wants & vetoed).any(axis=2)
    wants_others = (wants & ~vetoed).any(axis=2)
    # As a price falls to 0, an agent stops spending on the class only if it is more risk-averse
    # than a logarithmic one, and has something else to buy.
    stuck = np.asarray(wants_vetoed & ((b >= 1) | ~wants_others))
    all_vetoed = np.asarray(vetoed.all(axis=(1, 2)))

    def fault(t: int) -> str:
        sellers = np.flatnonzero(vetoes[t].any(axis=1))
        if all_vetoed[t]:
            i = sellers[-1]
            cause = "every class"
        else:
            i = np.argmax(stuck[t])
            k = np.argmax(wants[t, i] & vetoed[t, 0])
            cause = f"class {k}, which this agent would buy at any price above 0"
        labels = sellers if batch.names is None else [batch.names[int(j)] for j in sellers]
        return (
            f"{_place(batch, t, int(i))}: there is no equilibrium, because exponential agents "
            f"({listed(labels)}) give probability 0 to {cause}; smooth the beliefs"
        )

    refuse_first(all_vetoed | stuck.any(axis=1), fault)


def _place(batch: Batch, t: int, i: int) -> str:
    return f"row {batch.numbers[t]}, {agent_label(i, batch.names)}"
