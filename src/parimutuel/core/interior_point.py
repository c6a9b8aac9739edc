"""Quantile regression on many rows, by Mehrotra's interior-point method."""

from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.errors import ConvergenceError

_MOST_STEPS, _TOLERANCE = 200, 1e-8


def fit_kinked(x: Floats, y: Floats, low: Floats, high: Floats) -> Floats:
    """The β that minimises Σ max(low·r, high·r), for r = y − xβ. Scale x and y to about 1.

    The dual maximises y·a, for xᵀa = 0 and low ≤ a ≤ high. `room` holds a's distances from those
    bounds, and `parts` the negative and positive parts of r; at the optimum their products are 0.
    A step costs one weighted least squares, where a general solver would pivot row by row.
    """
    x, beta, sign = np.asfortranarray(x), np.zeros(x.shape[1]), np.array([[1.0], [-1.0]])
    start = np.minimum((high - low) / 2, np.maximum(-low, 1e-3))
    room, parts = np.array([start, high - low - start]), np.maximum(-sign * y, 0)
    parts += 0.5 / np.maximum(room, 1)
    for _ in range(_MOST_STEPS):
        a, r, gap = low + room[0], y - x @ beta, np.vdot(room, parts)
        loss = np.maximum(low * r, high * r).sum()
        if max(gap, abs(loss - y @ a)) <= _TOLERANCE * max(loss, 1):
            return beta
        ratios = parts / room
        q = 1 / (ratios[0] + ratios[1])
        weighted = x * np.sqrt(q)[:, None]
        system = x, a, r, q, ratios, parts, np.linalg.pinv(weighted.T @ weighted, 1e-15, True)

        _, d_room, d_parts = _direction(*system, np.zeros_like(room))
        ahead = np.vdot(
            room + _reach(room, d_room) * d_room, parts + _reach(parts, d_parts) * d_parts
        )
        aim = ((ahead / gap) ** 3 * gap / room.size - d_room * d_parts) / room
        d_beta, d_room, d_parts = _direction(*system, aim)
        step = _reach(parts, d_parts)
        room += _reach(room, d_room) * d_room
        parts += step * d_parts
        beta += step * d_beta
    raise ConvergenceError(f"the quantile regression did not settle in {_MOST_STEPS} steps")


def _direction(
    x: Floats,
    a: Floats,
    r: Floats,
    q: Floats,
    ratios: Floats,
    parts: Floats,
    inverse: Any,
    aim: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Newton's step toward room · parts = room · aim."""
    pull = q * (r + aim[0] - aim[1])
    d_beta = inverse @ ((pull + a) @ x)
    d_a = pull - q * (x @ d_beta)
    d_room = np.array([d_a, -d_a])
    return d_beta, d_room, aim - parts - ratios * d_room


def _reach(values: Floats, steps: Floats) -> float:
    """How much of the step keeps every value positive."""
    return 1 / max(1.0, float(-(steps / values).min()) / 0.9995)
