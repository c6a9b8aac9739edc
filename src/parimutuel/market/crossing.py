"""Terms across classes: an agent's belief in one class as evidence for another.

A market prices each class from the beliefs in that class alone. Where the data show that this
loses something, as with ordered classes, a linear map of all the log beliefs is added to the
log prediction. It has a normal prior, whose spread is chosen by the evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import helmert

from parimutuel.core.arrays import Floats, Integers, Mask, log_softmax
from parimutuel.core.losses import of_truth
from parimutuel.market.rows import Batch, Rows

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
    own = np.exp(log_prediction)[:, None]
    beliefs = np.where(np.isnan(beliefs) | ~members[:, None], own, beliefs)
    logs = np.log(_FLOOR + np.concatenate([beliefs, own], axis=1))
    return logs - logs.mean(axis=2, keepdims=True)


class _Regression(NamedTuple):
    """Logistic regression on `x`, on top of `base`, in contrasts between the classes."""

    x: Floats
    base: Floats
    y: Integers
    weight: Floats
    contrasts: Floats

    def weights(self, theta: Floats) -> Floats:
        return theta.reshape(len(self.contrasts), -1).T @ self.contrasts

    def objective(self, spread: float, theta: Floats) -> float:
        log_p = log_softmax(self.base + self.x @ self.weights(theta))
        return float(theta @ theta / 2 / spread**2 - self.weight @ of_truth(log_p, self.y))

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        x, contrasts = self.x, self.contrasts
        p = np.exp(log_softmax(self.base + x @ self.weights(theta)))
        mean = p @ contrasts.T
        gradient = ((mean - contrasts.T[self.y]).T * self.weight) @ x
        hessian = np.empty((len(contrasts), x.shape[1]) * 2)
        for a, b in zip(*np.triu_indices(len(contrasts)), strict=True):
            bend = p @ (contrasts[a] * contrasts[b]) - mean[:, a] * mean[:, b]
            hessian[a, :, b] = hessian[b, :, a] = (x.T * (self.weight * bend)) @ x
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
    features, base, y, weight = map(np.concatenate, sample.sum(partial(_gather, members, predict)))
    if not len(y):
        return None
    used = np.repeat(np.r_[members, not afresh], n_classes)
    features = features.reshape(len(y), -1)[:, used]
    centre = weight @ features / weight.sum()
    features -= centre
    directions = np.linalg.eigh((features.T * weight) @ features)[1][:, -n_kept:]
    constant = _OFFSETS * (10 if afresh else 1)
    x = np.c_[features @ directions, np.full(len(y), constant)]
    model = _Regression(x, np.zeros_like(base) if afresh else base, y, weight, helmert(n_classes))
    if (best := _most_probable(model)) is None:
        return None
    found, weights = model.weights(best.theta), np.zeros((width, n_classes))
    weights[used] = directions @ found[:-1]
    offsets = constant * found[-1] - centre @ weights[used]
    # Akaike's correction, in which a market counts one parameter for each agent and class.
    expected = model.objective(np.inf, best.theta) + best.freedom
    usual = members.sum() + n_classes - weight @ of_truth(base, y)
    return Crossing(weights.reshape(-1, n_classes, n_classes), offsets), float(expected / usual)


def _gather(members: Mask, predict: Callable[[Batch], Floats], batch: Batch) -> tuple[Any, ...]:
    base = predict(batch)
    counts = ~np.isnan(base[:, 0]) & (batch.weight > 0)
    batch, base = batch.take(counts), base[counts]
    return [_features(batch.beliefs, members, base)], [base], [batch.y], [batch.weight]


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
