"""What `blend` fits, behind one face."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.state import load_state, save_state
from parimutuel.evaluation.comparison import Comparison
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.markets import compare_market
from parimutuel.market.model import Market
from parimutuel.report.comparison import summarise_market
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

    def compare(self, stack: Any, y: Any, folds: Folds) -> Comparison:
        return compare_market(self.market, stack, y, folds)

    def summarise(self, title: str, lead: str, comparison: Comparison) -> Summary:
        return summarise_market(title, lead, comparison, self.market)

    def predict(self, stack: Any) -> Floats:
        return self.market.predict_proba(stack)

    def save(self, path: Path, layout: dict[str, Any]) -> None:
        save_state(path, "Market", self.market._to_state() | {"files": layout})


Blender = MarketBlender


def load_blender(path: Path) -> tuple[Blender, dict[str, Any]]:
    """The blend, and how its files were laid out."""
    blender, layout = load_state(
        path,
        "Market",
        lambda state: (MarketBlender(Market._from_state(state)), state.get("files", {})),
    )
    if not blender.names:
        raise ValueError(f"{path} holds a market whose agents have no names to pair with files")
    return blender, layout
