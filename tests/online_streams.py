"""Seeded streams for the online learners' tests, and the inequality that they all assert."""

import numpy as np
from hypothesis import strategies as st

seeds = st.integers(0, 10_000)


def at_most(value, bound):
    return value <= bound + 1e-9 * max(abs(bound), 1e-3)


def phi(loss, complexity):
    return loss + complexity + np.sqrt(loss * complexity)


def classification(seed, n_classes=2, n_rows=80, n_features=5):
    """X, y and weights that separate them with a margin of 1, except for a few flipped labels."""
    rng = np.random.default_rng(seed)
    weights = 2 * rng.normal(size=(n_classes, n_features))
    X = rng.normal(size=(40 * n_rows, n_features))
    scores = np.sort(X @ weights.T)
    lead = scores[:, -1] - scores[:, -2]
    wide = np.median(lead)
    X, weights = X[lead >= wide][:n_rows], weights / wide
    y = (X @ weights.T).argmax(axis=1)
    flipped = rng.random(n_rows) < rng.choice([0, 0.1])
    y[flipped] = rng.integers(n_classes, size=flipped.sum())
    return X, y, weights[1:] - weights[:1] if n_classes == 2 else weights


def regression(seed, n_rows=50, n_features=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)) * 10 ** rng.uniform(-1, 1)
    return X, X @ rng.normal(size=n_features) + rng.normal(rng.normal(), size=n_rows)


def lead_and_direction(scores, label):
    """The margin of one row's scores, and its gradient."""
    if len(scores) == 1:
        return (2 * label - 1) * scores[0], np.array([2.0 * label - 1])
    identity = np.eye(len(scores))
    rival = np.where(identity[label], -np.inf, scores).argmax()
    return scores[label] - scores[rival], identity[label] - identity[rival]


def hinges(scores, y):
    return np.array(
        [max(1 - lead_and_direction(*row)[0], 0) for row in zip(scores, y, strict=True)]
    )
