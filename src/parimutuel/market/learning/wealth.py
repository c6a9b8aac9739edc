"""The paper's wealth updates: wealth flows to the agents that bet on what occurs."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from parimutuel.core import vectors
from parimutuel.core.arrays import Floats, Integers, log, log_softmax, log_sum_exp
from parimutuel.core.checks import refuse_first
from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.errors import ConvergenceError
from parimutuel.core.jit import compiled, frozen, kernel
from parimutuel.market.rows.batches import Batch, Rows
from parimutuel.market.solvers.clearing import clear
from parimutuel.market.solvers.demand import log_returns
from parimutuel.market.solvers.economy import Economy, make_economy
from parimutuel.market.solvers.safeguarded import clear_row, solving_seconds
from parimutuel.market.terms import Terms


def batch_epoch(rows: Rows, terms: Terms) -> tuple[Terms, int]:
    """W_i ← mean_t W_i q_iy / c_y; also the number of rows on which nobody traded."""
    log_paid, n_skipped = rows.sum(partial(_batch_payouts, terms=terms))
    if log_paid:
        log_total = log_sum_exp(np.array(log_paid), axis=0)[0]
        terms = replace(terms, log_wealth=log_softmax(log_total))
    return terms, n_skipped


def _batch_payouts(batch: Batch, terms: Terms) -> tuple[list[Floats], int]:
    economy = make_economy(batch, terms.log_wealth, terms.agents)
    n_skipped = int((~economy.is_open.any(axis=1)).sum())
    used = _check_outcomes(economy, batch)
    if not used.size:
        return [], n_skipped
    u = clear(batch, terms.log_wealth, terms.agents)[used]
    returns_by_class = log_returns(economy.take(used), u)
    returns = returns_by_class[np.arange(len(used)), :, batch.y[used]]
    paid = terms.log_wealth + returns + log(batch.weight[used])[:, None]
    return [log_sum_exp(paid, axis=0)[0]], n_skipped


def online_pass(rows: Rows, terms: Terms, stake: float, tax: float) -> tuple[Terms, int]:
    """Settle the rows one after another; also the number on which nobody traded."""
    settle = partial(_settle_batch, terms, (float(stake), float(tax)))
    log_wealth, n_skipped = rows.fold(settle, (terms.log_wealth, 0))
    return replace(terms, log_wealth=log_wealth), n_skipped


def _settle_batch(
    terms: Terms, stake_and_tax: tuple[float, float], before: tuple[Floats, int], batch: Batch
) -> tuple[Floats, int]:
    log_wealth, n_skipped_before = before
    log_wealth = log_wealth.copy()
    economy = make_economy(batch, log_wealth, terms.agents)
    _check_outcomes(economy, batch)
    failed, n_skipped = _settle_rows(
        frozen(economy.log_beliefs),
        frozen(np.where(economy.trading, terms.boosts(batch), -np.inf)),
        frozen(batch.y, np.intp),
        frozen(batch.weight),
        terms.agents.b,
        stake_and_tax,
        log_wealth,
    )
    if failed >= 0:
        raise ConvergenceError(
            f"row {batch.numbers[failed]}: no agent with wealth left believes in the true "
            "class, or the prices did not converge; raise smoothing"
        )
    return log_wealth, n_skipped_before + n_skipped


def _check_outcomes(economy: Economy, batch: Batch) -> Integers:
    """Refuse a true class that has no price, and give the rows that move wealth."""
    used = np.flatnonzero(economy.is_open.any(axis=1) & (batch.weight > 0))
    refuse_first(
        ~economy.is_open[used, batch.y[used]],
        lambda t: (
            f"row {batch.numbers[used[t]]}: every agent gives the true class probability 0, "
            "so payouts are undefined; raise smoothing above 0"
        ),
    )
    return used


def _cost(log_beliefs: Floats, b: Floats, **_: object) -> Cost:
    all_are_logarithmic = (b == 1).all()  # Then the prices need no solver.
    pricing = 0.0 if all_are_logarithmic else solving_seconds(log_beliefs)
    paying = 6e-6 * log_beliefs.size
    return Cost(interpreting=pricing + paying, compiling=12)


@interpretable(_cost)
@kernel
def _settle_rows(
    log_beliefs: Floats,
    boosts: Floats,
    y: Integers,
    weight: Floats,
    b: Floats,
    stake_and_tax: tuple[float, float],
    log_wealth: Floats,
) -> tuple[int, int]:
    """Update `log_wealth` in place; return the row that failed or -1, and the rows skipped."""
    n_rows, n_agents, n_classes = log_beliefs.shape
    staked = np.empty(n_agents)
    u = np.empty(n_classes)
    n_skipped = 0
    for t in range(n_rows):
        for i in range(n_agents):
            staked[i] = log_wealth[i] + boosts[t, i]
        if vectors.log_sum_exp(staked) == -math.inf:
            n_skipped += 1
        elif weight[t] > 0:
            converged = price_row(log_beliefs[t], staked, b, u)
            if not converged or u[y[t]] == -math.inf:
                return t, n_skipped
            pay_out(log_beliefs[t], staked, b, u, y[t], weight[t], stake_and_tax, log_wealth)
    return -1, n_skipped


@compiled
def price_row(log_beliefs: Floats, log_wealth: Floats, b: Floats, u: Floats) -> bool:
    """Write the log prices of one row of isoelastic agents to u; return whether they converged."""
    terms = np.empty(len(b))
    for k in range(len(u)):
        for i in range(len(b)):
            terms[i] = log_wealth[i] + log_beliefs[i, k]
        u[k] = vectors.log_sum_exp(terms)
    level = vectors.log_sum_exp(u)
    for k in range(len(u)):
        u[k] -= level
    # That mixture is the equilibrium if every agent is logarithmic.
    for b_i in b:
        if b_i != 1:
            return clear_row(log_beliefs, log_wealth, b, -math.inf, u, u)
    return True


@compiled
def pay_out(
    log_beliefs: Floats,
    staked: Floats,
    b: Floats,
    u: Floats,
    y: int,
    weight: float,
    stake_and_tax: tuple[float, float],
    log_wealth: Floats,
) -> None:
    """W_i ← W_i (1 - f + f q_iy / c_y) for stake f, then W ← (1 - α) W + α / N for tax α.

    `staked` is -inf for those who did not trade. A row's weight is the power of its factors.
    An agent of wealth 0 has left the market, and gets no share of the tax.
    """
    stake, tax = stake_and_tax
    n_agents, n_classes = log_beliefs.shape
    before = np.full(n_agents, -math.inf)
    after = np.full(n_agents, -math.inf)
    tilted = np.full(n_classes, -math.inf)
    n_members = 0
    for i in range(n_agents):
        n_members += log_wealth[i] > -math.inf
        if staked[i] > -math.inf:
            for k in range(n_classes):
                if u[k] > -math.inf:
                    tilted[k] = b[i] * (log_beliefs[i, k] - u[k]) + u[k]
            log_return = tilted[y] - u[y] - vectors.log_sum_exp(tilted)
            factor = np.logaddexp(np.log1p(-stake), math.log(stake) + log_return)
            before[i] = log_wealth[i]
            after[i] = log_wealth[i] + weight * factor
    # The traders' total is already conserved, but for rounding, weights and specialists.
    drift = vectors.log_sum_exp(after) - vectors.log_sum_exp(before)
    log_kept = weight * np.log1p(-tax)
    for i in range(n_agents):
        is_member = log_wealth[i] > -math.inf
        if staked[i] > -math.inf:
            log_wealth[i] = after[i] - drift
        if tax > 0 and is_member:
            log_dividend = np.log(-np.expm1(log_kept) / n_members)
            log_wealth[i] = np.logaddexp(log_kept + log_wealth[i], log_dividend)
