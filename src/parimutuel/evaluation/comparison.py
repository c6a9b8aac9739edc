"""A combiner against its members and their mean, on rows that it was not fitted on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, Integers, any_answered
from parimutuel.core.progress import counted
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.scores import Metric, Score, difference, score

# Past this many numbers, a random sample of the rows is compared.
_MOST_CELLS, _LEAST_ROWS = 20_000_000, 5000

# From training rows and test rows, as positions in the full data, to the predictions for the
# test rows and what the loss on them rises by without each member.
Combiner = Callable[[Integers, Integers], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Comparison:
    """Held-out predictions, for the rows that were compared."""

    members: Floats  # (rows, members, ...)
    mean: Floats
    combined: Floats
    y: Any
    fold: Integers
    importance: Floats

    def scores(self, predictions: Floats, metrics: dict[str, Metric]) -> dict[str, Score]:
        return {name: score(it, predictions, self.y, self.fold) for name, it in metrics.items()}

    def margin(self, rival: Floats, metric: Metric) -> Score:
        """The combination's score less the rival's."""
        return difference(metric, self.combined, rival, self.y, self.fold)


def cross_validate(predictions: Any, y: Any, folds: Folds, combine: Combiner) -> Comparison:
    """`predictions` has a shape, and can be indexed by an array of rows."""
    n_rows = len(y)
    most = max(_LEAST_ROWS, _MOST_CELLS // int(np.prod(predictions.shape[1:])))
    rows = np.sort(np.random.default_rng(0).permutation(n_rows)[:most])
    parts = np.array_split(rows, 1 + len(rows) // 5000)
    rows = np.concatenate([part[any_answered(predictions[part])] for part in parts])
    splits = [(rows[train], rows[test]) for train, test in folds.take(rows).split(y[rows])]
    results = [combine(*split) for split in counted(splits, "Cross-validating", len(splits))]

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
    )
