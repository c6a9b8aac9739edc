"""Several labels a row, or several targets with classes, blended by a joint market."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from parimutuel.blending.aim import Aim
from parimutuel.blending.blender import Kind, Term, blender
from parimutuel.blending.label_decisions import N_SAMPLES, best_for_row_f1, f1_thresholds
from parimutuel.blending.variables import Variables
from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.errors import InputError
from parimutuel.core.losses import label_log_loss
from parimutuel.core.parallel import at_most_rows, row_chunks
from parimutuel.market.joint.model import JointMarket

_MOST_FOR_THRESHOLDS = 50_000  # rows


@dataclass(frozen=True)
class _ByValue:
    """Predictions as the market takes them, read as they are asked for."""

    predictions: Any
    variables: Variables
    ndim = 4

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.predictions.shape[:2], len(self.variables.sizes), self.variables.sizes.max()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Floats:
        return self.variables.by_value(self.predictions[rows])


@blender
@dataclass(frozen=True)
class LabelsBlender:
    market: JointMarket
    variables: Variables
    names: list[str]
    prior: Floats
    decision: str | None = None  # The metric that `decide` serves.
    thresholds: Floats | None = None

    kind: ClassVar[Kind] = Kind(
        "labels", None, False, ("label_log", "label_auc"), "market", "Labels", has_parts=True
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
        """`classes` holds the `Variables`' values, and `y` their columns."""
        variables, decision = Variables(classes), aim and aim.decision
        if max_agents is not None and max_agents < len(names):
            raise InputError(advice="{max_agents} is not for several labels; use {ignore}")
        market = JointMarket(variables=dict(enumerate(map(range, variables.sizes))))
        market.fit(_ByValue(predictions, variables), variables.positions(y))
        fitted = cls(
            market, variables, names, (y.sum(axis=0) + 0.5) / (len(y) + 1), decision or None
        )
        if decision not in {"micro_f1", "macro_f1"}:
            return fitted
        rows = at_most_rows(len(y), _MOST_FOR_THRESHOLDS)
        shape = (-1, 1 if decision == "micro_f1" else y.shape[1])
        found = f1_thresholds(
            fitted.predict(predictions[rows]).reshape(shape), y[rows].reshape(shape)
        )
        return replace(fitted, thresholds=found)

    def refit(self, predictions: Any, y: Any, features: Any = None) -> Self:
        aim = Aim(decision=self.decision)
        return self.fit(predictions, y, self.names, self.variables.values, None, aim)

    def predict(self, predictions: Any, features: Any = None) -> Floats:
        found = self.market.predict_proba(_ByValue(predictions, self.variables))
        if not isinstance(found, list):
            return self.variables.flat(np.stack([1 - found, found], axis=2))
        are_labels = (not it for it in self.variables.values.values())
        return np.hstack([it[:, is_label:] for it, is_label in zip(found, are_labels, strict=True)])

    def decide(self, predictions: Any) -> Floats:
        """Under a metric of decisions, columns of 0 and 1, which the marginals may not give."""
        if not self.decision:
            return self.predict(predictions)
        if self.thresholds is not None:
            return (self.predict(predictions) > self.thresholds).astype(float)
        if self.decision != "row_f1":
            return self.variables.indicators(
                self.market.predict(_ByValue(predictions, self.variables))
            )
        beliefs = _ByValue(predictions, self.variables)
        chunks = row_chunks(len(beliefs), N_SAMPLES * predictions.shape[2] // 16)
        samples = (self.market.sample(beliefs[it], N_SAMPLES, random_state=0) for it in chunks)
        return np.vstack([best_for_row_f1(it > 0) for it in samples]).astype(float)

    def importance(self, predictions: Any, y: Any, features: Any = None) -> Floats:
        def loss(absent: int) -> float:
            others = np.where((np.arange(len(self.names)) == absent)[:, None], np.nan, predictions)
            return float(label_log_loss(self.predict(others), y).mean())

        return np.array(list(map(loss, range(len(self.names))))) - loss(-1)

    @property
    def classes(self) -> None:
        return None

    @property
    def members(self) -> Mask:
        return np.ones(len(self.names), bool)

    @property
    def terms(self) -> dict[str, Term]:
        return {"wealth": Term("Wealth", self.market.wealth_, ".3f")}

    @property
    def overall(self) -> dict[str, Any]:
        return {"labels": self.variables.columns, "thresholds": self.thresholds}

    @property
    def remarks(self) -> list[str]:
        return ["The market also learns which labels go together, which no wealth shows."]

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"market": self.market._to_state(), "variables": self.variables.values}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        market, variables = JointMarket._from_state(state["market"]), Variables(state["variables"])
        return cls(
            market, variables, *(state[it] for it in ("names", "prior", "decision", "thresholds"))
        )
