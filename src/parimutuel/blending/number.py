"""Predictions of a number, blended by least squares."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from parimutuel.blending.blender import Kind, Term, blender
from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.losses import rmse
from parimutuel.experts.regression import Blend, fit_blend


@blender
@dataclass(frozen=True)
class NumberBlender:
    blend: Blend
    names: list[str]
    prior: float = np.nan

    kind: ClassVar[Kind] = Kind("number", "square", False, ("rmse", "mae"), "blend", "Blend")

    @classmethod
    def fit(
        cls, predictions: Any, y: Any, names: list[str], classes: Any, max_agents: int | None
    ) -> Self:
        return cls(fit_blend(predictions, y, most=max_agents), names, y.mean())

    def refit(self, predictions: Any, y: Any, features: Any = None) -> Self:
        return self.fit(predictions, y, self.names, None, int(self.members.sum()))

    def predict(self, predictions: Any, features: Any = None) -> Floats:
        return self.blend.predict(predictions)

    def importance(self, predictions: Any, y: Any, features: Any = None) -> Floats:
        blends = [self.blend, *map(self._without, range(len(self.names)))]
        losses = [rmse(np.nan_to_num(it.predict(predictions), nan=self.prior), y) for it in blends]
        return np.subtract(losses[1:], losses[0])

    @property
    def classes(self) -> None:
        return None

    @property
    def members(self) -> Mask:
        return self.blend.members

    @property
    def terms(self) -> dict[str, Term]:
        return {"weight": Term("Weight", self.blend.weights, ".3f")}

    @property
    def overall(self) -> dict[str, Any]:
        return {"intercept": self.blend.intercept, "slope": self.blend.slope}

    @property
    def remarks(self) -> list[str]:
        _, intercept, slope, _ = self.blend
        text = f"The blend is {intercept:.4g} + {slope:.4g} × the weighted mean."
        return [text] if intercept or slope != 1 else []

    def to_state(self) -> dict[str, Any]:
        return {"blend": self.blend._asdict(), "names": self.names}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Blend(**state["blend"]), state["names"])

    def _without(self, i: int) -> Blend:
        """The others share its weight; equally, if they had none."""
        others = self.members & (np.arange(len(self.members)) != i)
        if not others.any():
            return self.blend._replace(intercept=np.nan)
        weights = others * (self.blend.weights + 1e-12)
        return self.blend._replace(weights=weights / weights.sum(), members=others)
