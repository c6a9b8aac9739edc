"""The blends that are fitted while a round closes, which its parts share."""

import hashlib
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from parimutuel.combining.undated import Combination, History
from parimutuel.core.arrays import Floats
from parimutuel.targets.metric import Metric
from parimutuel.targets.screen import Wild
from parimutuel.targets.target import Target


class Fit(NamedTuple):
    combination: Combination
    wild: Wild  # In the history.


class Fits:
    """Each is known by its history's contents, since the parts may differ in entrants or blocs."""

    def __init__(self, target: Target, metric: Metric) -> None:
        self._target = target
        self._metric = metric
        self._made: dict[Hashable, Fit] = {}

    def fit(self, predictions: Floats, y: Floats) -> Fit:
        """The caller must not change the result."""
        key = predictions.shape, _digest(predictions), _digest(y)
        if key not in self._made:
            history = History.of(self._target, predictions, y)
            names = list(map(str, range(predictions.shape[1])))
            self._made[key] = Fit(Combination.fit(history, names, self._metric), history.wild)
        return self._made[key]


def _digest(values: Floats) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(values).data).digest()
