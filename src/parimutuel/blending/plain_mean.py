"""How much of a blend of numbers is left to the plain mean.

With many models and few rows, any fit finds patterns in noise. So it has to show that the mean can
be improved on at all.
"""

import numpy as np
from scipy.special import expit

from parimutuel.core.arrays import Floats

# The mean has half of the blend where the evidence against it, a log likelihood ratio, is this.
_EVEN = 1.5
_SOFTNESS = 0.7
_CONCLUSIVE = 20.0
# Of the prior on the weights' departures from equality, in units of what the rows can resolve.
_VARIANCES = 2.0 ** np.arange(-12, 12)


def share_of_mean(x: Floats, y: Floats, slopes: Floats, counts: Floats) -> float:
    """`slopes` are those of each row's loss at the mean, and `counts` are the rows' weights."""
    size = np.sqrt(np.average(slopes**2, weights=counts))
    if not size:
        return 1.0
    mean = x.mean(axis=1)
    root = np.sqrt(counts)
    response = root * slopes / size
    n_rows = counts.sum()
    evidence = _for_unequal_errors(np.abs(x - y[:, None]), counts)
    evidence += _for_a_term(root, response, n_rows)
    evidence += _for_a_term(root * (mean - np.average(mean, weights=counts)), response, n_rows)
    if evidence < _CONCLUSIVE:  # This one is dear.
        evidence += _for_unequal_weights(root[:, None] * (x - mean[:, None]), response, n_rows)
    if evidence >= _CONCLUSIVE:
        return 0.0
    return float(expit((_EVEN - evidence) / _SOFTNESS))


def _gain(explained: Floats | float, n_rows: float) -> Floats:
    """In log likelihood, from explaining so much of a response whose squares sum to `n_rows`."""
    return np.asarray(-n_rows / 2 * np.log(np.maximum(1 - explained / n_rows, 1e-12)))


def _for_a_term(column: Floats, response: Floats, n_rows: float) -> float:
    """Such as a shift or a stretch, by the Bayesian information criterion."""
    explained = (column @ response) ** 2 / (column @ column or np.inf)
    return max(float(_gain(explained, n_rows) - np.log(n_rows) / 2), 0)


def _for_unequal_weights(departures: Floats, response: Floats, n_rows: float) -> float:
    """Of a ridge regression on each model's departure from the mean, under its likeliest prior."""
    if not departures.any():
        return 0.0
    departures = departures / np.abs(departures).max()
    values, vectors = np.linalg.eigh(departures.T @ departures)
    values = np.maximum(values, 0)
    pull = response @ departures @ vectors
    variances = _VARIANCES[:, None] / values.mean()
    explained = (pull**2 * variances / (1 + variances * values)).sum(axis=1)
    volumes = np.log1p(variances * values).sum(axis=1) / 2
    return max(float((_gain(explained, n_rows) - volumes).max()), 0)


def _for_unequal_errors(errors: Floats, counts: Floats) -> float:
    """From how much more the sizes of the models' errors differ than chance would make them."""
    sizes = np.average(errors, axis=0, weights=counts)
    if not sizes.all():
        return _CONCLUSIVE
    by_chance = np.average((errors / sizes).var(axis=1), weights=counts) / counts.sum()
    ratio = max(np.log(sizes).var() / (by_chance + 1e-12), 1)
    return float((len(sizes) - 1) / 2 * (ratio - 1 - np.log(ratio)))
