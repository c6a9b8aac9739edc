"""From scores to classes and margins. Two classes may share one score, that of the second."""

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


def hinge(margin: Floats) -> Floats:
    return np.maximum(1 - margin, 0)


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
def _fill_margins(scores: Any, labels: Any, direction: Any, leads: Any) -> None:
    for t in range(len(labels)):
        leads[t] = margin_of(scores, t, labels[t], direction)
