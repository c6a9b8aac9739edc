"""Probabilities of classes. A truth is its class's position."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.predictions import Predictions
from parimutuel.blending.worth import Worth
from parimutuel.core.arrays import Floats, Truths, answered
from parimutuel.core.averages import mean_of_given, middle_mean
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.core.losses import LEAST_PROBABILITY
from parimutuel.tables.header import fold
from parimutuel.tables.labels import find_named, find_yes, read_labels, without_prefix
from parimutuel.tables.names import Names, find_name, in_order, is_word, name_key
from parimutuel.tables.numbers import MISSING
from parimutuel.tables.table import Table
from parimutuel.targets.display import Calibration, HubOutput, Points, Shown, by_probability
from parimutuel.targets.kinds.classes import forms
from parimutuel.targets.kinds.classes.entries import read_entrant_classes
from parimutuel.targets.kinds.classes.experts import read_class_forecasts
from parimutuel.targets.kinds.classes.submission import ClassSubmission
from parimutuel.targets.metric import Metric
from parimutuel.targets.reading.experts import Cells, Forecasts
from parimutuel.targets.reading.schema import Evidence, ModelTable, Reading, Schema
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.target import Target, kind

if TYPE_CHECKING:
    from parimutuel.targets.wagers import Wagers

_FEW_ROWS = 5  # A class with fewer is noted.
_MOST_COMPARED = 5000  # A column of something else may hold a million different names.
# What the robust average adds of the plain mean, and of equal probabilities.
_SHARE_OF_MEAN = 0.1
_SHARE_OF_UNIFORM = 0.01


@kind
@dataclass(frozen=True)
class Classes(Target):
    classes: list[str]
    positive: str | None = None  # The class that the user says a lone column is for.
    event: int | None = None  # The position of the class that counts as positive, if one does.
    grades: list[str] = field(default_factory=list)  # The classes in order, if the user gave it.
    reads_grades: bool = False  # Whether a model may predict a number that stands for a class.
    n_known: int | None = None  # How many the truth holds, if models' tables may add others.
    is_one_column: bool = False  # Whether only the event's probability is written.

    name: ClassVar = "classes"
    title: ClassVar = "Probabilities of classes"
    metric_names: ClassVar[tuple[str, ...]] = ("log", "brier", "accuracy", "auc")
    parts_are: ClassVar = "classes"
    is_bounded: ClassVar = True
    submission_type: ClassVar = ClassSubmission
    calibration: ClassVar = Calibration(
        "Probability given",
        "How often it happened",
        "On the diagonal, what is given 70% happens 70% of the time.",
    )

    @property
    def columns(self) -> list[str]:
        return self.classes

    @property
    def parts(self) -> list[str]:
        return self.classes

    @property
    def truth_names(self) -> list[str]:
        return self.classes

    @property
    def array_order(self) -> list[str]:
        """As scikit-learn sorts them."""
        has_words = any(map(is_word, self.classes))
        return sorted(self.classes) if has_words else sorted(self.classes, key=name_key)

    @property
    def known_classes(self) -> list[str]:
        """Those that came before any table added its own."""
        return self.classes[: self.n_known]

    @property
    def is_binary(self) -> bool:
        return len(self.known_classes) == 2

    @property
    def ranks(self) -> list[int] | None:
        """Each class's place in their order, if they have one."""
        if not self.grades:
            if len(self.classes) > 2 and any(map(is_word, self.classes)):
                return None
            return list(map(in_order(self.classes).index, self.classes))
        ranks = [find_name(label, self.grades) for label in self.classes]
        if None in ranks or len(set(self.grades)) < len(self.grades):
            text = f"the classes are {listed(self.classes)}"
            raise InputError(text, advice="name each once in {grades}")
        return [rank for rank in ranks if rank is not None]

    def with_positive(self, positive: str | None) -> Self:
        return replace(self, positive=positive, event=_find_event(self.classes, positive))

    def of_event(self, title: str) -> str:
        """A metric's title, naming the class that it is for unless that is the usual one."""
        if self.event is None or self.event == _find_event(self.classes, None):
            return title
        return f"{title} of {self.classes[self.event]!r}"

    @classmethod
    def of_parts(cls, parts: list[str] | list[float]) -> Self:
        """They are grades in the order listed. Of two, the event is yes, or else the last."""
        classes = [str(part) for part in parts]
        if len(classes) < 2 or len(set(map(name_key, classes))) < len(classes):
            raise InputError("Give two or more classes, which differ in more than their spelling.")
        event = _find_event(classes, None)
        if event is None and len(classes) == 2:
            event = 1
        return cls(classes, event=event, grades=classes)

    @classmethod
    def discover(cls, evidence: Evidence) -> tuple[Self, Floats]:
        table = evidence.table
        classes, positions = read_labels(table, evidence.names[0], evidence.if_numbers)
        counts = np.bincount(positions[positions >= 0], minlength=len(classes))
        rare = [label for label, count in zip(classes, counts, strict=True) if count < _FEW_ROWS]
        if rare:
            text = f"fewer than five rows have the class {listed(rare)}"
            table.note(f"{text}, so the scores say little about it.")
        target = cls(
            classes,
            positive=evidence.positive,
            event=_find_event(classes, evidence.positive),
            grades=evidence.grades,
            reads_grades=bool(evidence.grades) or evidence.is_ordered,
            n_known=len(classes),
        )
        return target, np.where(positions < 0, np.nan, positions)

    def read_truth(self, table: Table, columns: list[str]) -> Floats:
        given = Names(table, columns[0])
        place = {
            cell: find_name(cell.removeprefix("'"), self.classes)
            for cell in given.names[:_MOST_COMPARED]
        }
        place |= {label: k for k, label in enumerate(self.classes)}
        y = np.array([place.get(cell) for cell in given.names], float)[given.positions]
        is_gap = np.array([fold(cell) in MISSING for cell in given.names])[given.positions]
        reason = f"is not one of the classes {listed(self.classes)}"
        table.refuse(np.isnan(y) & ~is_gap, columns[0], reason)
        return y

    def truth_cells(self, y: Floats) -> Truths:
        return np.array([*self.classes, None], object)[np.nan_to_num(y, nan=-1).astype(int)]

    def read_entry(self, table: Table, schema: Schema) -> ModelTable:
        return read_entrant_classes(self, table, schema)

    def read_model(
        self, table: Table, schema: Schema, columns: list[str], usual: Reading
    ) -> ModelTable:
        return forms.read_classifier(self, table, schema, columns, usual)

    def are_whole_models(self, table: Table, columns: list[str]) -> bool:
        numbers = [str(k) for k in range(len(columns))]
        if without_prefix(columns, numbers) == numbers:
            are_classes = len(columns) == len(self.classes)
        else:
            bare = without_prefix(columns, self.classes)
            n_named = sum(find_name(name, self.classes) is not None for name in bare)
            are_classes = 2 * n_named >= len(columns)
        if are_classes:
            return False
        takes_one_column = len(self.classes) == 2 or self.reads_grades
        return takes_one_column or all(self.holds_labels(table, name) for name in columns)

    def holds_labels(self, table: Table, column: str) -> bool:
        return forms.holds_labels(table, column, self.classes)

    def joined(self, wider: Target, values: Floats) -> tuple[Target, Floats]:
        """Classes that only some tables add go last, in order of first appearance."""
        own = wider.columns
        if own == self.classes[: len(own)]:
            return self, values
        n_known = len(self.known_classes)
        added = set(map(name_key, self.classes[n_known:]))
        classes = self.classes + [label for label in own[n_known:] if name_key(label) not in added]
        place = {name_key(label): k for k, label in enumerate(classes)}
        places = [*range(n_known), *(place[name_key(label)] for label in own[n_known:])]
        widened = np.zeros((len(values), len(classes)))
        widened[:, places] = values
        widened[~answered(values)] = np.nan
        return replace(self, classes=classes), widened

    def settled(self, schema: Schema, readings: list[Reading], source: str) -> Self:
        """Failing any other sign, the event is the class that all lone columns are named for."""
        if len(self.classes) < 2:
            text = f"column {schema.truth!r} has only the class {listed(self.classes)}"
            raise InputError(text, source=source, column=schema.truth)
        event = _find_event(self.classes, self.positive)
        named = {find_named(reading.column, self.classes) for reading in readings if reading.column}
        if event is None and len(named) == 1 and len(self.classes) == 2:
            event = named.pop()
        return replace(self, event=event)

    @classmethod
    def read_experts(cls, given: Forecasts) -> Cells:
        values, y, columns = read_class_forecasts(given)
        if len(columns.parts) > 1:
            return Cells(cls(columns.parts), values, y, columns)
        return Cells(cls(["no", "yes"], event=1, is_one_column=True), values, y, columns)

    def submission(self, truth_name: str, metric: Metric | None) -> ClassSubmission:
        if self.is_one_column:
            return ClassSubmission([truth_name], self.classes, "probability", self.event)
        return ClassSubmission.under(metric, truth_name, self.classes, self.event)

    def certain(self, y: Truths) -> Floats:
        return np.where(np.isnan(y[:, None]), np.nan, y[:, None] == np.arange(len(self.classes)))

    def base_rate(self, y: Truths) -> Floats:
        counts = np.bincount(y.astype(np.intp), minlength=len(self.classes))
        return (counts + 1) / (len(y) + len(self.classes))

    def tidy(self, predictions: Floats) -> Floats:
        # The classes' medians can all be zero.
        are_all_zero = predictions.sum(axis=-1, keepdims=True) == 0
        predictions = predictions + are_all_zero
        return predictions / predictions.sum(axis=-1, keepdims=True)

    def robust_average(self, predictions: Floats) -> Floats:
        """A class that anyone thinks possible keeps some probability, and so does any other."""
        average = middle_mean(predictions) + _SHARE_OF_MEAN * mean_of_given(predictions)
        return self.tidy(average + _SHARE_OF_UNIFORM / len(self.classes))

    def distance(self, predictions: Floats, centre: Floats) -> Floats:
        return doubt_of(predictions, centre).max(axis=-1)

    def wagers(self, y: Floats) -> "Wagers":
        from parimutuel.targets.wagers import on_classes

        return on_classes(y, len(self.classes))

    @classmethod
    def blender(cls) -> type[Blender]:
        from parimutuel.blending.classes import ClassBlender

        return ClassBlender

    def fit(
        self,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        metric: Metric | None,
        max_agents: int | None,
        worth: Worth,
    ) -> Blender:
        from parimutuel.blending.classes import ClassBlender

        return ClassBlender.fit(
            predictions,
            y,
            names,
            self.classes,
            max_agents,
            worth,
            is_for_metric=metric is not None,
        )

    def rule_terms(self, metric: Metric) -> RuleTerms:
        terms = RuleTerms(metric.rule_loss or "log", is_metric=metric.rule_loss is not None)
        if len(self.classes) > 2:
            return terms
        # As one probability, for which the rule's Brier score is the usual (p - y)².
        return terms._replace(
            to_rule=lambda both: both[..., 1],
            from_rule=lambda second: np.stack([1 - second, second], axis=-1),
        )

    def describe(self) -> str:
        return "" if self.is_one_column else f"{len(self.classes):,} classes"

    def show(self, prediction: Floats) -> Shown:
        first, *others = np.argsort(-prediction, kind="stable")[:3]
        likely = [
            f"{self.classes[k]} ({prediction[k]:.0%})" for k in others if prediction[k] > 0.005
        ]
        detail = f"or {', '.join(likely)}" if likely else ""
        return Shown(self.classes[first], detail, prediction[first])

    def show_truth(self, y: Floats) -> str:
        return self.classes[int(y)]

    def calibrate(self, predictions: Floats, y: Floats) -> Points:
        return by_probability(predictions.ravel(), self.certain(y).ravel())

    def hub_output(self, metric: Metric) -> HubOutput:
        return HubOutput("pmf", self.classes, {"minimum": 0, "maximum": 1})


def doubt_of(probabilities: Floats, centre: Floats) -> Floats:
    """How far each probability falls short of the centre's, so that a false certainty stands out.

    It is the logarithm of their ratio, and counts for less where the centre's is small too.
    Where the centre is certain, it is the log loss.
    """
    logs = np.log(np.maximum(probabilities, LEAST_PROBABILITY))
    return np.sqrt(centre) * (np.log(np.maximum(centre, LEAST_PROBABILITY)) - logs)


def _find_event(classes: list[str], positive: str | None) -> int | None:
    if positive is None:
        return find_name(find_yes(classes) or "", classes) if len(classes) == 2 else None
    event = find_name(positive, classes)
    if event is None:
        text = f"{positive!r} is not one of the classes {listed(classes)}"
        raise InputError(text, advice="see {positive}")
    return event
