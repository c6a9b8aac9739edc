"""A contest on several labels a question. Each label is scored as an event of its own."""

from typing import Any, ClassVar

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.inputs.labels import without_prefix
from parimutuel.inputs.names import Names, find_name, name_key
from parimutuel.server.kinds.classes import Classes
from parimutuel.server.kinds.kind import Kind, Shown, by_probability
from parimutuel.server.naming import check_text
from parimutuel.server.refusal import Refusal
from parimutuel.tables.header import fold
from parimutuel.tables.numbers import MISSING
from parimutuel.tables.table import Table

_EVENT = Classes(["0", "1"])
_TRUTHS = {name_key("0"): 0, "no": 0, name_key("1"): 1, "yes": 1}


class Labels(Kind):
    name, title, parts_are = "labels", "Probabilities of several labels", "labels"
    scores: ClassVar = Classes.scores
    calibration = Classes.calibration

    @classmethod
    def check_parts(cls, parts: list[Any]) -> list[Any]:
        labels = [check_text(str(it), "labels") for it in parts]
        if not labels or len(set(map(name_key, labels))) < len(labels):
            raise Refusal(422, "Give labels that differ in more than their spelling.", "labels")
        return labels

    @property
    def columns(self) -> list[str]:
        return self.parts

    @property
    def truth_columns(self) -> list[str]:
        return self.parts

    @property
    def truth_shape(self) -> tuple[int, ...]:
        return (len(self.parts),)

    def read_predictions(self, table: Table, ids: list[str]) -> Floats:
        """A label with no column, or an empty cell, is an abstention."""
        names = [it for it in table.names if it not in ids]
        remarks = table.remarks([it for it in names if find_name(it, self.parts) is None])
        names, values = (
            [it for it in names if it not in remarks],
            np.full((len(table), len(self.parts)), np.nan),
        )
        places = [find_name(it, self.parts) for it in without_prefix(names, self.parts)]
        for name, j in zip(names, places, strict=True):
            if j is None or places.count(j) > 1:
                text = f"each column must be for another of the labels {listed(self.parts)}"
                raise table.fault(text, column=name, advice="leave others out with {ignore}")
            values[:, j] = table.numbers(name)
            table.refuse((values[:, j] < 0) | (values[:, j] > 1), name, "is not a probability")
        if absent := [it for j, it in enumerate(self.parts) if j not in places]:
            table.note(f"no column for {listed(absent)}, on which it abstains.")
        return values

    def read_truth(self, table: Table, columns: list[str]) -> Floats:
        y = np.empty((len(table), len(columns)))
        for j, name in enumerate(columns):
            given = Names(table, name)
            found = [
                np.nan if fold(it) in MISSING else _TRUTHS.get(name_key(it), -1)
                for it in given.names
            ]
            y[:, j] = np.array(found)[given.positions]
            table.refuse(y[:, j] < 0, name, "is not 0 or 1")
        gaps = np.isnan(y) & ~np.isnan(y).all(axis=1, keepdims=True)
        for name, own in zip(columns, gaps.T, strict=True):
            table.refuse(own, name, "is missing; give all of a question's labels, or none")
        return y

    def show_truth(self, y: Any) -> str:
        return ", ".join(np.array(self.parts)[y > 0]) or "none"

    @property
    def cases_a_question(self) -> int:
        return len(self.parts)

    def as_cases(self, predictions: Floats, y: Floats) -> tuple[Floats, Floats]:
        from parimutuel.workflows.publish_labels import as_events

        return as_events(predictions), y.ravel()

    def losses(self, predictions: Floats, y: Floats, score: str) -> Floats:
        return _EVENT.losses(predictions, y, score)

    def base_rate(self, y: Floats) -> Floats:
        return (y.sum(axis=0) + 1) / (len(y) + 2)

    def calibrate(self, predictions: Floats, y: Floats) -> list[tuple[float, float]]:
        return by_probability(predictions[:, 1], y)

    def show(self, prediction: Floats) -> Shown:
        first, *others = np.argsort(-np.nan_to_num(prediction), kind="stable")[:4]
        likely = [f"{self.parts[j]} ({prediction[j]:.0%})" for j in others if prediction[j] > 0.05]
        return Shown(self.parts[first], ", ".join(likely), np.nan_to_num(prediction[first]))
