"""Each entrant's share of a market's wealth, which rewards knowing what the others do not."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from parimutuel.blending.weights import Weights, effective_counts, weights_at
from parimutuel.core.arrays import Floats, Integers, answering, any_answered
from parimutuel.core.checks import check_count
from parimutuel.core.parallel import at_most_rows, one_blas_thread
from parimutuel.evaluation.copies import find_families, near_copies
from parimutuel.evaluation.entries import as_entries, as_truth
from parimutuel.evaluation.noisy_copies import join_noisy_copies
from parimutuel.targets.screen import find_wild
from parimutuel.targets.target import Target
from parimutuel.targets.wagers import Wagers

__all__ = ["Credit", "credit", "near_copies"]

_DRAWS = 32
_MOST_STEPS = 100
# A large table is sampled.
_MOST_ROWS = 5000
_LEAST_ROWS = 500
_MOST_CELLS = 10_000_000
# To take part, an entrant must beat the house by this many standard errors, on this many rows.
_HURDLE = 1.5
_LEAST_ANSWERED = 10
_HOUSE_FLOOR = 1e-9  # So that every row has someone with wealth.


class Credit(NamedTuple):
    """Shares of a market's wealth, which sum to 1.

    Attributes:
        shares: Each entrant's.
        house: That of the base rates: high when the entrants know little.
    """

    shares: Floats
    house: float


def credit(
    predictions: ArrayLike, truth: ArrayLike, *, levels: ArrayLike | None = None, seed: int = 0
) -> Credit:
    """What each entrant adds to the others, as its share of the wealth of their best mixture.

    Each is recalibrated alone, and near-copies share one credit. There is no proof that honest
    predictions earn the most, so prizes should follow a proper score.

    Args:
        predictions: Class probabilities of shape (rows, entrants, classes), numbers of shape
            (rows, entrants), or quantiles of shape (rows, entrants, levels). NaN is an abstention.
        truth: Each row's number, or the position of its class. NaN where it is not known.
        levels: The quantiles' levels, in rising order.
        seed: For the bootstrap, and for the sample of rows that a large table is judged on.

    Examples:
        >>> random = np.random.default_rng(0)
        >>> a, b, noise = random.normal(size=(3, 1000))
        >>> shares, house = credit(np.c_[a, a, b, noise], a + b)
        >>> shares.round(1).tolist()
        [0.2, 0.2, 0.5, 0.0]
    """
    check_count(seed, "seed", least=0)
    target, entries = as_entries(predictions, levels)
    return screened_credit(target, entries, as_truth(truth, target, len(entries)), seed)


def screened_credit(target: Target, predictions: Floats, y: Floats, seed: int = 0) -> Credit:
    """With the wild values set aside first."""
    rows = _sample(predictions, y, seed)
    predictions = predictions[rows]
    y = y[rows]
    if len(rows) >= _LEAST_ANSWERED:
        wild, _ = find_wild(target, predictions, y)
        predictions[wild.predictions] = np.nan
        y[wild.truths] = np.nan
    return credit_of(target, predictions, y, seed)


def credit_of(
    target: Target, predictions: Floats, y: Floats, seed: int = 0, weight: Weights = None
) -> Credit:
    shares = np.zeros(predictions.shape[1])
    rows = _sample(predictions, y, seed)
    if len(rows) < _LEAST_ANSWERED or np.ptp(y[rows]) == 0:
        return Credit(shares, 1.0)

    order = _in_order_of_content(predictions[rows])
    entries = predictions[np.ix_(rows, order)].reshape(len(rows), len(order), -1)
    y = y[rows]
    counts = effective_counts(weights_at(weight, rows), len(y))
    truths = target.certain(y)
    with one_blas_thread():  # On a busy machine, threads make these small fits many times slower.
        families = join_noisy_copies(find_families(entries), entries, truths)
        stakes = _stakes(families.merge(entries), target.wagers(y), counts / counts.mean(), seed)
    stakes *= (counts / counts.sum())[:, None]
    for family, stake in zip(families.members, stakes.T, strict=True):
        claims = answering(entries[:, family]) * families.claims(family, entries, truths)
        shares[order[family]] = stake / np.maximum(claims.sum(axis=1), 1e-300) @ claims
    return Credit(shares, float(max(1 - shares.sum(), 0)))


def _sample(predictions: Floats, y: Floats, seed: int) -> Integers:
    """Of the rows that have a truth and an answer."""
    rows = np.flatnonzero(~np.isnan(y) & any_answered(predictions))
    most = np.clip(_MOST_CELLS // np.prod(predictions.shape[1:]), _LEAST_ROWS, _MOST_ROWS)
    return rows[at_most_rows(len(rows), int(most), seed)]


def _in_order_of_content(entries: Floats) -> Integers:
    """An order of the entrants that does not depend on the one they came in."""
    return np.array(sorted(range(entries.shape[1]), key=lambda i: entries[:, i].tobytes()))


def _stakes(entries: Floats, wagers: Wagers, weight: Floats, seed: int) -> Floats:
    """Each entrant's share of the wealth present on each row, averaged over the bootstrap.

    The rows' `weight` has a mean of 1.
    """
    here = answering(entries)
    stakes = np.zeros(here.shape)
    to_beat = wagers.loss(wagers.house[:, :, None])[0][:, 0]
    admitted = []
    forecasts = []
    for i in np.flatnonzero(here.sum(axis=0) >= _LEAST_ANSWERED):
        rows = here[:, i]
        own = wagers.house.copy()
        own[rows] = wagers.recalibrate(entries[rows, i], rows)
        own_losses = wagers.loss(own[:, :, None])[0][:, 0]
        gains = (weight * (to_beat - own_losses))[rows]
        if gains.mean() > _HURDLE * gains.std() / np.sqrt(len(gains)) + 1e-9 * to_beat.mean():
            admitted.append(i)
            forecasts.append(own * rows[:, None])
    if admitted:
        attends = np.column_stack([here[:, admitted], np.ones(len(here))])
        everyone = np.stack([*forecasts, wagers.house], axis=2)
        wealth = _best_wealth(everyone, attends, wagers, weight, seed)
        stakes[:, admitted] = (attends * ((1 / (attends @ wealth)) @ wealth.T))[:, :-1] / _DRAWS
    return stakes


def _best_wealth(
    forecasts: Floats, attends: Floats, wagers: Wagers, weight: Floats, seed: int
) -> Floats:
    """For each draw of the rows' weights, the wealths whose mixture has the least loss.

    Under log loss that is where the paper's batch update comes to rest. The draws are solved
    as one problem, so that the work is matrix products; a wealth is a square, to stay positive.
    """
    n_rows, width, n_agents = forecasts.shape
    flat = forecasts.reshape(-1, n_agents)
    floor = _HOUSE_FLOOR * np.eye(n_agents)[:, -1:]
    # The Bayesian bootstrap, in antithetic pairs.
    uniform = np.random.default_rng(seed).uniform(1e-12, 1, (n_rows, _DRAWS // 2))
    weights = -np.log(np.hstack([uniform, 1 - uniform])) * weight[:, None]
    alike = wagers.loss((forecasts.sum(axis=2) / attends.sum(axis=1)[:, None])[:, :, None])[0]
    weights /= alike.sum() or 1
    attends = attends[:1] if attends.all() else attends

    def objective(roots: Floats) -> tuple[float, Floats]:
        roots = roots.reshape(n_agents, _DRAWS)
        wealth = roots**2 + floor
        total = (attends @ wealth)[:, None]
        mixture = (flat @ wealth).reshape(n_rows, width, _DRAWS) / total
        losses, slope = wagers.loss(mixture)
        slope = slope * (weights[:, None] / total)
        dilution = (slope * mixture).reshape(len(attends), -1, _DRAWS).sum(axis=1)
        gradient = flat.T @ slope.reshape(-1, _DRAWS) - attends.T @ dilution
        return float(np.vdot(weights, losses)), (2 * roots * gradient).ravel()

    start = np.full(n_agents * _DRAWS, n_agents**-0.5)
    options = {"maxiter": _MOST_STEPS, "maxfun": 2 * _MOST_STEPS, "ftol": 1e-8, "gtol": 0}
    roots = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    return roots.reshape(n_agents, _DRAWS) ** 2 + floor
