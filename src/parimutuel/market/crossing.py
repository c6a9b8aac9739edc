"""Terms across classes: an agent's belief in one class as evidence for another.

A market prices each class from the beliefs in that class alone. Where the data show that this
loses something, as with ordered classes, a linear map of all the log beliefs is added to the
log prediction. It has a normal prior, whose spread is chosen by the evidence.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from parimutuel.core.arrays import Floats, Integers, Mask, log_softmax
from parimutuel.core.averages import mean_of_given
from parimutuel.core.losses import LEAST_PROBABILITY, of_truth
from parimutuel.core.parallel import map_chunks, reduce_chunks
from parimutuel.market.regression import Regression, most_probable
from parimutuel.market.rows.batches import Batch, Rows, Sums

_FLOOR = 5e-3  # Added to each belief, so that a 0 is not endless evidence.
# How much wider the prior of the classes' offsets is; and with no prediction to start from.
_OFFSETS_WIDENING = 3.0
_OFFSETS_WIDENING_AFRESH = 30.0
# Past these, the log beliefs are reduced to principal components, and the rows to a sample.
_MOST_PARAMETERS = 400
_MOST_COMPONENTS = 400  # For a regression afresh, which can do without the Hessian.
_MOST_CELLS = 4_000_000
_MOST_ROWS = 40_000
_LEAST_ROWS = 10_000
_MOST_FEATURES = 3000  # With more contrasts of log beliefs than this on a row, nothing is learned.


@dataclass(frozen=True)
class Crossing:
    """`weights` has shape (agents + 1, classes, classes); the last agent is the market itself."""

    weights: Floats
    offsets: Floats
    kept: float = 1.0  # The share of the log prediction that they are added to.
    freedom: float = 0.0  # How many of their parameters the data determined, if that is known.

    def shifts_without_each(self, beliefs: Floats, members: Mask, log_prediction: Floats) -> Floats:
        """Of shape (rows, agents, classes): the change in its terms if that agent abstains."""
        features = _features(beliefs, members, log_prediction)
        changes = (features[:, -1:] - features[:, :-1]).swapaxes(0, 1)
        return (changes @ self.weights[:-1]).swapaxes(0, 1)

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


class Design(NamedTuple):
    """A regression on principal components of the log beliefs, for a sample of the rows."""

    regression: Regression
    numbers: Integers  # Of those rows.
    log_prediction: Floats  # The market's, on them.
    loss_of_mean: float  # The total log loss there of the members' mean.
    sources: Mask  # The agents, and then the market itself.
    centre: Floats
    directions: Floats
    constant: float  # In the regression's last column.

    def of_main_components(self) -> Regression:
        """On only the greatest, so that there are few enough parameters for a Hessian."""
        n_columns = _count_main(self.regression.contrasts) + 1  # And the constant.
        return self.regression._replace(x=self.regression.x[:, -n_columns:])

    def crossing(self, theta: Floats) -> Crossing:
        contrasts = self.regression.contrasts
        n_classes = contrasts.shape[1]
        found = self.regression.weights(theta)
        by_contrast = self.directions @ found[:-1]
        weights = np.zeros((len(self.sources), n_classes, n_classes))
        weights[self.sources] = contrasts.T @ by_contrast.reshape(-1, *contrasts.shape)
        return Crossing(weights, self.constant * found[-1] - self.centre @ by_contrast)


def learn_crossing(
    rows: Rows, members: Mask, predict: Callable[[Batch], Floats]
) -> Crossing | None:
    """None, unless the terms earn their place. `predict` gives the log prediction without them."""
    design = design_regression(rows, members, predict, afresh=False)
    if design is None:
        return None
    fit = most_probable(design.regression)
    return replace(design.crossing(fit.theta), freedom=fit.freedom) if fit else None


def design_regression(
    rows: Rows, members: Mask, predict: Callable[[Batch], Floats], *, afresh: bool
) -> Design | None:
    """For terms on top of the prediction or, `afresh`, in its place. None if they are too many."""
    n_classes = rows.beliefs.shape[2]
    sources = np.append(members, not afresh)
    contrasts = helmert(n_classes)
    n_features = sources.sum() * len(contrasts)
    n_main = _count_main(contrasts)
    if n_main < len(contrasts) or n_features > _MOST_FEATURES:
        return None
    n_kept = min(n_features, _MOST_COMPONENTS if afresh else n_main)

    n_rows = np.clip(_MOST_CELLS // (len(sources) * n_classes), _LEAST_ROWS, _MOST_ROWS)
    gathered = rows.sample(int(n_rows)).sum(partial(_gather, members, sources, predict))
    feature_parts, weight_parts, base_parts, y_parts, number_parts, loss_of_mean = gathered
    base = np.concatenate(base_parts)
    y = np.concatenate(y_parts)
    numbers = np.concatenate(number_parts)
    weight = np.concatenate(weight_parts)
    if not len(y):
        return None

    centre, directions, scores = _components(feature_parts, weight_parts, n_kept, rows.n_jobs)
    # All parameters have one prior, so a larger constant in its column widens that of the offsets.
    constant = _OFFSETS_WIDENING_AFRESH if afresh else _OFFSETS_WIDENING
    x = np.c_[scores, np.full(len(y), constant)]
    start = np.zeros_like(base) if afresh else base
    regression = Regression(x, start, y, weight, contrasts, rows.n_jobs)
    return Design(regression, numbers, base, loss_of_mean, sources, centre, directions, constant)


def _count_main(contrasts: Floats) -> int:
    return _MOST_PARAMETERS // len(contrasts)


def _gather(members: Mask, sources: Mask, predict: Callable[[Batch], Floats], batch: Batch) -> Sums:
    """Of the rows that count: features, weights, predictions, truths and numbers, in lists.

    Last comes the total log loss of the members' mean.
    """
    base = predict(batch)
    is_counted = ~np.isnan(base[:, 0]) & (batch.weight > 0)
    if not is_counted.all():
        batch = batch.take(is_counted)
        base = base[is_counted]
    features = _features(batch.beliefs, members, base)
    if not sources.all():
        features = features.compress(sources, axis=1)
    contrasts = helmert(base.shape[1])
    features = features.reshape(-1, base.shape[1]) @ contrasts.T
    features = features.reshape(len(base), sources.sum() * len(contrasts))
    of_mean = mean_of_given(of_truth(batch.beliefs, batch.y)[:, members])
    loss_of_mean = -batch.weight @ np.log(np.maximum(of_mean, LEAST_PROBABILITY))
    return [features], [batch.weight], [base], [batch.y], [batch.numbers], loss_of_mean


def _components(
    parts: list[Floats], weights: list[Floats], n_kept: int, n_jobs: int | None
) -> tuple[Floats, Floats, Floats]:
    """The centre and principal directions of rows in parts, and each row's place along them.

    The greatest direction is the last. The parts are centred in place.
    """
    pairs = list(zip(parts, weights, strict=True))
    total_weight = sum(weight.sum() for weight in weights)
    centre = np.sum([weight @ part for part, weight in pairs], axis=0) / total_weight

    def scale(pair: tuple[Floats, Floats]) -> Floats:
        part, weight = pair
        part -= centre
        return part * np.sqrt(weight)[:, None]

    def scatter(pair: tuple[Floats, Floats]) -> Floats:
        scaled = scale(pair)
        return scaled.T @ scaled

    if 2 * sum(map(len, parts)) < len(centre):  # Then the rows themselves are the smaller matrix.
        scaled = np.concatenate(list(map(scale, pairs)))
        directions = np.linalg.svd(scaled, full_matrices=False).Vh[:n_kept][::-1].T
    else:
        total: Floats = reduce_chunks(scatter, operator.add, pairs, n_jobs)
        directions = np.linalg.eigh(total).eigenvectors[:, -n_kept:]
    scores = map_chunks(lambda part: part @ directions, parts, n_jobs)
    return centre, directions, np.concatenate(scores)
