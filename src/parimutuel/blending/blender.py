"""What a blend is, whatever the kind of its target."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

import numpy as np

from parimutuel.blending.predictions import Predictions
from parimutuel.blending.weights import Weights
from parimutuel.blending.worth import INDEPENDENT, Worth
from parimutuel.core.arrays import Floats, Mask, Truths
from parimutuel.core.state import State

# From predictions, truths and weights to a number that is lower when the predictions are better.
Cost = Callable[[Floats, Truths, Weights], float]

# Past this, a summary shows only the leading models, and less is spent on judging the rest.
MANY_MODELS = 12


class Term(NamedTuple):
    """A number for each model, such as its weight."""

    title: str
    values: Floats
    spelling: str = ".2f"


class Blender(ABC):
    """A fitted blend. Only a market of classes makes use of the rows' `features`."""

    called: ClassVar[str] = "blend"  # In a summary,
    members_called: ClassVar[str] = "models"
    saved_as: ClassVar[str]  # and in a saved file.

    names: list[str]  # The models'.
    prior: Floats | float  # What it is charged for on a row that no member answers.

    @abstractmethod
    def refit(
        self,
        predictions: Predictions,
        y: Truths,
        features: Floats | None = None,
        worth: Worth = INDEPENDENT,
    ) -> Self:
        """Another with the same settings, fitted on these rows."""

    @abstractmethod
    def predict(self, predictions: Predictions, features: Floats | None = None) -> Floats:
        """For rows that some member answers."""

    def decide(self, predictions: Predictions, features: Floats | None = None) -> Floats:
        """What is submitted: its predictions, unless it has a decision of its own to make."""
        return self.predict(predictions, features)

    def without_each(self, predictions: Floats) -> Floats:
        """Of shape (rows, models, ...): what it would predict if that model abstained."""
        found = np.empty_like(predictions)
        for model in range(len(self.names)):
            others = predictions.copy()
            others[:, model] = np.nan
            found[:, model] = self.predict(others)
        return found

    def importance(
        self, predictions: Floats, y: Truths, features: Floats | None, weight: Weights, cost: Cost
    ) -> Floats:
        """How much the cost rises on these rows if each model abstains."""

        def cost_of(combined: Floats) -> float:
            return cost(np.where(np.isnan(combined), self.prior, combined), y, weight)

        with_all = cost_of(self.predict(predictions, features))
        costs = np.array(list(map(cost_of, self.without_each(predictions).swapaxes(0, 1))))
        return np.where(self.members, costs - with_all, 0)

    @property
    @abstractmethod
    def members(self) -> Mask:
        """The models that it uses."""

    @property
    @abstractmethod
    def terms(self) -> dict[str, Term]:
        """What it has learned about each model. The first is the model's weight."""

    @property
    def weights(self) -> Floats:
        return next(iter(self.terms.values())).values

    @property
    def overall(self) -> State:
        """What else it has learned, for a summary's data."""
        return {}

    @property
    def remarks(self) -> list[str]:
        """What the weights do not show."""
        return []

    @abstractmethod
    def to_state(self) -> State: ...

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self: ...
