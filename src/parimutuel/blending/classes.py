"""Class probabilities, blended by a market."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np

from parimutuel.blending.blender import Blender, Cost, Term
from parimutuel.blending.predictions import Predictions
from parimutuel.core.arrays import Floats, Mask, Truths
from parimutuel.core.parallel import one_blas_thread
from parimutuel.core.state import State
from parimutuel.market.crossing import Crossing, learn_pooling
from parimutuel.market.model import Market
from parimutuel.market.rows.batches import Batch
from parimutuel.market.solvers.clearing import require_prices


@dataclass(frozen=True)
class ClassBlender(Blender):
    """Its truths are the positions of classes."""

    market: Market
    names: list[str]
    prior: float
    is_for_metric: bool = False  # If so, the market may be pooled with a regression.
    pooling: Crossing | None = None

    called: ClassVar[str] = "market"
    members_called: ClassVar[str] = "agents"
    saved_as: ClassVar[str] = "Market"

    @classmethod
    def of(
        cls, market: Market, is_for_metric: bool = False, pooling: Crossing | None = None
    ) -> Self:
        names = [str(name) for name in market.agent_names_ or []]
        return cls(market, names, 1 / len(market.classes_), is_for_metric, pooling)

    @classmethod
    def fit(
        cls,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        classes: list[str],
        max_agents: int | None,
        *,
        is_for_metric: bool,
    ) -> Self:
        market = Market(classes=classes, max_agents=max_agents)
        market.fit(predictions, np.array(classes, object)[y.astype(np.intp)])
        market.agent_names_ = names
        return cls.pooled(market, predictions, y) if is_for_metric else cls.of(market)

    @classmethod
    def pooled(
        cls, market: Market, predictions: Predictions, y: Truths, features: Floats | None = None
    ) -> Self:
        positions = np.arange(len(market.classes_))
        rows = market._rows(predictions, features).labelled(y.astype(np.intp), positions, None)
        with one_blas_thread():
            pooling = learn_pooling(rows, market._terms.members, market._terms.log_prediction)
        return cls.of(market, True, pooling)

    def refit(self, predictions: Predictions, y: Truths, features: Floats | None = None) -> Self:
        options: State = self.market.get_params() | {"classes": np.arange(predictions.shape[2])}
        market = Market(**options).fit(predictions, y.astype(np.intp), features=features)
        market.agent_names_ = self.names
        if self.is_for_metric:
            return self.pooled(market, predictions, y, features)
        return self.of(market)

    def predict(self, predictions: Predictions, features: Floats | None = None) -> Floats:
        pooling = self.pooling
        if pooling is None:
            return self.market.predict_proba(predictions, features=features)
        terms = self.market._terms

        def predict(batch: Batch) -> Floats:
            log_prices = require_prices(batch, terms.log_prices(batch))
            log_prediction = terms.log_prediction(batch, log_prices)
            return np.exp(pooling.adjust(batch.beliefs, terms.members, log_prediction))

        return self.market._rows(predictions, features).stack(predict, (len(terms.offsets),))

    def importance(
        self, predictions: Floats, y: Truths, features: Floats | None, cost: Cost
    ) -> Floats:
        """The cost of classes is the log loss, for which a market has a quicker way."""
        labels = self.market.classes_[y.astype(np.intp)]
        return self.market.importance(predictions, labels, features=features)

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
        if self.pooling:
            share = 1 - self.pooling.kept
            found.append(f"The market is pooled with a logistic regression, which has {share:.0%}.")
        return found

    def to_state(self) -> State:
        pooling = asdict(self.pooling) if self.pooling else None
        return self.market._to_state() | {"pooling": pooling}

    @classmethod
    def from_state(cls, state: State) -> Self:
        pooling = state.get("pooling")
        return cls.of(Market._from_state(state), pooling=Crossing(**pooling) if pooling else None)
