"""Opening what earlier releases pickled.

Each function takes the attributes in a pickle of any release, and gives today's. Its class calls
it from `__setstate__`. The state of `auto` has its own migration, in `experts/earlier_auto/`.

Two things cannot be here:

- A pickle names each class by its module. So a class that moves leaves its old name behind, as in
  `experts/desk.py`. If it is gone, that name is for `Retired`.
- A new attribute whose default suits old objects needs only that default, on its class. Such are
  `Aggregator._design`, `Market._feature_names` and `Terms.crossing`.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from parimutuel.core.arrays import Integers

Attributes = dict[str, Any]


class Retired:
    """Stands in for a named tuple that is gone. What it learned is stored beside it."""

    def __new__(cls, *fields: object) -> Self:
        return super().__new__(cls)


def upgrade_aggregator(attributes: Attributes) -> Attributes:
    return _renamed(attributes, "_desk", "_learners")


def upgrade_player(attributes: Attributes) -> Attributes:
    return _renamed(attributes, "_desk", "_learners")


def upgrade_learners(attributes: Attributes) -> Attributes:
    return _renamed(attributes, "learners", "by_series")


def upgrade_run(attributes: Attributes) -> Attributes:
    """The first release set nothing aside as wild."""
    n_rounds, n_experts = attributes["weights"].shape[:2]
    nothing_wild = {
        "wild_forecasts": np.zeros((n_rounds, n_experts), bool),
        "wild_truths": np.zeros(n_rounds, bool),
    }
    return nothing_wild | attributes


def upgrade_hierarchical_classifier(attributes: Attributes) -> Attributes:
    """A stream that the first release began goes on with the options that it was given."""
    if "adapt" in attributes:
        return attributes
    upgraded = attributes | {"adapt": True, "_opening": None, "_false_start": 0.0}
    is_fitted = "n_rounds_" in attributes
    if is_fitted:
        upgraded["alpha_"] = attributes["alpha"]
        upgraded["fit_intercept_"] = attributes["fit_intercept"]
    return upgraded


def upgrade_multitask_perceptron(
    attributes: Attributes,
    make_member: Callable[..., object],
    make_race: Callable[[Integers], object],
) -> Attributes:
    """The first release ran one coupling, which becomes the only member of a race.

    The classes of those two are passed in, since this package cannot import them.
    """
    if "_coupling" not in attributes:
        return attributes
    upgraded = dict(attributes)
    parts = [upgraded.pop(name) for name in ("_coupling", "_sums", "_gram", "interaction_")]
    upgraded["_members"] = [make_member(*parts)]
    upgraded["_longest_round"] = 1
    upgraded["_race"] = make_race(np.array([attributes["cumulative_loss_"]], np.intp))
    return upgraded


def _renamed(attributes: Attributes, old: str, new: str) -> Attributes:
    return {new if name == old else name: value for name, value in attributes.items()}
