"""The fixed weights with the least loss on given rounds."""

import numpy as np
from scipy import optimize

from parimutuel.core.arrays import Floats
from parimutuel.core.errors import ConvergenceError
from parimutuel.experts.losses import (
    ABSOLUTE,
    BRIER,
    PERCENTAGE,
    PINBALL,
    SQUARE,
    Loss,
    losses_of,
    slopes_of,
)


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
    if loss.kind not in {SQUARE, BRIER, ABSOLUTE, PERCENTAGE, PINBALL}:
        return _by_descent(loss, advice, y, convex=convex)
    _, width, n_experts = advice.shape
    x = advice.reshape(-1, n_experts)
    target = np.eye(width)[y.astype(int)].ravel() if loss.kind == BRIER else np.repeat(y, width)
    if loss.kind in {SQUARE, BRIER}:
        return least_squares_mix(x - target[:, None]) if convex else np.linalg.lstsq(x, target)[0]
    if loss.kind == PERCENTAGE:
        x, target = x / np.abs(target)[:, None], np.sign(target)
    levels = np.tile(loss.levels if loss.kind == PINBALL else 0.5, len(y))
    return _by_linear_program(x, target, levels, convex=convex)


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


def _by_linear_program(x: Floats, y: Floats, levels: Floats, *, convex: bool) -> Floats:
    """Quantile regression by its dual, with one constraint an expert: max_a min_w a·(Xw - y)."""
    errors = x - y[:, None] if convex else x
    errors, slopes = errors / (np.abs(errors).mean() or 1), np.column_stack([-levels, 1 - levels])
    zeros = np.zeros(x.shape[1])
    if convex:
        cost, bounds = np.append(np.zeros(len(y)), -1), np.vstack([slopes, [-np.inf, np.inf]])
        found = optimize.linprog(
            cost, np.column_stack([-errors.T, zeros + 1]), zeros, bounds=bounds
        )
    else:
        cost = y / (np.abs(x).mean() or 1)
        found = optimize.linprog(cost, A_eq=errors.T, b_eq=zeros, bounds=slopes)
    if not found.success:
        raise ConvergenceError(f"found no best blend: {found.message}")
    if not convex:
        return found.eqlin.marginals
    weights = np.maximum(-found.ineqlin.marginals, 0)
    return weights / weights.sum()


def _by_descent(loss: Loss, advice: Floats, y: Floats, *, convex: bool) -> Floats:
    n_experts = advice.shape[2]
    equal = np.full(n_experts, 1 / n_experts)
    unit = np.abs(losses_of(loss, (advice @ equal)[:, :, None], y)).sum() or 1

    def objective(raw: Floats) -> tuple[float, Floats]:
        """For a convex blend the weights are `raw`, scaled to sum to 1."""
        mass = raw.sum() if convex else 1
        forecasts = advice @ (raw / mass)
        slope = np.einsum("td,tdi->i", slopes_of(loss, forecasts, y), advice)
        slope = (slope - slope @ raw / mass) / mass if convex else slope
        return losses_of(loss, forecasts[:, :, None], y).sum() / unit, slope / unit

    bounds = optimize.Bounds(1e-14 if convex else -np.inf)
    settings = {"ftol": 1e-14, "gtol": 1e-10, "maxiter": 2000}
    raw = optimize.minimize(objective, equal, jac=True, bounds=bounds, options=settings).x
    return raw / raw.sum() if convex else raw
