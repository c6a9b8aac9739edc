"""What `blend` fits, behind one face."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.state import load_either, save_state
from parimutuel.evaluation.blends import compare_blend
from parimutuel.evaluation.comparison import Comparison
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.markets import compare_market
from parimutuel.experts.regression import Blend, fit_blend
from parimutuel.market.model import Market
from parimutuel.report.comparison import summarise_blend, summarise_market
from parimutuel.report.summary import Summary


@dataclass(frozen=True)
class MarketBlender:
    """For class probabilities."""

    market: Market

    @classmethod
    def fit(
        cls, stack: Any, y: Any, names: list[str], classes: Any, max_agents: int | None
    ) -> Self:
        market = Market(classes=classes, max_agents=max_agents).fit(
            stack, np.array(classes, object)[y]
        )
        market.agent_names_ = names
        return cls(market)

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.market.agent_names_ or []]

    @property
    def classes(self) -> list[str] | None:
        return [str(label) for label in self.market.classes_]

    @property
    def weights(self) -> Floats:
        return self.market.wealth_

    @property
    def members(self) -> Mask:
        return self.market.wealth_ > 0

    def compare(self, stack: Any, y: Any, folds: Folds) -> Comparison:
        return compare_market(self.market, stack, y, folds)

    def summarise(self, title: str, lead: str, comparison: Comparison) -> Summary:
        return summarise_market(title, lead, comparison, self.market)

    def predict(self, stack: Any) -> Floats:
        return self.market.predict_proba(stack)

    def save(self, path: Path, layout: dict[str, Any]) -> None:
        save_state(path, "Market", self.market._to_state() | {"files": layout})


@dataclass(frozen=True)
class NumberBlender:
    """For predictions of a number."""

    blend: Blend
    names: list[str]
    classes = None

    @classmethod
    def fit(cls, stack: Any, y: Any, names: list[str], max_agents: int | None) -> Self:
        return cls(fit_blend(stack, y, most=max_agents), names)

    @property
    def weights(self) -> Floats:
        return self.blend.weights

    @property
    def members(self) -> Mask:
        return self.blend.members

    def compare(self, stack: Any, y: Any, folds: Folds) -> Comparison:
        return compare_blend(stack, y, folds, int(self.members.sum()))

    def summarise(self, title: str, lead: str, comparison: Comparison) -> Summary:
        return summarise_blend(title, lead, comparison, self.blend, self.names)

    def predict(self, stack: Any) -> Floats:
        return self.blend.predict(stack)

    def save(self, path: Path, layout: dict[str, Any]) -> None:
        state = {"blend": self.blend._asdict(), "names": self.names, "files": layout}
        save_state(path, "Blend", state)


Blender = MarketBlender | NumberBlender


def load_blender(path: Path) -> tuple[Blender, dict[str, Any]]:
    """The blend, and how its files were laid out."""
    restorers: dict[str, Any] = {
        "Market": lambda it: (MarketBlender(Market._from_state(it)), it.get("files", {})),
        "Blend": lambda it: (NumberBlender(Blend(**it["blend"]), it["names"]), it["files"]),
    }
    blender: Blender
    layout: dict[str, Any]
    blender, layout = load_either(path, restorers)
    if not blender.names:
        raise ValueError(f"{path} holds a market whose agents have no names to pair with files")
    return blender, layout
