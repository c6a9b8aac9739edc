"""Terms across classes: an agent's belief in one class as evidence for another.

A market prices each class from the beliefs in that class alone. Where the data show that this
loses something, as with ordered classes, a linear map of all the log beliefs is added to the
log prediction. It has a normal prior, whose spread is chosen by the evidence.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from parimutuel.core.arrays import Floats, Integers, Mask, log_softmax
from parimutuel.core.losses import of_truth
from parimutuel.core.parallel import map_chunks, reduce_chunks, row_chunks
from parimutuel.market.rows.batches import Batch, Rows, Sums, add_sums

_FLOOR = 5e-3
_SPREADS = 2.0 ** np.arange(-7, 0.5, 0.5)
_OFFSETS = 3.0  # How much wider the prior of the classes' offsets is.
_TOLL = 3.0  # The terms are used only if they make the data e³ times as likely.
# Past these, the log beliefs are reduced to principal components, and the rows to a sample.
_MOST_PARAMETERS, _MOST_CELLS, _MOST_ROWS = 400, 4_000_000, 40_000
_MOST_FEATURES, _MOST_STEPS = 1000, 12
# A regression's share of a pool falls to 0 as its loss, over the market's, rises through these.
_SHARE, _BEHIND = 0.45, (1.02, 1.12)


@dataclass(frozen=True)
class Crossing:
    """`weights` has shape (agents + 1, classes, classes); the last agent is the market itself."""

    weights: Floats
    offsets: Floats
    kept: float = 1.0  # The share of the log prediction that they are added to.

    def adjust(self, beliefs: Floats, members: Mask, log_prediction: Floats) -> Floats:
        features = _features(beliefs, members, log_prediction)
        # Not a matrix product, whose rounding would depend on the other rows.
        shift = np.einsum("tij,ijk->tk", features, self.weights)
        return log_softmax(self.kept * log_prediction + shift + self.offsets)


def _features(beliefs: Floats, members: Mask, log_prediction: Floats) -> Floats:
    """Centred log beliefs. An agent that abstains is taken to agree with the market."""
    logs = np.concatenate([beliefs, np.exp(log_prediction)[:, None]], axis=1)
    rows, agents = np.nonzero(np.isnan(beliefs[:, :, 0]) | ~members)
    logs[rows, agents] = logs[rows, -1]
    logs += _FLOOR
    np.log(logs, out=logs)
    logs -= np.einsum("tik->ti", logs)[:, :, None] / logs.shape[2]
    return logs


class _Regression(NamedTuple):
    """Logistic regression on `x`, on top of `base`, in contrasts between the classes."""

    x: Floats
    base: Floats
    y: Integers
    weight: Floats
    contrasts: Floats
    n_jobs: int | None

    def weights(self, theta: Floats) -> Floats:
        return theta.reshape(len(self.contrasts), -1).T @ self.contrasts

    def objective(self, spread: float, theta: Floats) -> float:
        log_p = log_softmax(self.base + self.x @ self.weights(theta))
        return float(theta @ theta / 2 / spread**2 - self.weight @ of_truth(log_p, self.y))

    def derivatives(self, theta: Floats) -> Sums:
        """The gradient and the Hessian."""
        chunks = row_chunks(*self.x.shape)
        return reduce_chunks(partial(self._derivatives, theta), add_sums, chunks, self.n_jobs)

    def _derivatives(self, theta: Floats, rows: slice) -> tuple[Floats, Floats]:
        x, weight, contrasts = self.x[rows].T.copy(), self.weight[rows], self.contrasts
        p = np.exp(log_softmax(self.base[rows] + x.T @ self.weights(theta))).T
        mean = contrasts @ p
        gradient = ((mean - contrasts[:, self.y[rows]]) * weight) @ x.T
        hessian, scaled = np.empty((len(contrasts), len(x)) * 2), np.empty_like(x)
        for a, b in zip(*np.triu_indices(len(contrasts)), strict=True):
            bend = (contrasts[a] * contrasts[b]) @ p - mean[a] * mean[b]
            hessian[a, :, b] = hessian[b, :, a] = np.multiply(x, weight * bend, out=scaled) @ x.T
        return gradient.ravel(), hessian.reshape(len(theta), -1)


def learn_crossing(
    rows: Rows, members: Mask, predict: Callable[[Batch], Floats]
) -> Crossing | None:
    """None, unless the terms earn their place. `predict` gives the log prediction without them."""
    found = _learn(rows, members, predict, afresh=False)
    return found[0] if found else None


def learn_pooling(rows: Rows, members: Mask, predict: Callable[[Batch], Floats]) -> Crossing | None:
    """Terms that pool the prediction with a logistic regression on the log beliefs alone.

    The two err in different ways, so their pool beats both, unless the regression is far behind.
    """
    found = _learn(rows, members, predict, afresh=True)
    if found is None or not (share := float(np.interp(found[1], _BEHIND, [_SHARE, 0]))):
        return None
    return Crossing(share * found[0].weights, share * found[0].offsets, 1 - share)


def _learn(
    rows: Rows, members: Mask, predict: Callable[[Batch], Floats], *, afresh: bool
) -> tuple[Crossing, float] | None:
    """The terms, and their expected loss on new rows over that of `predict`."""
    _, n_agents, n_classes = rows.beliefs.shape
    width = (n_agents + 1) * n_classes
    n_kept = min(
        (members.sum() + (not afresh)) * (n_classes - 1), _MOST_PARAMETERS // (n_classes - 1)
    )
    if n_kept < n_classes - 1 or width > _MOST_FEATURES:
        return None
    sample = rows.sample(min(_MOST_ROWS, _MOST_CELLS // width))
    used = np.repeat(np.r_[members, not afresh], n_classes)
    parts, *per_row = sample.sum(partial(_gather, members, used, predict))
    base, y, weight = map(np.concatenate, per_row)
    if not len(y):
        return None
    centre, directions, scores = _components(parts, per_row[-1], n_kept, rows.n_jobs)
    constant = _OFFSETS * (10 if afresh else 1)
    x, start = np.c_[scores, np.full(len(y), constant)], np.zeros_like(base) if afresh else base
    model = _Regression(x, start, y, weight, helmert(n_classes), rows.n_jobs)
    if (best := _most_probable(model)) is None:
        return None
    found, weights = model.weights(best.theta), np.zeros((width, n_classes))
    weights[used] = directions @ found[:-1]
    offsets = constant * found[-1] - centre @ weights[used]
    # Akaike's correction, in which a market counts one parameter for each agent and class.
    expected = model.objective(np.inf, best.theta) + best.freedom
    usual = members.sum() + n_classes - weight @ of_truth(base, y)
    return Crossing(weights.reshape(-1, n_classes, n_classes), offsets), float(expected / usual)


def _gather(members: Mask, used: Mask, predict: Callable[[Batch], Floats], batch: Batch) -> Sums:
    base = predict(batch)
    if not (counts := ~np.isnan(base[:, 0]) & (batch.weight > 0)).all():
        batch, base = batch.take(counts), base[counts]
    features = _features(batch.beliefs, members, base).reshape(len(base), len(used))
    return [features if used.all() else features[:, used]], [base], [batch.y], [batch.weight]


def _components(
    parts: list[Floats], weights: list[Floats], n_kept: int, n_jobs: int | None
) -> tuple[Floats, Floats, Floats]:
    """The centre and main directions of rows that come in parts, and each row's place along them.

    The parts are centred in place.
    """
    pairs = list(zip(parts, weights, strict=True))
    centre = np.sum([weight @ part for part, weight in pairs], axis=0) / sum(map(np.sum, weights))

    def scatter(pair: tuple[Floats, Floats]) -> Floats:
        part, weight = pair
        part -= centre
        scaled = part * np.sqrt(weight)[:, None]
        return scaled.T @ scaled

    total: Floats = reduce_chunks(scatter, operator.add, pairs, n_jobs)
    directions = np.linalg.eigh(total)[1][:, -n_kept:]
    return centre, directions, np.concatenate(map_chunks(lambda it: it @ directions, parts, n_jobs))


class _Fit(NamedTuple):
    theta: Floats
    freedom: float  # How many of the parameters the data determine.


def _most_probable(model: _Regression) -> _Fit | None:
    """Newton's method, each step under the prior of highest evidence (MacKay 1992)."""
    theta = np.zeros(len(model.contrasts) * model.x.shape[1])
    without = model.objective(1, theta)
    for _ in range(_MOST_STEPS):
        gradient, hessian = model.derivatives(theta)
        values, vectors = np.linalg.eigh(hessian)
        values, pull = np.maximum(values, 0), vectors.T @ (hessian @ theta - gradient)
        precisions = values + _SPREADS[:, None] ** -2
        volumes = np.log1p(values * _SPREADS[:, None] ** 2).sum(axis=1) / 2
        gains = (pull**2 / precisions).sum(axis=1) / 2 - volumes
        best = int(np.argmax(gains))
        if not theta.any() and gains[best] < _TOLL:
            return None
        objective = partial(model.objective, _SPREADS[best])
        step, before = vectors @ (pull / precisions[best]) - theta, objective(theta)
        theta = min((theta + length * step for length in (1, 0.5, 0.2, 0)), key=objective)
        if before - objective(theta) < 0.1:
            break
    fit = _Fit(theta, float((values / precisions[best]).sum()))
    return fit if without - objective(theta) - volumes[best] > _TOLL else None
