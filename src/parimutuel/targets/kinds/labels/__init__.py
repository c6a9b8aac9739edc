"""Several labels a row. Predictions and truths have a column for each label."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.predictions import Predictions
from parimutuel.blending.variables import Variables
from parimutuel.blending.worth import Worth
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.errors import InputError
from parimutuel.tables.names import name_key
from parimutuel.tables.table import Table
from parimutuel.targets.display import Shown
from parimutuel.targets.kinds.classes import Classes, doubt_of
from parimutuel.targets.kinds.labels import truth
from parimutuel.targets.kinds.labels.columns import read_entrant_labels, read_model_labels
from parimutuel.targets.kinds.labels.submission import LabelSubmission
from parimutuel.targets.metric import Metric
from parimutuel.targets.reading.columns import offered_columns
from parimutuel.targets.reading.schema import Evidence, ModelTable, Reading, Schema
from parimutuel.targets.target import Target, kind

_EVENT = Classes(["0", "1"])


@kind
@dataclass(frozen=True)
class Labels(Target):
    """A target that has classes takes a column for each of them."""

    classes: dict[str, list[str] | None]  # By target; None for a label.
    separator: str | None = None  # If the truth is one column of lists.

    name: ClassVar = "labels"
    title: ClassVar = "Probabilities of several labels"
    metric_names: ClassVar = ("log", "auc")
    parts_are: ClassVar = "labels"
    is_dated: ClassVar = False
    is_bounded: ClassVar = True
    has_partial_answers: ClassVar = True
    submission_type: ClassVar = LabelSubmission
    calibration: ClassVar = Classes.calibration

    @property
    def variables(self) -> Variables:
        return Variables(self.classes)

    @property
    def columns(self) -> list[str]:
        return self.variables.columns

    @property
    def parts(self) -> list[str]:
        return self.columns

    @property
    def truth_columns(self) -> list[str]:
        return self.columns

    @property
    def truth_shape(self) -> tuple[int, ...]:
        return self.shape

    @classmethod
    def of_parts(cls, parts: list[str] | list[float]) -> Self:
        labels = [str(part) for part in parts]
        if not labels or len(set(map(name_key, labels))) < len(labels):
            raise InputError("Give labels that differ in more than their spelling.")
        return cls(dict.fromkeys(labels))

    @classmethod
    def recognises(cls, evidence: Evidence) -> bool:
        """Whether `cat dog` is two labels or one class, the first model's columns show."""
        table = evidence.table
        name, *others = evidence.names
        if others:
            return True
        if not truth.may_hold_lists(table, name):
            return False
        return truth.lists_match(table, name, evidence.model_columns())

    @classmethod
    def discover(cls, evidence: Evidence) -> tuple[Self, Floats]:
        sets = truth.read_label_sets(evidence.table, evidence.names)
        return cls(sets.variables.values, sets.separator), sets.y

    def read_truth(self, table: Table, columns: list[str]) -> Floats:
        return truth.read_known_labels(table, columns)

    def read_entry(self, table: Table, schema: Schema) -> ModelTable:
        return read_entrant_labels(table, self.columns, offered_columns(table, schema))

    def read_model(
        self, table: Table, schema: Schema, columns: list[str], usual: Reading
    ) -> ModelTable:
        return read_model_labels(table, self.columns, columns)

    def submission(self, truth_name: str, metric: Metric | None) -> LabelSubmission:
        decision = metric.fitted_aim.decision if metric else None
        if decision not in {None, "exact_match"} and not self.variables.are_labels:
            raise InputError("F1 is for labels, which are 0 or 1", advice="see {metric}")
        lists = (truth_name, self.separator) if self.separator else None
        return LabelSubmission(self.columns, self.classes, "sets" if decision else "numbers", lists)

    def certain(self, y: Truths) -> Floats:
        return np.asarray(y, float)

    def base_rate(self, y: Truths) -> Floats:
        return (y.sum(axis=0) + 1) / (len(y) + 2)

    def robust_average(self, predictions: Floats) -> Floats:
        averages = _EVENT.robust_average(_as_events(predictions))
        return averages[:, 1].reshape(len(predictions), -1)

    def distance(self, predictions: Floats, centre: Floats) -> Floats:
        """That of the label on which it is greatest."""
        doubts = np.maximum(doubt_of(predictions, centre), doubt_of(1 - predictions, 1 - centre))
        return np.fmax.reduce(doubts, axis=-1)

    def as_cases(self, predictions: Floats, y: Floats) -> tuple[Target, Floats, Floats]:
        """Each label of each row is an event of its own."""
        return _EVENT, _as_events(predictions), y.ravel()

    @classmethod
    def blender(cls) -> type[Blender]:
        from parimutuel.blending.labels import LabelsBlender

        return LabelsBlender

    def fit(
        self,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        metric: Metric | None,
        max_agents: int | None,
        worth: Worth,
    ) -> Blender:
        from parimutuel.blending.labels import LabelsBlender

        if max_agents is not None and max_agents < len(names):
            raise InputError(advice="{max_agents} is not for several labels; use {ignore}")
        decision = metric.fitted_aim.decision if metric else None
        return LabelsBlender.fit(predictions, y, names, self.variables, decision, worth)

    def show(self, prediction: Floats) -> Shown:
        labels = self.columns
        chances = np.nan_to_num(prediction)
        first, *others = np.argsort(-chances, kind="stable")[:4]
        likely = [f"{labels[j]} ({chances[j]:.0%})" for j in others if chances[j] > 0.05]
        return Shown(labels[first], ", ".join(likely), chances[first])

    def show_truth(self, y: Floats) -> str:
        return ", ".join(np.array(self.columns)[y > 0]) or "none"


def _as_events(predictions: Floats) -> Floats:
    """From shape (rows, models, labels) to a row of two classes for each label of each row."""
    events = predictions.swapaxes(1, 2).reshape(-1, predictions.shape[1])
    return np.stack([1 - events, events], axis=2)
