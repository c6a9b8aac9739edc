"""What each agent adds to a market, and which few are worth keeping."""

from collections.abc import Callable
from functools import partial

import numpy as np

from parimutuel.core.arrays import Floats, Integers, log_softmax
from parimutuel.core.checks import refuse_first
from parimutuel.core.losses import brier_score, of_truth
from parimutuel.market.rows.batches import Batch, Rows
from parimutuel.market.solvers.sensitivity import TERMS, sensitivities
from parimutuel.market.terms import Terms

# Up to this many agents, each is tried out of the market; among more, the poorest go.
_MOST_TRIALS = 24


def measure_merit(rows: Rows) -> tuple[Floats, Floats]:
    """The log of the best Brier score over each agent's own; and the rows that each attends.

    A score is taken relative to that of all agents on the same rows, since some abstain.
    """
    own, everyone, attendance = rows.sum(_batch_brier)
    merit = np.log((everyone + 1) / (own + 1))
    return merit - merit.max(), attendance


def _batch_brier(batch: Batch) -> tuple[Floats, Floats, Floats]:
    brier = brier_score(batch.beliefs, batch.y)
    present = ~np.isnan(brier)
    brier = np.nan_to_num(brier)
    usual = brier.sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    own = batch.weight @ brier
    everyone = (batch.weight * usual) @ present
    attendance = batch.weight @ present
    return own, everyone, attendance


def predict_without(
    terms: Terms, batch: Batch, agent: int, boosts: Floats, *, roughly: bool = False
) -> Floats:
    """Log predictions once this agent abstains; uniform where nobody else trades."""
    rest = terms.without(agent)
    log_prices = rest.log_prices(batch, boosts, roughly=roughly)
    log_prediction = rest.log_prediction(batch, log_prices)
    n_classes = len(terms.offsets)
    log_prediction[np.isnan(log_prediction)] = -np.log(n_classes)
    return log_prediction


def loss_without_each(rows: Rows, terms: Terms, most_exact: int | None = None) -> Floats:
    """How much the mean log loss rises when each agent abstains and the others stay as they are.

    Each takes a pass over the rows. So past the `most_exact` richest, it is found to first order.
    """
    members = np.flatnonzero(terms.members)
    exact = members[np.argsort(-terms.log_wealth[members], kind="stable")][:most_exact]
    rise, weight = rows.sum(partial(_batch_rise, terms, exact, roughly=rows.are_dear))
    if weight == 0:
        raise ValueError("no agent with wealth takes part in any of these rows")
    return np.asarray(rise / weight)


def _batch_rise(
    terms: Terms, exact: Integers, batch: Batch, *, roughly: bool
) -> tuple[Floats, float]:
    everyone = terms.log_prediction(batch)
    used = ~np.isnan(everyone[:, 0]) & (batch.weight > 0)
    batch = batch.take(used)
    truth = np.arange(len(batch.y)), batch.y
    with_all = everyone[used][truth]
    refuse_first(
        with_all == -np.inf,
        lambda t: (
            f"row {batch.numbers[t]}: the true class has price 0, "
            "so the log loss is infinite; raise smoothing above 0"
        ),
    )
    boosts = terms.boosts(batch)
    rise = np.zeros(len(terms.eta))
    if len(exact) < terms.members.sum():
        rise = _rise_to_first_order(terms, batch, boosts) * terms.members
    for i in exact:
        without = predict_without(terms, batch, int(i), boosts, roughly=roughly)
        rise[i] = batch.weight @ (with_all - without[truth])
    return rise, batch.weight.sum()


def _rise_to_first_order(terms: Terms, batch: Batch, boosts: Floats) -> Floats:
    """Prices are nearly linear in a small wealth. Terms across classes count in full."""
    log_prices = terms.log_prices(batch, boosts)
    log_prediction = terms.log_prediction(batch, log_prices)
    error = np.exp(log_prediction)
    error[np.arange(len(error)), batch.y] -= 1
    log_stakes = terms.log_wealth + boosts + np.zeros((len(error), 1))
    by_term = sensitivities(
        batch.beliefs, log_stakes, terms.agents, log_prices, terms.sharpness * error, roughly=False
    )
    rises = -by_term[:, TERMS.index("wealth")]
    if terms.crossing is not None:
        sharpened = terms.sharpen(log_prices)
        shifts = terms.crossing.shifts_without_each(batch.beliefs, terms.members, sharpened)
        without = log_softmax(log_prediction[:, None] + shifts)
        rises += of_truth(log_prediction[:, None] - without, batch.y)
    return np.asarray(batch.weight @ rises)


def keep_few(rows: Rows, start: Terms, fit: Callable[[Terms], Terms], most: int) -> Terms:
    """Fit, dismiss whoever is missed least, and fit again, until `most` agents are left."""
    while True:
        terms = fit(start)
        members = np.flatnonzero(terms.members)
        if len(members) <= most:
            return terms
        if len(members) > _MOST_TRIALS:
            n_kept = max(most, _MOST_TRIALS, len(members) // 2)
            richest_first = members[np.argsort(-terms.log_wealth[members], kind="stable")]
            leaving = richest_first[n_kept:]
        else:
            rise = loss_without_each(rows, terms)
            leaving = members[np.argmin(rise[members])]
        start = start.without(leaving)
