"""From the options `metric`, `loss`, `positive` and `grades` to what a job is judged by."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from parimutuel.blending.blender import BLENDERS, Blender
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.evaluation.metric import Metric, Target
from parimutuel.evaluation.metrics import METRICS, find_metric
from parimutuel.evaluation.own_metric import own_metric, takes_numbers
from parimutuel.inputs.labels import find_yes, typed_labels
from parimutuel.inputs.names import find_name, in_order, name_key
from parimutuel.tables.table import Table
from parimutuel.workflows.options import as_name, as_names, check_option


@dataclass(frozen=True)
class Judging:
    """There is a `metric`, or the user's own `function`, or neither."""

    kind: str | None  # Of target; None if the truth must tell.
    metric: Metric | None = None
    function: Any = None
    name: str | None = None
    positive: str | None = None
    grades: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, metric: Any, loss: str | None, positive: Any = None, grades: Any = None
    ) -> "Judging":
        by_loss = {it.kind.loss: name for name, it in BLENDERS.items() if it.kind.loss}
        check_option(loss, by_loss, "loss")
        order = grades.split(",") if isinstance(grades, str) else as_names(grades)
        about: Any = {"positive": as_name(positive), "grades": tuple(map(str.strip, order))}
        if metric is None:
            return cls(by_loss[loss or "log"], **about)
        if callable(metric):
            return cls(by_loss.get(loss or ""), function=metric, **about)
        try:
            found = find_metric(str(metric))
        except InputError:
            if metric not in get_scorer_names():
                raise
            return cls(by_loss.get(loss or ""), function=get_scorer(metric), name=metric, **about)
        if loss and by_loss[loss] != found.kind:
            raise InputError(advice="{metric} and {loss} are for different kinds of target")
        return cls(found.kind, found, **about)

    def only(self, kind: str) -> "Judging":
        """For a job that takes one kind of target."""
        if self.kind == "labels" and kind == "classes":
            return self
        if self.metric and self.metric.kind != kind:
            wanted = "classes" if kind == "classes" else "numbers"
            raise InputError(f"{self.metric.name} is no metric of {wanted}", advice="see {metric}")
        return replace(self, kind=kind)

    def for_labels(self) -> "Judging":
        """With a metric of classes taken for its counterpart."""
        if self.name == "f1_micro":  # For a single target, it is scikit-learn's scorer.
            return Judging("labels", METRICS["micro_f1"])
        if self.function:
            raise InputError(advice="for several labels, give {metric} by one of its own names")
        metric = self.metric
        if metric and metric.kind != "labels":
            metric = METRICS.get(
                "exact_match" if metric.name == "accuracy" else f"label_{metric.name}"
            )
            if metric is None:
                known = [
                    it.removeprefix("label_") for it, own in METRICS.items() if own.kind == "labels"
                ]
                text = f"for several labels the metrics are {', '.join(known)}"
                raise InputError(text, advice="see {metric}")
        return replace(self, kind="labels", metric=metric)

    def given_targets(self, targets: list[str]) -> "Judging":
        return (
            self.for_labels()
            if len(targets) > 1 and (self.kind == "classes" or self.name == "f1_micro")
            else self
        )

    def blender(self, truth: Table, targets: list[str]) -> type[Blender]:
        kind = self.kind
        if kind is None:
            target = truth.find(targets[0], "target")
            is_binary = len(set(truth.cells(target).unique().to_pylist()) - {""}) <= 2
            are_classes = is_binary or truth.is_mostly_words(target)
            kind = "number" if not are_classes and takes_numbers(self.function) else "classes"
        if len(targets) == 1 or kind == "labels":
            return BLENDERS[kind]
        if kind != "number":
            text = f"there are several targets, {listed(targets)}, and those must be numbers"
            raise InputError(text, advice="if they are, pass {metric:rmse} or {loss:square}")
        return BLENDERS["numbers"]

    def ranks(self, classes: list[str] | None) -> list[int] | None:
        """Each class's place in their order, if they have one."""
        if classes is None:
            return None
        if not self.grades:
            has_words = any(isinstance(name_key(it), str) for it in classes)
            return (
                None if has_words and len(classes) > 2 else [*map(in_order(classes).index, classes)]
            )
        ranks = [find_name(it, list(self.grades)) for it in classes]
        if None in ranks or len(set(self.grades)) < len(self.grades):
            raise InputError(
                f"the classes are {listed(classes)}", advice="name each once in {grades}"
            )
        return [rank for rank in ranks if rank is not None]

    def takes_grades(self) -> bool:
        """Whether a model may predict a number that stands for a class."""
        return bool(self.grades or (self.metric and self.metric.is_ordered))

    def event(self, classes: list[str] | None) -> int | None:
        """The position of the class that counts as positive, if one does."""
        if classes is None:
            return None
        if self.positive is None:
            return find_name(find_yes(classes) or "", classes) if len(classes) == 2 else None
        if (found := find_name(self.positive, classes)) is None:
            text = f"{self.positive!r} is not one of the classes {listed(classes)}"
            raise InputError(text, advice="see {positive}")
        return found

    def metric_for(self, y: Any, classes: list[str] | None, event: int | None) -> Metric | None:
        ranks = self.ranks(classes)
        labels = None if classes is None else typed_labels(classes)
        target = Target(y, labels, event, None if ranks is None else np.array(ranks, float))
        metric = own_metric(self.function, target, self.name) if self.function else self.metric
        return metric and metric.given(target)
