"""Class probabilities, blended by a market."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from parimutuel.blending.blender import Kind, Term, blender
from parimutuel.core.arrays import Floats, Mask
from parimutuel.market.model import Market


@blender
@dataclass(frozen=True)
class ClassBlender:
    market: Market

    kind: ClassVar[Kind] = Kind(
        "classes", "log", True, ("log", "brier", "accuracy", "auc"), "market", "Market"
    )

    @classmethod
    def fit(
        cls, predictions: Any, y: Any, names: list[str], classes: Any, max_agents: int | None
    ) -> Self:
        market = Market(classes=classes, max_agents=max_agents)
        market.fit(predictions, np.array(classes, object)[y]).agent_names_ = names
        return cls(market)

    def refit(self, predictions: Any, y: Any, features: Any = None) -> Self:
        options: Any = self.market.get_params() | {"classes": np.arange(predictions.shape[2])}
        return type(self)(Market(**options).fit(predictions, y, features=features))

    def predict(self, predictions: Any, features: Any = None) -> Floats:
        return self.market.predict_proba(predictions, features=features)

    def importance(self, predictions: Any, y: Any, features: Any = None) -> Floats:
        return self.market.importance(predictions, self.market.classes_[y], features=features)

    @property
    def prior(self) -> float:
        return 1 / len(self.market.classes_)

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.market.agent_names_ or []]

    @property
    def classes(self) -> list[str]:
        return [str(label) for label in self.market.classes_]

    @property
    def members(self) -> Mask:
        return self.market.wealth_ > 0

    @property
    def terms(self) -> dict[str, Term]:
        return {
            "wealth": Term("Wealth", self.market.wealth_, ".3f"),
            "eta": Term("Risk aversion", self.market.eta_),
            "temperature": Term("Temperature", self.market.temperature_),
        }

    @property
    def overall(self) -> dict[str, Any]:
        return {"classes": self.market.classes_.tolist(), "sharpness": self.market.sharpness_}

    @property
    def remarks(self) -> list[str]:
        return []

    def to_state(self) -> dict[str, Any]:
        return self.market._to_state()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Market._from_state(state))
