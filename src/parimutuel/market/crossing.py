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

_FLOOR = 5e-3  # Added to each belief, so that a 0 is not endless evidence.
_SPREADS = 2.0 ** np.arange(-7, 0.5, 0.5)  # Of the prior, to choose from.
# How much wider the prior of the classes' offsets is; and with no prediction to start from.
_OFFSETS_WIDENING = 3.0
_OFFSETS_WIDENING_AFRESH = 30.0
_TOLL = 3.0  # The terms are used only if they make the data e³ times as likely.
# Past these, the log beliefs are reduced to principal components, and the rows to a sample.
_MOST_PARAMETERS = 400
_MOST_CELLS = 4_000_000
_MOST_ROWS = 40_000
_MOST_FEATURES = 1000  # With more log beliefs than this on a row, nothing is learned.

_MOST_STEPS = 12
_STEP_LENGTHS = (1, 0.5, 0.2, 0)  # The best of these shares of Newton's step is taken.
_SMALL_GAIN = 0.1  # A step that gains less in the total log loss is the last.

# A regression's share of a pool falls to 0 as its loss, over the market's, rises through these.
_FULL_SHARE = 0.45
_LOSS_RATIOS = (1.02, 1.12)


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
        x = self.x[rows].T.copy()
        weight = self.weight[rows]
        contrasts = self.contrasts
        p = np.exp(log_softmax(self.base[rows] + x.T @ self.weights(theta))).T
        mean = contrasts @ p
        gradient = ((mean - contrasts[:, self.y[rows]]) * weight) @ x.T
        hessian = np.empty((len(contrasts), len(x), len(contrasts), len(x)))
        scaled = np.empty_like(x)
        for a, b in zip(*np.triu_indices(len(contrasts)), strict=True):
            bend = (contrasts[a] * contrasts[b]) @ p - mean[a] * mean[b]
            hessian[a, :, b] = hessian[b, :, a] = np.multiply(x, weight * bend, out=scaled) @ x.T
        return gradient.ravel(), hessian.reshape(len(theta), -1)


class _Learned(NamedTuple):
    crossing: Crossing
    loss_ratio: float  # The loss to expect on new rows, over that of the prediction without it.


def learn_crossing(
    rows: Rows, members: Mask, predict: Callable[[Batch], Floats]
) -> Crossing | None:
    """None, unless the terms earn their place. `predict` gives the log prediction without them."""
    found = _learn(rows, members, predict, afresh=False)
    return found.crossing if found else None


def learn_pooling(rows: Rows, members: Mask, predict: Callable[[Batch], Floats]) -> Crossing | None:
    """Terms that pool the prediction with a logistic regression on the log beliefs alone.

    The two err in different ways, so their pool beats both, unless the regression is far behind.
    """
    found = _learn(rows, members, predict, afresh=True)
    if found is None:
        return None
    share = float(np.interp(found.loss_ratio, _LOSS_RATIOS, [_FULL_SHARE, 0]))
    if share == 0:
        return None
    regression = found.crossing
    return Crossing(share * regression.weights, share * regression.offsets, kept=1 - share)


def _learn(
    rows: Rows, members: Mask, predict: Callable[[Batch], Floats], *, afresh: bool
) -> _Learned | None:
    """Terms on top of the prediction or, `afresh`, in place of it."""
    _, n_agents, n_classes = rows.beliefs.shape
    width = (n_agents + 1) * n_classes
    sources = np.append(members, not afresh)  # The agents, and then the market itself.
    n_contrasts = n_classes - 1
    n_kept = min(sources.sum() * n_contrasts, _MOST_PARAMETERS // n_contrasts)
    if n_kept < n_contrasts or width > _MOST_FEATURES:
        return None

    sample = rows.sample(min(_MOST_ROWS, _MOST_CELLS // width))
    used = np.repeat(sources, n_classes)
    feature_parts, base_parts, y_parts, weight_parts = sample.sum(
        partial(_gather, members, used, predict)
    )
    base = np.concatenate(base_parts)
    y = np.concatenate(y_parts)
    weight = np.concatenate(weight_parts)
    if not len(y):
        return None

    centre, directions, scores = _components(feature_parts, weight_parts, n_kept, rows.n_jobs)
    # All parameters have one prior, so a larger constant in its column widens that of the offsets.
    constant = _OFFSETS_WIDENING_AFRESH if afresh else _OFFSETS_WIDENING
    x = np.c_[scores, np.full(len(y), constant)]
    start = np.zeros_like(base) if afresh else base
    model = _Regression(x, start, y, weight, helmert(n_classes), rows.n_jobs)
    best = _most_probable(model)
    if best is None:
        return None

    found = model.weights(best.theta)
    weights = np.zeros((width, n_classes))
    weights[used] = directions @ found[:-1]
    offsets = constant * found[-1] - centre @ weights[used]
    # Akaike's correction, in which a market counts one parameter for each agent and class.
    expected = model.objective(np.inf, best.theta) + best.freedom
    usual = members.sum() + n_classes - weight @ of_truth(base, y)
    crossing = Crossing(weights.reshape(-1, n_classes, n_classes), offsets)
    return _Learned(crossing, float(expected / usual))


def _gather(members: Mask, used: Mask, predict: Callable[[Batch], Floats], batch: Batch) -> Sums:
    """The features, predictions, truths and weights of the rows that count, in lists to join."""
    base = predict(batch)
    is_counted = ~np.isnan(base[:, 0]) & (batch.weight > 0)
    if not is_counted.all():
        batch = batch.take(is_counted)
        base = base[is_counted]
    features = _features(batch.beliefs, members, base).reshape(len(base), len(used))
    if not used.all():
        features = features[:, used]
    return [features], [base], [batch.y], [batch.weight]


def _components(
    parts: list[Floats], weights: list[Floats], n_kept: int, n_jobs: int | None
) -> tuple[Floats, Floats, Floats]:
    """The centre and main directions of rows that come in parts, and each row's place along them.

    The parts are centred in place.
    """
    pairs = list(zip(parts, weights, strict=True))
    total_weight = sum(weight.sum() for weight in weights)
    centre = np.sum([weight @ part for part, weight in pairs], axis=0) / total_weight

    def scatter(pair: tuple[Floats, Floats]) -> Floats:
        part, weight = pair
        part -= centre
        scaled = part * np.sqrt(weight)[:, None]
        return scaled.T @ scaled

    total: Floats = reduce_chunks(scatter, operator.add, pairs, n_jobs)
    directions = np.linalg.eigh(total).eigenvectors[:, -n_kept:]
    scores = map_chunks(lambda part: part @ directions, parts, n_jobs)
    return centre, directions, np.concatenate(scores)


class _Fit(NamedTuple):
    theta: Floats
    freedom: float  # How many of the parameters the data determine.


def _most_probable(model: _Regression) -> _Fit | None:
    """Newton's method, each step under the prior of highest evidence (MacKay 1992)."""
    theta = np.zeros(len(model.contrasts) * model.x.shape[1])
    loss_without = model.objective(1, theta)
    for _ in range(_MOST_STEPS):
        gradient, hessian = model.derivatives(theta)
        values, vectors = np.linalg.eigh(hessian)
        values = np.maximum(values, 0)
        pull = vectors.T @ (hessian @ theta - gradient)
        # For each spread, the evidence that the terms would gain if the loss were quadratic.
        precisions = values + _SPREADS[:, None] ** -2
        volumes = np.log1p(values * _SPREADS[:, None] ** 2).sum(axis=1) / 2
        gains = (pull**2 / precisions).sum(axis=1) / 2 - volumes
        best = int(np.argmax(gains))
        if not theta.any() and gains[best] < _TOLL:
            return None
        objective = partial(model.objective, _SPREADS[best])
        step = vectors @ (pull / precisions[best]) - theta
        before = objective(theta)
        theta = min((theta + length * step for length in _STEP_LENGTHS), key=objective)
        if before - objective(theta) < _SMALL_GAIN:
            break
    evidence_gained = loss_without - objective(theta) - volumes[best]
    freedom = float((values / precisions[best]).sum())
    return _Fit(theta, freedom) if evidence_gained > _TOLL else None
