"""Each entrant's share of a market's wealth, which rewards knowing what the others do not."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import as_floats, check_count
from parimutuel.core.parallel import one_blas_thread
from parimutuel.evaluation.calibrated_alone import (
    recalibrate_classes,
    recalibrate_number,
    recalibrate_quantiles,
)
from parimutuel.evaluation.copies import find_families, join_noisy_copies, near_copies
from parimutuel.evaluation.entries import (
    as_entries,
    as_levels,
    as_truth,
    kind_of,
    present,
    sample_rows,
)

__all__ = ["Credit", "credit", "near_copies"]

_DRAWS, _MOST_STEPS = 32, 100
_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS, _MOST_LEVELS = 5000, 500, 10_000_000, 5
# To take part, an entrant must beat the house by this many standard errors, on this many rows.
_HURDLE, _LEAST_ANSWERED = 1.5, 10
_FAR_TRUTH = 10  # times the range of the others
_HOUSE_FLOOR = 1e-9  # So that every row has someone with wealth.


class Credit(NamedTuple):
    """Shares of a market's wealth, which sum to 1.

    Attributes:
        shares: Each entrant's.
        house: That of the base rates: high when the entrants know little.
    """

    shares: Floats
    house: float


class _Target(NamedTuple):
    """What credit needs of a kind of target. Forecasts have shape (rows, width, any number)."""

    house: Floats  # (rows, width)
    recalibrate: Callable[[Floats, Mask], Floats]  # An entrant's answers, and their rows.
    loss: Callable[[Floats], tuple[Floats, Floats]]  # Each row's, and its slope in the forecasts.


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
    values = as_floats(predictions, "predictions")
    kind = kind_of(values, levels)
    levels = as_levels(levels, kind)
    entries = as_entries(values, kind, levels)
    y, shares = as_truth(truth, entries, kind), np.zeros(entries.shape[1])
    if levels is not None and len(levels) > _MOST_LEVELS:
        kept = ((np.arange(_MOST_LEVELS) + 0.5) * len(levels) / _MOST_LEVELS).astype(int)
        entries, levels = entries[:, :, kept], levels[kept]
    most = int(np.clip(_MOST_CELLS // np.prod(entries.shape[1:]), _LEAST_ROWS, _MOST_ROWS))
    rows = sample_rows(np.flatnonzero(~np.isnan(y) & present(entries).any(axis=1)), most, seed)
    if kind != "classes" and rows.size:
        rows = rows[_plausible(y[rows])]
    if len(rows) < _LEAST_ANSWERED or np.ptp(y[rows]) == 0:
        return Credit(shares, 1.0)

    order = _in_order_of_content(entries[rows])
    entries, y = entries[np.ix_(rows, order)], y[rows]
    target = _classes(y, entries.shape[2]) if kind == "classes" else _numbers(y, levels)
    with one_blas_thread():  # On a busy machine, threads make these small fits many times slower.
        families = join_noisy_copies(find_families(entries), entries, y, kind)
        stakes = _stakes(families.merge(entries), target, seed)
    for family, stake in zip(families.members, stakes.T, strict=True):
        claims = present(entries[:, family]) * families.claims(family)
        shares[order[family]] = stake / np.maximum(claims.sum(axis=1), 1e-300) @ claims / len(y)
    return Credit(shares, float(max(1 - shares.sum(), 0)))


def _plausible(y: Floats) -> Mask:
    """Leave out a truth so far from the rest that it alone would decide everything."""
    low, high = np.quantile(y, 0.01, method="higher"), np.quantile(y, 0.99, method="lower")
    margin = _FAR_TRUTH * (high - low) or np.inf
    return (y >= low - margin) & (y <= high + margin)


def _in_order_of_content(entries: Floats) -> Integers:
    """An order of the entrants that does not depend on the one they came in."""
    return np.array(sorted(range(entries.shape[1]), key=lambda i: entries[:, i].tobytes()))


def _classes(truth: Floats, n_classes: int) -> _Target:
    """A forecast is the probability that it gave to the true class."""
    y = truth.astype(np.intp)
    base_rates = np.bincount(y, minlength=n_classes) / len(y)
    return _Target(
        base_rates[y, None],
        lambda beliefs, rows: recalibrate_classes(beliefs, y[rows], base_rates),
        lambda given: (-np.log(given[:, 0]), -1 / given),
    )


def _numbers(truth: Floats, levels: Floats | None) -> _Target:
    """A forecast is its error, in units of the truths' range."""
    low, unit = truth.min(), np.ptp(truth)
    y = (truth - low) / unit

    def recalibrate(x: Floats, rows: Mask) -> Floats:
        x = (x.clip(low - 2 * unit, low + 3 * unit) - low) / unit  # One wild cell is not the end.
        if levels is None:
            return recalibrate_number(x, y[rows]) - y[rows, None]
        return recalibrate_quantiles(x, y[rows], levels) - y[rows, None]

    def loss(errors: Floats) -> tuple[Floats, Floats]:
        slope = errors if levels is None else (errors > 0) - levels[:, None]
        return (slope * errors).sum(axis=1), 2 * slope if levels is None else slope

    house = y.mean() if levels is None else np.quantile(y, levels)
    return _Target(house - y[:, None], recalibrate, loss)


def _stakes(entries: Floats, target: _Target, seed: int) -> Floats:
    """Each entrant's share of the wealth present on each row, averaged over the bootstrap."""
    here, stakes = present(entries), np.zeros(entries.shape[:2])
    to_beat = target.loss(target.house[:, :, None])[0][:, 0]
    admitted, forecasts = [], []
    for i in np.flatnonzero(here.sum(axis=0) >= _LEAST_ANSWERED):
        rows, own = here[:, i], target.house.copy()
        own[rows] = target.recalibrate(entries[rows, i], rows)
        gains = (to_beat - target.loss(own[:, :, None])[0][:, 0])[rows]
        if gains.mean() > _HURDLE * gains.std() / np.sqrt(len(gains)) + 1e-9 * to_beat.mean():
            admitted.append(i)
            forecasts.append(own * rows[:, None])
    if admitted:
        attends = np.column_stack([here[:, admitted], np.ones(len(here))])
        wealth = _best_wealth(np.stack([*forecasts, target.house], axis=2), attends, target, seed)
        stakes[:, admitted] = (attends * ((1 / (attends @ wealth)) @ wealth.T))[:, :-1] / _DRAWS
    return stakes


def _best_wealth(forecasts: Floats, attends: Floats, target: _Target, seed: int) -> Floats:
    """For each draw of the rows' weights, the wealths whose mixture has the least loss.

    Under log loss that is where the paper's batch update comes to rest. The draws are solved
    as one problem, so that the work is matrix products; a wealth is a square, to stay positive.
    """
    n_rows, width, n_agents = forecasts.shape
    flat, floor = forecasts.reshape(-1, n_agents), _HOUSE_FLOOR * np.eye(n_agents)[:, -1:]
    # The Bayesian bootstrap, in antithetic pairs.
    uniform = np.random.default_rng(seed).uniform(1e-12, 1, (n_rows, _DRAWS // 2))
    weights = -np.log(np.hstack([uniform, 1 - uniform]))
    alike = target.loss((forecasts.sum(axis=2) / attends.sum(axis=1)[:, None])[:, :, None])[0]
    weights /= alike.sum() or 1
    attends = attends[:1] if attends.all() else attends

    def objective(roots: Floats) -> tuple[float, Floats]:
        roots = roots.reshape(n_agents, _DRAWS)
        wealth = roots**2 + floor
        total = (attends @ wealth)[:, None]
        mixture = (flat @ wealth).reshape(n_rows, width, _DRAWS) / total
        losses, slope = target.loss(mixture)
        slope = slope * (weights[:, None] / total)
        dilution = (slope * mixture).reshape(len(attends), -1, _DRAWS).sum(axis=1)
        gradient = flat.T @ slope.reshape(-1, _DRAWS) - attends.T @ dilution
        return float(np.vdot(weights, losses)), (2 * roots * gradient).ravel()

    start = np.full(n_agents * _DRAWS, n_agents**-0.5)
    options = {"maxiter": _MOST_STEPS, "maxfun": 2 * _MOST_STEPS, "ftol": 1e-8, "gtol": 0}
    roots = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    return roots.reshape(n_agents, _DRAWS) ** 2 + floor
