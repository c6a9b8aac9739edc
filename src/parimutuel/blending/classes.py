"""Class probabilities, blended by a market."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np

from parimutuel.blending.blender import MANY_MODELS, Blender, Cost, Term
from parimutuel.blending.pooling import Pool
from parimutuel.blending.predictions import Predictions
from parimutuel.blending.weights import Weights
from parimutuel.blending.worth import INDEPENDENT, Worth
from parimutuel.core.arrays import Floats, Mask, Truths
from parimutuel.core.state import State
from parimutuel.market.crossing import Crossing
from parimutuel.market.learning.influence import loss_without_each
from parimutuel.market.model import Market
from parimutuel.market.rows.batches import Rows


@dataclass(frozen=True)
class ClassBlender(Blender):
    """Its truths are the positions of classes."""

    market: Market
    names: list[str]
    prior: float
    pool: Pool | None = None  # None if the market stands alone.

    called: ClassVar[str] = "market"
    members_called: ClassVar[str] = "agents"
    saved_as: ClassVar[str] = "Market"

    @classmethod
    def of(cls, market: Market, pool: Pool | None = None) -> Self:
        names = [str(name) for name in market.agent_names_ or []]
        return cls(market, names, 1 / len(market.classes_), pool)

    @classmethod
    def fit(
        cls,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        classes: list[str],
        max_agents: int | None,
        worth: Worth = INDEPENDENT,
        *,
        is_for_metric: bool,
    ) -> Self:
        market = Market(classes=classes, max_agents=max_agents)
        labels = np.array(classes, object)[y.astype(np.intp)]
        market._fit(predictions, labels, worth.counts(len(y)), are_counts=True)
        market.agent_names_ = names
        if is_for_metric or len(names) > MANY_MODELS:
            return cls.pooled(market, predictions, y, worth=worth)
        return cls.of(market)

    @classmethod
    def pooled(
        cls,
        market: Market,
        predictions: Predictions,
        y: Truths,
        features: Floats | None = None,
        worth: Worth = INDEPENDENT,
    ) -> Self:
        rows = _labelled(market, predictions, y, features, worth)
        return cls.of(market, Pool.learn(rows, market._terms, worth.groups))

    def refit(
        self,
        predictions: Predictions,
        y: Truths,
        features: Floats | None = None,
        worth: Worth = INDEPENDENT,
    ) -> Self:
        options: State = self.market.get_params() | {"classes": np.arange(predictions.shape[2])}
        market = Market(**options)
        market._fit(predictions, y.astype(np.intp), worth.counts(len(y)), features, are_counts=True)
        market.agent_names_ = self.names
        if self.pool is None:
            return self.of(market)
        return self.pooled(market, predictions, y, features, worth)

    def predict(self, predictions: Predictions, features: Floats | None = None) -> Floats:
        terms = self.market._terms
        predict = partial((self.pool or Pool()).predict, terms)
        return self.market._rows(predictions, features).stack(predict, (len(terms.offsets),))

    def importance(
        self, predictions: Floats, y: Truths, features: Floats | None, weight: Weights, cost: Cost
    ) -> Floats:
        """The cost of classes is the log loss, for which a market has a quicker way."""
        rows = _labelled(self.market, predictions, y, features, Worth(weight))
        return loss_without_each(rows, self.market._terms, most_exact=MANY_MODELS)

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
    def overall(self) -> State:
        return {"classes": self.market.classes_.tolist(), "sharpness": self.market.sharpness_}

    @property
    def remarks(self) -> list[str]:
        found = []
        if self.market._terms.crossing is not None:
            text = "The market also counts belief in one class as evidence for others"
            found.append(f"{text}, which no wealth shows.")
        return found + (self.pool or Pool()).remarks

    def to_state(self) -> State:
        regression, share_of_mean = self.pool or Pool()
        pooling = asdict(regression) if regression else None
        return self.market._to_state() | {"pooling": pooling, "share_of_mean": share_of_mean}

    @classmethod
    def from_state(cls, state: State) -> Self:
        pooling = state.get("pooling")
        pool = Pool(Crossing(**pooling) if pooling else None, state.get("share_of_mean", 0.0))
        return cls.of(Market._from_state(state), pool)


def _labelled(
    market: Market, predictions: Predictions, y: Truths, features: Floats | None, worth: Worth
) -> Rows:
    positions = np.arange(len(market.classes_))
    counts = worth.counts(len(y))
    return market._rows(predictions, features).labelled(y.astype(np.intp), positions, counts)
