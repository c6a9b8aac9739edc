"""From scores to classes and margins. Two classes may share one score, that of the second."""

import math
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.jit import frozen, inlined, kernel


def decide(scores: Floats) -> Integers:
    """The class with the highest score; a tie goes to the first."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def margins(scores: Floats, labels: Integers) -> Floats:
    """By how much each row's true class leads the best of the others."""
    leads = np.empty(len(labels))
    _fill_margins(frozen(scores), frozen(labels, np.intp), np.empty(scores.shape[1]), leads)
    return leads


def probabilities(scores: Floats) -> Floats:
    """The softmax of each row. It is compiled, since NumPy is slow on a single row."""
    shares = np.empty((len(scores), max(scores.shape[1], 2)))
    _fill_softmax(scores, shares)
    return shares


def hinge(margin: Floats) -> Floats:
    return np.maximum(1 - margin, 0)


@inlined
def decide_row(scores: Any, t: int) -> int:
    """As `decide`, for row t."""
    if scores.shape[1] == 1:
        return 1 if scores[t, 0] > 0 else 0
    best = 0
    for k in range(scores.shape[1]):
        if scores[t, k] > scores[t, best]:
            best = k
    return best


@inlined
def margin_of(scores: Any, t: int, label: int, direction: Any) -> float:
    """Row t's margin. `direction` becomes its gradient: +1 at the label, -1 at the rival."""
    if len(direction) == 1:
        direction[0] = 2 * label - 1
        return direction[0] * scores[t, 0]
    rival = 1 if label == 0 else 0
    for k in range(len(direction)):
        direction[k] = 0
        if k != label and scores[t, k] > scores[t, rival]:
            rival = k
    direction[label], direction[rival] = 1, -1
    return scores[t, label] - scores[t, rival]


@kernel
def _fill_softmax(scores: Any, shares: Any) -> None:
    n_classes, first = shares.shape[1], shares.shape[1] - scores.shape[1]
    for t in range(len(scores)):
        top, total = -math.inf, 0.0
        for k in range(n_classes):
            shares[t, k] = scores[t, k - first] if k >= first else 0.0
            top = max(top, shares[t, k])
        for k in range(n_classes):
            shares[t, k] = math.exp(shares[t, k] - top)
            total += shares[t, k]
        for k in range(n_classes):
            shares[t, k] /= total


@kernel
def _fill_margins(scores: Any, labels: Any, direction: Any, leads: Any) -> None:
    for t in range(len(labels)):
        leads[t] = margin_of(scores, t, labels[t], direction)
