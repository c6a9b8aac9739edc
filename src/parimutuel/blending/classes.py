"""Class probabilities, blended by a market."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from parimutuel.blending.aim import Aim
from parimutuel.blending.blender import Kind, Term, blender
from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.parallel import one_blas_thread
from parimutuel.market.crossing import Crossing, learn_pooling
from parimutuel.market.model import Market
from parimutuel.market.rows.batches import Batch
from parimutuel.market.solvers.clearing import require_prices


@blender
@dataclass(frozen=True)
class ClassBlender:
    market: Market
    is_for_metric: bool = False  # If so, the market may be pooled with a regression.
    pooling: Crossing | None = None

    kind: ClassVar[Kind] = Kind(
        "classes", "log", True, ("log", "brier", "accuracy", "auc"), "market", "Market"
    )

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
        market = Market(classes=classes, max_agents=max_agents)
        market.fit(predictions, np.array(classes, object)[y]).agent_names_ = names
        return cls(market) if aim is None else cls.pooled(market, predictions, y)

    @classmethod
    def pooled(cls, market: Market, predictions: Any, y: Any, features: Any = None) -> Self:
        rows = market._rows(predictions, features).labelled(
            y, np.arange(len(market.classes_)), None
        )
        with one_blas_thread():
            pooling = learn_pooling(rows, market._terms.members, market._terms.log_prediction)
        return cls(market, True, pooling)

    def refit(self, predictions: Any, y: Any, features: Any = None) -> Self:
        options: Any = self.market.get_params() | {"classes": np.arange(predictions.shape[2])}
        market = Market(**options).fit(predictions, y, features=features)
        return (
            self.pooled(market, predictions, y, features)
            if self.is_for_metric
            else type(self)(market)
        )

    def predict(self, predictions: Any, features: Any = None) -> Floats:
        if (pooling := self.pooling) is None:
            return self.market.predict_proba(predictions, features=features)
        terms = self.market._terms

        def predict(batch: Batch) -> Floats:
            log_prediction = terms.log_prediction(
                batch, require_prices(batch, terms.log_prices(batch))
            )
            return np.exp(pooling.adjust(batch.beliefs, terms.members, log_prediction))

        return self.market._rows(predictions, features).stack(predict, (len(terms.offsets),))

    def decide(self, predictions: Any) -> Floats:
        return self.predict(predictions)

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
        text = "The market also counts belief in one class as evidence for others"
        has_crossing = self.market._terms.crossing is not None
        found = [f"{text}, which no wealth shows."] * has_crossing
        if self.pooling:
            share = 1 - self.pooling.kept
            found.append(f"The market is pooled with a logistic regression, which has {share:.0%}.")
        return found

    def to_state(self) -> dict[str, Any]:
        return self.market._to_state() | {"pooling": self.pooling and asdict(self.pooling)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        pooling = state.get("pooling")
        return cls(Market._from_state(state), pooling=pooling and Crossing(**pooling))
