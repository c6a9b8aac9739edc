"""Cross-validating a market."""

from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.evaluation.comparison import Comparison, cross_validate
from parimutuel.evaluation.folds import Folds
from parimutuel.market.model import Market


def compare_market(
    template: Market, beliefs: Any, y: Integers, folds: Folds, features: Any = None
) -> Comparison:
    """`y` holds the classes' positions."""
    options: Any = template.get_params() | {"classes": np.arange(beliefs.shape[2])}

    def features_of(rows: Integers) -> Any:
        return None if features is None else features[rows]

    def combine(train: Integers, test: Integers) -> tuple[Floats, Floats]:
        market = Market(**options).fit(beliefs[train], y[train], features=features_of(train))
        held_out = beliefs[test]
        # Where only agents without wealth answer, the market is charged for a uniform guess.
        priced = ~np.isnan(held_out[:, market.wealth_ > 0, 0]).all(axis=1)
        predicted = np.full((len(test), beliefs.shape[2]), 1 / beliefs.shape[2])
        if not priced.any():
            return predicted, np.zeros(beliefs.shape[1])
        held_out, rows = held_out[priced], test[priced]
        predicted[priced] = market.predict_proba(held_out, features=features_of(rows))
        return predicted, market.importance(held_out, y[rows], features=features_of(rows))

    return cross_validate(beliefs, y, folds, combine)
