"""Predictions of classes as they are submitted: probabilities, a label, or the likeliest few."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.blending.decisions import Decision
from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.core.state import State
from parimutuel.tables.header import fold
from parimutuel.tables.labels import UNNAMED_COLUMN, find_named, typed_labels
from parimutuel.tables.names import find_name
from parimutuel.tables.write import Column
from parimutuel.targets.metric import Metric
from parimutuel.targets.submission import Sample, Submission, fill_by_name, unlike_sample

_MOST_CUTS_SHOWN = 20


@dataclass(frozen=True)
class ClassSubmission(Submission):
    """`targets` holds the name of the truth's column."""

    classes: list[str]
    # What the metric calls for: "probabilities", "probability" (of the class at `event`), "label"
    # or "top". It is None for a blend that was given no metric.
    form: str | None = None
    event: int | None = None
    top: int = 1
    decision: Decision | None = None

    @classmethod
    def under(cls, metric: Metric | None, name: str, classes: list[str], event: int | None) -> Self:
        if metric is None:
            return cls([name], classes, None, event)
        if metric.decider:
            return cls([name], classes, "label", event)
        if metric.top:
            return cls([name], classes, "top", event, metric.top)
        return cls([name], classes, "probability" if len(classes) == 2 else "probabilities", event)

    def columns(self, predictions: Floats, sample: Sample | None = None) -> list[Column]:
        if sample is None:
            return self._in_own_form(predictions)
        values = predictions
        if self.form == "label":
            values = np.eye(len(self.classes), dtype=int)[self._chosen(predictions)]
        if one_for_each := fill_by_name(sample, self.classes, values):
            return one_for_each
        names = sample.columns
        if self.form == "top" and self.top > 1 and len(names) == self.top:
            ranked = zip(names, self._ranked(predictions), strict=True)
            return [label_column(name, self.classes, chosen) for name, chosen in ranked]
        form = self.form or self._shown_by(sample)
        if len(names) > 1 or form == "probabilities":
            raise unlike_sample(sample, self.classes, "one column needs a {metric} of labels")
        return self._for_lone_column(sample, form)._in_own_form(predictions)

    def check(self, sample: Sample | None) -> list[Note]:
        self.columns(np.ones((1, len(self.classes))), sample)
        if sample is None or self.form is not None or len(sample.columns) > 1:
            return []
        written = "the likeliest label" if self._shown_by(sample) == "label" else "a probability"
        text = f"Filled {sample.columns[0]!r} with {written}"
        return [Note(text, advice="{metric} says what to write.")]

    def deciding(self, decision: Decision | None) -> Self:
        return replace(self, decision=decision)

    def describe(self) -> tuple[list[Note], State]:
        decision = self.decision
        if decision is None:
            return [], {}
        threshold = self._threshold(decision)
        cuts = None if decision.grades is None else decision.cuts
        data = {"threshold": threshold, "cut_points": cuts, **decision._asdict()}
        return [Note(self._in_words(decision, threshold))], {"decision": data}

    def to_state(self) -> State:
        return vars(self) | {"decision": self.decision._asdict() if self.decision else None}

    @classmethod
    def from_state(cls, state: State) -> Self:
        decision = Decision(**state["decision"]) if state["decision"] else None
        return super().from_state(state | {"decision": decision})

    def _in_words(self, decision: Decision, threshold: float | None) -> str:
        if threshold is not None:
            label = self.classes[1 if self.event is None else self.event]
            return f"The label is {label!r} where its probability is above {threshold:.3f}."
        if decision.grades is not None:
            ordered = listed([self.classes[k] for k in np.argsort(decision.grades)])
            cuts = ", ".join(f"{cut:.3f}" for cut in decision.cuts[:_MOST_CUTS_SHOWN])
            return f"Labels come from the expected grade, counting {ordered} from 0, cut at {cuts}."
        is_plain = np.ptp(decision.scales) == 0 and not decision.shifts.any()
        how = "" if is_plain else ", after each class's probability is weighed for the metric"
        return f"The label is the likeliest class{how}."

    def _threshold(self, decision: Decision) -> float | None:
        """On the event's probability, if there are two classes."""
        if len(self.classes) != 2:
            return None
        cut = float(decision.cuts[0])
        if decision.grades is not None:
            first, second = decision.grades
            cut = (cut - first) / (second - first)
        return 1 - cut if self.event == 0 else cut

    def _in_own_form(self, predictions: Floats) -> list[Column]:
        name = self.targets[0]
        if self.form in {None, "probabilities"}:
            return list(map(Column, self.classes, predictions.T))
        if self.form == "label":
            return [label_column(name, self.classes, self._chosen(predictions))]
        if self.form == "top":
            ranked = [pa.array(self.classes).take(chosen) for chosen in self._ranked(predictions)]
            return [Column(name, pc.binary_join_element_wise(*ranked, " "))]
        if self.event is None:
            classes = listed(self.classes)
            text = f"one probability is to be written, for one of the classes {classes}"
            raise InputError(text, advice="say which with {positive}")
        return [Column(name, predictions[:, self.event])]

    def _for_lone_column(self, sample: Sample, form: str) -> Self:
        """With that column's name, the class that it is named for, and its spelling of labels."""
        name = sample.columns[0]
        may_name_a_class = name != UNNAMED_COLUMN and fold(name) != fold(self.targets[0])
        named = find_named(name, self.classes) if may_name_a_class else None
        classes = self.classes
        if form == "label":
            shown = sample.placeholders(name)
            places = [find_name(label, shown) for label in classes]
            if None not in places:
                classes = [shown[place] for place in places if place is not None]
        event = self.event if named is None else named
        return replace(self, targets=[name], classes=classes, form=form, event=event)

    def _shown_by(self, sample: Sample) -> str:
        """With no metric, a lone column takes a label; but zeros and ones may be probabilities."""
        shown = sample.placeholders(sample.columns[0])
        if len(self.classes) == 2 and all(map(_is_probability, shown)):
            return "probability"
        if all(find_name(cell, self.classes) is not None for cell in shown):
            return "label"
        text = f"column {sample.columns[0]!r} holds {listed(shown, 3)}, which is not a class"
        raise sample.table.fault(text, advice="say what to write with {metric}")

    def _chosen(self, predictions: Floats) -> Integers:
        return self.decision.choose(predictions) if self.decision else predictions.argmax(axis=1)

    def _ranked(self, predictions: Floats) -> Integers:
        return np.argsort(-predictions, axis=1, kind="stable")[:, : self.top].T


def label_column(name: str, classes: list[str], chosen: Integers) -> Column:
    typed = pa.array(typed_labels(classes)).take(chosen)
    return Column(name, typed, pa.array(classes).take(chosen))


def _is_probability(cell: str) -> bool:
    return cell.replace(".", "", 1).isdecimal() and float(cell) <= 1
