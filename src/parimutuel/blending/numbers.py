"""Several numbers a row, each with a blend of its own."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from parimutuel.blending.aim import Aim
from parimutuel.blending.blender import Kind, Term, blender
from parimutuel.blending.number import NumberBlender
from parimutuel.core.arrays import Floats, Mask


@dataclass(frozen=True)
class _OneTarget:
    """Predictions of one of the targets, read as they are asked for."""

    predictions: Any
    place: int

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.predictions.shape[:2])

    def __getitem__(self, rows: Any) -> Floats:
        return self.predictions[rows][:, :, self.place]


@blender
@dataclass(frozen=True)
class NumbersBlender:
    parts: dict[str, NumberBlender]

    kind: ClassVar[Kind] = Kind("numbers", None, False, ("rmse", "mae"), "blend", "Blends")

    @classmethod
    def fit(
        cls,
        predictions: Any,
        y: Any,
        names: list[str],
        classes: Any,
        max_agents: int | None,
        aim: Aim | None = None,
    ) -> Self:
        """`classes` names the targets."""
        return cls(
            {
                target: NumberBlender.fit(
                    _OneTarget(predictions, j), y[:, j], names, None, max_agents, aim
                )
                for j, target in enumerate(classes)
            }
        )

    def refit(self, predictions: Any, y: Any, features: Any = None) -> Self:
        first = next(iter(self.parts.values()))
        return self.fit(predictions, y, self.names, self.parts, first.max_agents, first.aim)

    def predict(self, predictions: Any, features: Any = None) -> Floats:
        parts = enumerate(self.parts.values())
        return np.column_stack([it.predict(_OneTarget(predictions, j)) for j, it in parts])

    def decide(self, predictions: Any) -> Floats:
        return self.predict(predictions)

    def importance(self, predictions: Any, y: Any, features: Any = None) -> Floats:
        parts = enumerate(self.parts.values())
        return np.mean([it.importance(predictions[:, :, j], y[:, j]) for j, it in parts], axis=0)

    @property
    def prior(self) -> list[float]:
        return [it.prior for it in self.parts.values()]

    @property
    def names(self) -> list[str]:
        return next(iter(self.parts.values())).names

    @property
    def classes(self) -> None:
        return None

    @property
    def members(self) -> Mask:
        return np.any([it.members for it in self.parts.values()], axis=0)

    @property
    def terms(self) -> dict[str, Term]:
        mean = np.mean([it.blend.weights for it in self.parts.values()], axis=0)
        return {"weight": Term("Mean weight", mean, ".3f")}

    @property
    def overall(self) -> dict[str, Any]:
        return {
            "targets": {
                target: it.overall | {"weights": dict(zip(it.names, it.blend.weights, strict=True))}
                for target, it in self.parts.items()
            }
        }

    @property
    def remarks(self) -> list[str]:
        return ["Each target has a blend of its own. A score is the mean of the targets' scores."]

    def to_state(self) -> dict[str, Any]:
        return {"parts": {target: it.to_state() for target, it in self.parts.items()}}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls({target: NumberBlender.from_state(it) for target, it in state["parts"].items()})
