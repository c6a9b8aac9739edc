"""A contest on probabilities of classes. A truth is its class's position."""

from typing import Any, ClassVar

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.core.losses import brier_score, log_loss
from parimutuel.inputs.blend.predictions import Schema, read_predictions
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.inputs.names import Names, find_name, name_key
from parimutuel.server.kinds.kind import Calibration, Kind, Shown, by_probability
from parimutuel.server.naming import check_text
from parimutuel.server.refusal import Refusal
from parimutuel.tables.header import fold
from parimutuel.tables.numbers import MISSING
from parimutuel.tables.table import Table


class Classes(Kind):
    name, title, parts_are = "classes", "Probabilities of classes", "classes"
    scores: ClassVar = {"log": "log loss", "brier": "Brier score"}
    calibration = Calibration(
        "Probability given",
        "How often it happened",
        "On the diagonal, what is given 70% happens 70% of the time.",
    )

    @classmethod
    def check_parts(cls, parts: list[Any]) -> list[Any]:
        classes = [check_text(str(it), "classes") for it in parts]
        if len(classes) < 2 or len(set(map(name_key, classes))) < len(classes):
            text = "Give two or more classes, which differ in more than their spelling."
            raise Refusal(422, text, "classes")
        return classes

    @property
    def columns(self) -> list[str]:
        return self.parts

    def read_predictions(self, table: Table, ids: list[str]) -> Floats:
        schema = Schema(id=ids[0], target="", classes=self.parts, ignored=ids[1:])
        return read_predictions(table, schema).values

    def read_truth(self, table: Table, columns: list[str]) -> Floats:
        given = Names(table, column := columns[0])
        # A table of something else may hold a million different names.
        exact = {label: k for k, label in enumerate(self.parts)}
        alike = {it: find_name(it.removeprefix("'"), self.parts) for it in given.names[:5000]}
        places = [exact.get(it, alike.get(it)) for it in given.names]
        y = np.array(places, float)[given.positions]
        is_gap = np.array([fold(it) in MISSING for it in given.names])[given.positions]
        reason = f"is not one of the classes {listed(self.parts)}"
        table.refuse(np.isnan(y) & ~is_gap, column, reason)
        return y

    def truth_cells(self, y: Floats) -> Any:
        return np.array([*self.parts, None], object)[np.nan_to_num(y, nan=-1).astype(int)]

    def show_truth(self, y: Any) -> str:
        return str(self.parts[int(y)])

    def hub_terms(self, score: str) -> HubTerms:
        return HubTerms("pmf", self.parts, value={"minimum": 0, "maximum": 1})

    def tidy(self, combined: Floats) -> Floats:
        # The medians of the classes can all be zero.
        combined = combined + (combined.sum(axis=1, keepdims=True) == 0)
        return combined / combined.sum(axis=1, keepdims=True)

    def losses(self, predictions: Floats, y: Floats, score: str) -> Floats:
        if score == "log":
            return log_loss(predictions, y.astype(int))
        return brier_score(predictions, y.astype(int)) / (2 if len(self.parts) == 2 else 1)

    def base_rate(self, y: Floats) -> Floats:
        return (np.bincount(y.astype(int), minlength=len(self.parts)) + 1) / (
            len(y) + len(self.parts)
        )

    def calibrate(self, predictions: Floats, y: Floats) -> list[tuple[float, float]]:
        return by_probability(predictions.ravel(), (y[:, None] == range(len(self.parts))).ravel())

    def show(self, prediction: Floats) -> Shown:
        first, *others = np.argsort(-prediction, kind="stable")[:3]
        likely = [f"{self.parts[k]} ({prediction[k]:.0%})" for k in others if prediction[k] > 0.005]
        return Shown(self.parts[first], "or " * bool(likely) + ", ".join(likely), prediction[first])
