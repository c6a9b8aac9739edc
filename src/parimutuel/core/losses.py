"""Losses of class probabilities, for each row, and of numbers."""

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Truths

# Two floors keep the log loss finite. In a score, a model that gives the truth probability 0 is
# charged as if it had given this.
LEAST_PROBABILITY = 1e-15
# An aggregator lifts the probabilities themselves to this, or one zero would cost an expert all
# its weight for good. It cannot follow the first, since saved aggregators' forecasts depend on it.
LEAST_FORECAST = 1e-12


def of_truth(probabilities: Floats, y: Truths) -> Floats:
    """What was given to the true class; rows come first, and classes last."""
    return probabilities[np.arange(len(y)), ..., y.astype(np.intp, copy=False)]


def log_loss(probabilities: Floats, y: Truths) -> Floats:
    return -np.log(np.maximum(of_truth(probabilities, y), LEAST_PROBABILITY))


def label_log_loss(probabilities: Floats, y: Truths) -> Floats:
    """For each label, from the probability that it is there and a truth of 0 or 1."""
    return -np.log(np.maximum(np.where(y, probabilities, 1 - probabilities), LEAST_PROBABILITY))


def brier_score(probabilities: Floats, y: Truths) -> Floats:
    """Σ_k (p_k - [y = k])², between 0 and 2."""
    squares = np.einsum("...k,...k->...", probabilities, probabilities)
    return squares - 2 * of_truth(probabilities, y) + 1


def pinball_loss(quantiles: Floats, y: Truths, level: float | Floats) -> Floats:
    return (y - quantiles) * (level - (y < quantiles))


def likeliest_class(scores: Floats) -> Integers:
    """`argmax` along each row, which for two classes is several times as slow as this."""
    if scores.shape[1] == 2:
        return (scores[:, 1] > scores[:, 0]).astype(np.intp)
    return np.asarray(scores.argmax(axis=1))
