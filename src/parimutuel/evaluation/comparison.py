"""A blend against its members and their mean, on rows that it was not fitted on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.core.arrays import Floats, Integers, any_answered
from parimutuel.core.progress import counted
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.metric import Metric
from parimutuel.evaluation.scores import Score, difference, score

# Past this many numbers, a random sample of the rows is compared.
_MOST_CELLS, _LEAST_ROWS = 20_000_000, 5000


@dataclass(frozen=True)
class Comparison:
    """Held-out predictions, for the rows that were compared."""

    members: Floats  # (rows, members, ...)
    mean: Floats
    combined: Floats
    y: Any
    fold: Integers
    importance: Floats
    folds: Folds

    def score(self, predictions: Floats, metric: Metric) -> Score:
        return score(metric, predictions, self.y, self.fold)

    def margin(self, rival: Floats, metric: Metric) -> Score:
        """The combination's score less the rival's."""
        return difference(metric, self.combined, rival, self.y, self.fold)


def compare(
    blender: Blender, predictions: Any, y: Any, folds: Folds, features: Any = None
) -> Comparison:
    """Cross-validate blends with the settings of this one."""
    most = max(_LEAST_ROWS, _MOST_CELLS // int(np.prod(predictions.shape[1:])))
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:most])
    parts = np.array_split(rows, 1 + len(rows) // 5000)
    rows = np.concatenate([part[any_answered(predictions[part])] for part in parts])
    splits = [(rows[train], rows[test]) for train, test in folds.take(rows).split(y[rows])]

    def features_of(rows: Integers) -> Any:
        return None if features is None else features[rows]

    def assess(train: Integers, test: Integers) -> tuple[Floats, Floats]:
        fitted = blender.refit(predictions[train], y[train], features_of(train))
        held_out = predictions[test]
        combined = np.full((len(test), *predictions.shape[2:]), fitted.prior)
        if not (served := any_answered(held_out[:, fitted.members])).any():
            return combined, np.zeros(predictions.shape[1])
        held_out, test = held_out[served], test[served]
        combined[served] = fitted.predict(held_out, features_of(test))
        return combined, fitted.importance(held_out, y[test], features_of(test))

    results = [assess(*split) for split in counted(splits, "Cross-validating", len(splits))]
    sizes = [len(test) for _, test in splits]
    tested = np.concatenate([test for _, test in splits])
    members = np.asarray(predictions[tested], dtype=float)
    n_present = (~np.isnan(members)).sum(axis=1)
    return Comparison(
        members=members,
        mean=np.nansum(members, axis=1) / n_present,
        combined=np.concatenate([combined for combined, _ in results]),
        y=y[tested],
        fold=np.repeat(np.arange(len(splits)), sizes),
        importance=np.average([rise for _, rise in results], axis=0, weights=sizes),
        folds=folds,
    )
