"""The fixed weights with the least loss on given rounds."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import optimize

from parimutuel.core.arrays import Floats
from parimutuel.core.errors import ConvergenceError
from parimutuel.core.interior_point import fit_kinked
from parimutuel.experts.losses import (
    BRIER,
    LOG,
    OWN,
    PERCENTAGE,
    PINBALL,
    SQUARE,
    Loss,
    losses_of,
    slopes_of,
)

_MOST_RESTARTS = 5
_MOST_FOR_SIMPLEX = 2000  # rows; past that, exact corners are not worth the wait


def fill_with_mean(advice: Floats) -> Floats:
    """Experts are the last axis. Those asleep get the mean of those awake, if any are."""
    asleep = np.isnan(advice)
    if not asleep.any():
        return advice
    n_awake = (~asleep).sum(axis=-1, keepdims=True)
    mean = np.nansum(advice, axis=-1, keepdims=True) / np.where(n_awake, n_awake, np.nan)
    return np.where(asleep, mean, advice)


def best_blend(loss: Loss, advice: Floats, y: Floats, *, convex: bool) -> Floats:
    """`advice` has shape (rounds, width, experts), and no gaps."""
    _, width, n_experts = advice.shape
    x = advice.reshape(-1, n_experts)
    if not x.any():
        return np.full(n_experts, 1 / n_experts)
    is_probability = loss.kind in {LOG, BRIER}
    target = np.eye(width)[y.astype(int)].ravel() if is_probability else np.repeat(y, width)
    if loss.kind in {LOG, OWN}:
        weights = _descend_on_simplex(loss, advice, y, x - target[:, None])
        return weights if convex else _descend_freely(loss, advice, y, weights)
    if loss.kind in {SQUARE, BRIER}:
        if convex:
            return least_squares_mix(x - target[:, None])
        basis, back = _orthonormal(x)
        return back @ (target @ basis)
    if loss.kind == PERCENTAGE:
        x, target = x / np.abs(target)[:, None], np.sign(target)
    levels = np.tile(loss.levels if loss.kind == PINBALL else 0.5, len(y))
    slopes = np.column_stack([-levels, 1 - levels])
    if convex:
        return _convex_quantile_regression(x - target[:, None], slopes)
    return _quantile_regression(x, target, slopes)


def least_squares_mix(errors: Floats) -> Floats:
    """The point of the simplex that minimises ‖errors · w‖.

    Asking non-negative least squares for a sum near 1 finds a multiple of it.
    """
    triangle = np.linalg.qr(errors / (np.abs(errors).max() or 1), mode="r")
    lengths = np.linalg.norm(triangle, axis=0)
    if not lengths.all():
        return (lengths == 0) / (lengths == 0).sum()
    system = np.vstack([triangle / lengths, lengths.min() / lengths])
    scaled = optimize.nnls(system, np.eye(len(system))[-1], maxiter=50 * len(lengths))[0] / lengths
    return scaled / scaled.sum()


def _sizes(columns: Floats) -> Floats:
    """Dividing by these keeps one wild expert from hiding the differences between the rest."""
    sizes = np.abs(columns).mean(axis=0)
    return np.where(sizes > 0, sizes, sizes[sizes > 0].min(initial=sizes.max() or 1))


def _orthonormal(x: Floats) -> tuple[Floats, Floats]:
    """A basis of the columns, and the matrix that turns its coefficients into weights."""
    sizes = _sizes(x)
    left, values, right = np.linalg.svd(x / sizes, full_matrices=False)
    kept = values > values[0] * max(x.shape) * np.finfo(float).eps
    return left[:, kept], right[kept].T / values[kept] / sizes[:, None]


def _convex_quantile_regression(errors: Floats, slopes: Floats) -> Floats:
    """By the dual, which has one constraint an expert: max_a min_w a·(errors w)."""
    if len(errors) > _MOST_FOR_SIMPLEX:
        with suppress(ConvergenceError):
            return _convex_by_interior_point(errors, slopes)
    sizes = _sizes(errors)
    shares = sizes.min() / sizes
    found = _linear_program(
        np.append(np.zeros(len(errors)), -1),
        A_ub=np.column_stack([-(errors / sizes).T, shares]),
        b_ub=np.zeros(len(sizes)),
        bounds=np.vstack([slopes, [-np.inf, np.inf]]),
    )
    weights = np.maximum(-found.ineqlin.marginals, 0) * shares
    return weights / weights.sum()


def _convex_by_interior_point(errors: Floats, slopes: Floats) -> Floats:
    """Weight moves from the best expert to the others, and a steep slope keeps each above 0."""
    totals = np.maximum(slopes[:, :1] * errors, slopes[:, 1:] * errors).sum(axis=0)
    best, weights = totals.argmin(), np.zeros(len(totals))
    others, unit = np.flatnonzero(np.arange(len(totals)) != best), np.abs(errors[:, best]).mean()
    if others.size and unit:
        moves = (errors[:, others] - errors[:, [best]]) / unit
        sizes = np.maximum(np.abs(moves).mean(axis=0), 1)
        x = np.vstack([-moves / sizes, np.eye(len(others)), -1 / sizes])
        y = np.concatenate([errors[:, best] / unit, np.zeros(len(others)), [-1]])
        walls = np.tile([0, 4.0 * len(errors)], (len(totals), 1))
        weights[others] = np.maximum(fit_kinked(x, y, *np.vstack([slopes, walls]).T), 0) / sizes
    weights[best] = max(1 - weights.sum(), 0)
    return weights / weights.sum()


def _quantile_regression(x: Floats, y: Floats, slopes: Floats) -> Floats:
    """By the dual, for what least squares leaves: a solver's tolerances are absolute."""
    basis, back = _orthonormal(x)
    rest, root = y - basis @ (y @ basis), np.sqrt(len(y))
    unit = np.abs(rest).mean() or 1
    if len(y) > _MOST_FOR_SIMPLEX:
        with suppress(ConvergenceError):
            move = fit_kinked(root * basis, rest / unit, -slopes[:, 1], -slopes[:, 0])
            return back @ (y @ basis + unit * root * move)
    found = _linear_program(rest / unit, A_eq=root * basis.T, b_eq=0 * back[0], bounds=slopes)
    return back @ (y @ basis + unit * root * found.eqlin.marginals)


def _linear_program(cost: Floats, **constraints: Any) -> Any:
    found = optimize.linprog(cost, **constraints)
    if not found.success:
        raise ConvergenceError(f"found no best blend: {found.message}")
    return found


def _descend_on_simplex(loss: Loss, advice: Floats, y: Floats, errors: Floats) -> Floats:
    """From least squares or the best expert, whichever is better, so never worse than either."""
    n_experts, shares = advice.shape[2], _sizes(errors).min() / _sizes(errors)
    best = np.arange(n_experts) == losses_of(loss, advice, y).sum(axis=0).argmin()
    start = min(best, least_squares_mix(errors), key=lambda w: _total(loss, advice, y, 1.0 * w)[0])

    def objective(raw: Floats) -> tuple[float, Floats]:
        mass = raw @ shares
        value, slope = _total(loss, advice, y, weights := raw * shares / mass)
        return value, (slope - slope @ weights) * shares / mass

    raw = _minimise(objective, start / shares, lowest=1e-30) * shares
    return raw / raw.sum()


def _descend_freely(loss: Loss, advice: Floats, y: Floats, start: Floats) -> Floats:
    back = _orthonormal(advice[:, 0])[1] * np.abs(advice[:, 0] @ start - y).max()

    def objective(move: Floats) -> tuple[float, Floats]:
        value, slope = _total(loss, advice, y, start + back @ move)
        return value, slope @ back

    return start + back @ _minimise(objective, 0 * back[0], lowest=-np.inf)


def _total(loss: Loss, advice: Floats, y: Floats, weights: Floats) -> tuple[float, Floats]:
    """The loss of a blend, and its gradient in the weights."""
    forecasts = advice @ weights
    slope = np.einsum("td,tdi->i", slopes_of(loss, forecasts, y), advice)
    return losses_of(loss, forecasts[:, :, None], y).sum(), slope


def _minimise(
    objective: Callable[[Floats], tuple[float, Floats]], start: Floats, lowest: float
) -> Floats:
    """L-BFGS-B, begun afresh for as long as that helps, since a kink or a cliff can stall it."""
    point, value = start, objective(start)[0]
    for _ in range(_MOST_RESTARTS):
        unit = abs(value) or 1
        found = optimize.minimize(
            lambda it, unit=unit: tuple(part / unit for part in objective(it)),
            point,
            jac=True,
            bounds=optimize.Bounds(lowest),
            options={"ftol": 1e-14, "gtol": 1e-10, "maxiter": 500, "maxls": 50},
        ).x
        gain = value - objective(found)[0]
        if gain > 0:
            point, value = found, value - gain
        if not gain > 1e-9 * unit:
            break
    return point
