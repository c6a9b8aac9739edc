"""From a blend's predictions to the columns that are written."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.blending.decisions import Decision
from parimutuel.blending.variables import Variables
from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.evaluation.metric import Metric
from parimutuel.inputs.blend.label_sets import LabelSets
from parimutuel.inputs.blend.sample import Sample
from parimutuel.inputs.labels import find_named, typed_labels, without_prefix
from parimutuel.inputs.names import find_name
from parimutuel.report.summary import Summary
from parimutuel.tables.header import fold
from parimutuel.tables.write import Column


@dataclass(frozen=True)
class Submission:
    """`form` is what the metric calls for: "numbers", "probabilities", "probability" (of the class
    at `event`), "label" or "top"; or None, for a blend of classes that was given no metric.
    """

    targets: list[str]
    classes: list[str] | None
    form: str | None = None
    event: int | None = None
    top: int = 1
    decision: Decision | None = None
    variables: dict[str, Any] | None = None  # If `targets` are their columns.
    lists: tuple[str, str] | None = None  # The truth's column and separator, if it holds lists.

    @classmethod
    def of_labels(cls, metric: Metric | None, sets: LabelSets, target: str) -> "Submission":
        """Its form is "sets" if labels are chosen."""
        variables, decision = sets.variables, metric and metric.aim.decision
        if decision not in {None, "exact_match"} and not variables.are_labels:
            raise InputError("F1 is for labels, which are 0 or 1", advice="see {metric}")
        lists = (target, sets.separator) if sets.separator else None
        form = "sets" if decision else "numbers"
        return cls(variables.columns, None, form, variables=variables.values, lists=lists)

    @classmethod
    def under(
        cls, metric: Metric | None, targets: list[str], classes: list[str] | None, event: int | None
    ) -> "Submission":
        if classes is None or metric is None:
            return cls(targets, classes, None if classes else "numbers", event)
        form = "probability" if len(classes) == 2 else "probabilities"
        form = "label" if metric.decider else "top" if metric.top else form
        return cls(targets, classes, form, event, metric.top or 1)

    def to_state(self) -> dict[str, Any]:
        return asdict(self) | {"decision": self.decision and self.decision._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Submission":
        return replace(cls(**state), decision=state["decision"] and Decision(**state["decision"]))

    def check(self, sample: Sample | None) -> list[Note]:
        """Refuse, before any fitting, what cannot be written; and say what had to be assumed."""
        width = len(self.classes or self.targets)
        self.columns(np.ones((1, width)), None, sample)
        if sample is None or self.form is not None or len(sample.columns) > 1:
            return []
        written = "the likeliest label" if self._shown_by(sample) == "label" else "a probability"
        return [
            Note(
                f"Filled {sample.columns[0]!r} with {written}",
                advice="{metric} says what to write.",
            )
        ]

    def columns(
        self,
        predictions: Floats,
        ids: Column | None,
        sample: Sample | None,
    ) -> list[Column]:
        predictions = predictions.reshape(len(predictions), -1)
        if self.form == "sets":
            chosen = self._sets(predictions, sample)
            return sample.filled(chosen) if sample else [*filter(None, [ids]), *chosen]
        if sample is None:
            return [*filter(None, [ids]), *self._own(predictions, self.targets[0], self.form)]
        return sample.filled(self._like(predictions, sample))

    def describe(self) -> list[Note]:
        """The decision, where a few numbers say it."""
        if self.decision is None or self.classes is None:
            return []
        if self.decision.grades is not None and len(self.classes) > 2:
            ordered = [self.classes[k] for k in np.argsort(self.decision.grades)]
            cuts = ", ".join(f"{it:.3f}" for it in self.decision.cuts[:20])
            text = f"Labels come from the expected grade, counting {listed(ordered)} from 0"
            return [Note(f"{text}, cut at {cuts}.")]
        if (threshold := self.threshold) is not None:
            label = self.classes[1 if self.event is None else self.event]
            return [Note(f"The label is {label!r} where its probability is above {threshold:.3f}.")]
        is_plain = np.ptp(self.decision.scales) == 0 and not self.decision.shifts.any()
        how = "" if is_plain else ", after each class's probability is weighed for the metric"
        return [Note(f"The label is the likeliest class{how}.")]

    @property
    def threshold(self) -> float | None:
        if self.decision is None or len(self.classes or []) != 2:
            return None
        grades = self.decision.grades
        cut = float(self.decision.cuts[0])
        if grades is not None:
            cut = (cut - grades[0]) / (grades[1] - grades[0])
        return 1 - cut if self.event == 0 else cut

    def _own(self, predictions: Floats, name: str, form: str | None) -> list[Column]:
        if self.classes is None or form in {None, "probabilities"}:
            return list(map(Column, self.classes or self.targets, predictions.T))
        if form == "label":
            return [_labels(name, self.classes, self._chosen(predictions))]
        if form == "top":
            ranked = [pa.array(self.classes).take(it) for it in self._ranked(predictions)]
            return [Column(name, pc.binary_join_element_wise(*ranked, " "))]
        if self.event is None:
            text = (
                f"one probability is to be written, for one of the classes {listed(self.classes)}"
            )
            raise InputError(text, advice="say which with {positive}")
        return [Column(name, predictions[:, self.event])]

    def _like(self, predictions: Floats, sample: Sample) -> list[Column]:
        names, outcomes = sample.columns, self.classes or self.targets
        places = [find_name(it, outcomes) for it in without_prefix(names, outcomes)]
        if self.classes is None and len(names) == len(outcomes) == 1:
            return [Column(names[0], predictions[:, 0])]
        if len(names) == len(set(places) - {None}) == len(outcomes):
            if self.form == "label":
                predictions = np.eye(len(outcomes), dtype=int)[self._chosen(predictions)]
            return [Column(name, predictions[:, k]) for name, k in zip(names, places, strict=True)]
        if self.classes and self.form == "top" and len(names) == self.top > 1:
            ranked = zip(names, self._ranked(predictions), strict=True)
            return [_labels(name, self.classes, it) for name, it in ranked]
        form = self.form or self._shown_by(sample)
        if self.classes is None or len(names) > 1 or form == "probabilities":
            text = (
                f"the columns to fill, {listed(names)}, are not one for each of {listed(outcomes)}"
            )
            advice = (
                "see {target}" if self.classes is None else "one column needs a {metric} of labels"
            )
            raise sample.table.fault(text, advice=advice)
        named = (
            None if fold(names[0]) == fold(self.targets[0]) else find_named(names[0], self.classes)
        )
        spelled = self.classes
        if form == "label":  # As the sample spells them, if it shows them all.
            shown = sample.placeholders(names[0])
            found = [shown[k] for it in self.classes if (k := find_name(it, shown)) is not None]
            spelled = found if len(found) == len(self.classes) else spelled
        event = self.event if named is None or names[0] == "0" else named
        return replace(self, classes=spelled, event=event)._own(predictions, names[0], form)

    def _sets(self, chosen: Floats, sample: Sample | None) -> list[Column]:
        """A column for each target; or one of lists, as the truth or the sample has."""
        variables = Variables(self.variables or {})
        name, separator = self.lists or ("", " ")
        if variables.are_labels and (len(sample.columns) == 1 if sample else self.lists):
            labels = np.array(self.targets, object)
            lists = [separator.join(labels[row > 0]) for row in chosen]
            return [Column(sample.columns[0] if sample else name, pa.array(lists, pa.string()))]
        columns = {
            target: _labels(target, values or ["0", "1"], positions)
            for (target, values), positions in zip(
                variables.values.items(), variables.positions(chosen).T, strict=True
            )
        }
        names, targets = sample.columns if sample else list(columns), list(columns)
        places = [find_name(it, targets) for it in without_prefix(names, targets)]
        if sample and sorted(set(places) - {None}) != list(range(len(names))):  # type: ignore[type-var]
            text = (
                f"the columns to fill, {listed(names)}, are not one for each of {listed(targets)}"
            )
            raise sample.table.fault(text, advice="see {target}")
        return [
            columns[targets[k or 0]]._replace(name=it) for it, k in zip(names, places, strict=True)
        ]

    def _shown_by(self, sample: Sample) -> str:
        """With no metric, a lone column takes a label; but zeros and ones may be probabilities."""
        shown, classes = sample.placeholders(sample.columns[0]), self.classes or []
        are_numbers = all(it.replace(".", "", 1).isdecimal() and float(it) <= 1 for it in shown)
        if len(classes) == 2 and are_numbers:
            return "probability"
        if all(find_name(it, classes) is not None for it in shown):
            return "label"
        text = f"column {sample.columns[0]!r} holds {listed(shown, 3)}, which is not a class"
        raise sample.table.fault(text, advice="say what to write with {metric}")

    def _chosen(self, predictions: Floats) -> Integers:
        return self.decision.choose(predictions) if self.decision else predictions.argmax(axis=1)

    def _ranked(self, predictions: Floats) -> Integers:
        return np.argsort(-predictions, axis=1, kind="stable")[:, : self.top].T


def add_decision(summary: Summary, submission: Submission) -> None:
    if (decision := submission.decision) is not None:
        summary.notes += submission.describe()
        cuts = None if decision.grades is None else decision.cuts
        found = {"threshold": submission.threshold, "cut_points": cuts, **decision._asdict()}
        summary.data["decision"] = found


def _labels(name: str, classes: list[str], chosen: Integers) -> Column:
    return Column(
        name, pa.array(typed_labels(classes)).take(chosen), pa.array(classes).take(chosen)
    )
