"""Several labels a row, or several targets with classes, blended by a joint market."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from parimutuel.blending.blender import Blender, Term
from parimutuel.blending.label_decisions import N_SAMPLES, best_for_row_f1, f1_thresholds
from parimutuel.blending.predictions import Predictions, Rows
from parimutuel.blending.variables import Variables
from parimutuel.blending.worth import INDEPENDENT, Worth
from parimutuel.core.arrays import Floats, Mask, Truths
from parimutuel.core.parallel import at_most_rows, row_chunks
from parimutuel.core.state import State
from parimutuel.market.joint.model import JointMarket

_MOST_ROWS_FOR_THRESHOLDS = 50_000


@dataclass(frozen=True)
class _ByValue:
    """Predictions as the market takes them, read as they are asked for."""

    predictions: Predictions
    variables: Variables
    ndim: ClassVar[int] = 4

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = self.variables.sizes
        return *self.predictions.shape[:2], len(sizes), sizes.max()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Rows) -> Floats:
        return self.variables.by_value(self.predictions[rows])


@dataclass(frozen=True)
class LabelsBlender(Blender):
    """Its predictions and truths hold the columns of `variables`."""

    market: JointMarket
    variables: Variables
    names: list[str]
    prior: Floats
    decision: str | None = None  # The metric that `decide` serves.
    thresholds: Floats | None = None

    called: ClassVar[str] = "market"
    saved_as: ClassVar[str] = "Labels"

    @classmethod
    def fit(
        cls,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        variables: Variables,
        decision: str | None = None,
        worth: Worth = INDEPENDENT,
    ) -> Self:
        market = JointMarket(variables=dict(enumerate(map(range, variables.sizes))))
        counts = worth.counts(len(y))
        beliefs = _ByValue(predictions, variables)
        market = market._opened(beliefs, variables.positions(y), None, counts, are_counts=True)
        prior = (counts @ y + 0.5) / (counts.sum() + 1)
        fitted = cls(market, variables, names, prior, decision)
        if decision not in {"micro_f1", "macro_f1"}:
            return fitted
        rows = at_most_rows(len(y), _MOST_ROWS_FOR_THRESHOLDS)
        n_thresholds = 1 if decision == "micro_f1" else y.shape[1]
        probabilities = fitted.predict(predictions[rows]).reshape(-1, n_thresholds)
        cell_counts = np.repeat(counts[rows], y.shape[1] // n_thresholds)
        thresholds = f1_thresholds(probabilities, y[rows].reshape(-1, n_thresholds), cell_counts)
        return replace(fitted, thresholds=thresholds)

    def refit(
        self,
        predictions: Predictions,
        y: Truths,
        features: Floats | None = None,
        worth: Worth = INDEPENDENT,
    ) -> Self:
        return self.fit(predictions, y, self.names, self.variables, self.decision, worth)

    def predict(self, predictions: Predictions, features: Floats | None = None) -> Floats:
        found = self.market.predict_proba(_ByValue(predictions, self.variables))
        if not isinstance(found, list):
            return self.variables.flat(np.stack([1 - found, found], axis=2))
        # A label has no column for its absence.
        pairs = zip(found, self.variables.values.values(), strict=True)
        return np.hstack([marginal if values else marginal[:, 1:] for marginal, values in pairs])

    def decide(self, predictions: Predictions, features: Floats | None = None) -> Floats:
        """Under a metric of decisions, columns of 0 and 1, which the marginals may not give."""
        if not self.decision:
            return self.predict(predictions)
        if self.thresholds is not None:
            return (self.predict(predictions) > self.thresholds).astype(float)
        beliefs = _ByValue(predictions, self.variables)
        if self.decision != "row_f1":
            return self.variables.indicators(self.market.predict(beliefs))
        chosen = []
        for rows in row_chunks(len(beliefs), N_SAMPLES * predictions.shape[2] // 16):
            samples = self.market.sample(beliefs[rows], N_SAMPLES, random_state=0)
            chosen.append(best_for_row_f1(samples > 0))
        return np.vstack(chosen).astype(float)

    @property
    def members(self) -> Mask:
        return np.ones(len(self.names), bool)

    @property
    def terms(self) -> dict[str, Term]:
        return {"wealth": Term("Wealth", self.market.wealth_, ".3f")}

    @property
    def overall(self) -> State:
        return {"labels": self.variables.columns, "thresholds": self.thresholds}

    @property
    def remarks(self) -> list[str]:
        return ["The market also learns which labels go together, which no wealth shows."]

    def to_state(self) -> State:
        return vars(self) | {"market": self.market._to_state(), "variables": self.variables.values}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            market=JointMarket._from_state(state["market"]),
            variables=Variables(state["variables"]),
            names=state["names"],
            prior=state["prior"],
            decision=state["decision"],
            thresholds=state["thresholds"],
        )
