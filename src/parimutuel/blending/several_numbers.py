"""Several numbers a row, each with a blend of its own."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from parimutuel.blending.aim import Aim
from parimutuel.blending.blender import Blender, Term
from parimutuel.blending.number import NumberBlender
from parimutuel.blending.predictions import OneColumn, Predictions
from parimutuel.blending.worth import INDEPENDENT, Worth
from parimutuel.core.arrays import Floats, Mask, Truths
from parimutuel.core.state import State


@dataclass(frozen=True)
class SeveralNumbersBlender(Blender):
    parts: dict[str, NumberBlender]  # By target.
    names: list[str]
    prior: Floats

    saved_as: ClassVar[str] = "Blends"

    @classmethod
    def of(cls, parts: dict[str, NumberBlender]) -> Self:
        blenders = list(parts.values())
        return cls(parts, blenders[0].names, np.array([part.prior for part in blenders]))

    @classmethod
    def fit(
        cls,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        targets: list[str],
        max_agents: int | None,
        aim: Aim,
        worth: Worth = INDEPENDENT,
    ) -> Self:
        parts = {
            target: NumberBlender.fit(
                OneColumn(predictions, j), y[:, j], names, max_agents, aim, worth
            )
            for j, target in enumerate(targets)
        }
        return cls.of(parts)

    def refit(
        self,
        predictions: Predictions,
        y: Truths,
        features: Floats | None = None,
        worth: Worth = INDEPENDENT,
    ) -> Self:
        parts = {
            target: part.refit(OneColumn(predictions, j), y[:, j], worth=worth)
            for j, (target, part) in enumerate(self.parts.items())
        }
        return self.of(parts)

    def predict(self, predictions: Predictions, features: Floats | None = None) -> Floats:
        parts = enumerate(self.parts.values())
        return np.column_stack([part.predict(OneColumn(predictions, j)) for j, part in parts])

    def without_each(self, predictions: Floats) -> Floats:
        parts = enumerate(self.parts.values())
        return np.dstack([part.without_each(predictions[:, :, j]) for j, part in parts])

    @property
    def members(self) -> Mask:
        return np.any([part.members for part in self.parts.values()], axis=0)

    @property
    def terms(self) -> dict[str, Term]:
        mean = np.mean([part.weights for part in self.parts.values()], axis=0)
        return {"weight": Term("Mean weight", mean, ".3f")}

    @property
    def overall(self) -> State:
        targets = {
            target: part.overall | {"weights": dict(zip(self.names, part.weights, strict=True))}
            for target, part in self.parts.items()
        }
        return {"targets": targets}

    @property
    def remarks(self) -> list[str]:
        return ["Each target has a blend of its own. A score is the mean of the targets' scores."]

    def to_state(self) -> State:
        return {"parts": {target: part.to_state() for target, part in self.parts.items()}}

    @classmethod
    def from_state(cls, state: State) -> Self:
        saved = state["parts"]
        return cls.of({target: NumberBlender.from_state(part) for target, part in saved.items()})
