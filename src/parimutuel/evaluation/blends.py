"""Cross-validating a blend of regression models."""

from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.evaluation.comparison import Comparison, cross_validate
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.scores import rmse
from parimutuel.experts.regression import Blend, fit_blend


def compare_blend(predictions: Any, y: Floats, folds: Folds, most: int | None) -> Comparison:
    def combine(train: Integers, test: Integers) -> tuple[Floats, Floats]:
        blend, held_out = fit_blend(predictions[train], y[train], most=most), predictions[test]

        def predict(it: Blend) -> Floats:
            """Where no member answers, the blend is charged for guessing the mean."""
            return np.nan_to_num(it.predict(held_out), nan=y[train].mean())

        combined = predict(blend)
        without = [rmse(predict(_without(blend, i)), y[test]) for i in range(len(blend.weights))]
        return combined, np.array(without) - rmse(combined, y[test])

    return cross_validate(predictions, y, folds, combine)


def _without(blend: Blend, i: int) -> Blend:
    """The others share its weight; equally, if they had none."""
    others = blend.members & (np.arange(len(blend.members)) != i)
    if not others.any():
        return blend._replace(intercept=np.nan)
    weights = others * (blend.weights + 1e-12)
    return blend._replace(weights=weights / weights.sum(), members=others)
