"""What every job must know about a kind of target."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, ClassVar, Self, TypeVar

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.predictions import Predictions
from parimutuel.blending.worth import Worth
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.averages import mean_of_given, median_of_given, middle_mean
from parimutuel.core.errors import InputError
from parimutuel.core.figures import amount
from parimutuel.core.state import State
from parimutuel.tables.table import Table
from parimutuel.targets.display import Calibration, HubOutput, Points, Shown
from parimutuel.targets.fan import Fan
from parimutuel.targets.metric import METRICS, Metric, metrics_called
from parimutuel.targets.reading.columns import offered_columns, read_each
from parimutuel.targets.reading.experts import (
    Cells,
    Forecasts,
    by_part,
    read_forecasts,
    read_numeric_truth,
    refuse_partial_forecasts,
)
from parimutuel.targets.reading.schema import Evidence, ModelTable, Reading, Schema
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.submission import Submission
from parimutuel.targets.tasks import Tasks

if TYPE_CHECKING:
    from parimutuel.targets.wagers import Wagers


@dataclass(frozen=True)
class Target(ABC):
    """What is predicted. An instance holds its classes, labels or levels.

    One prediction has the shape `shape`, and is NaN for an abstention. Several models' have the
    shape (rows, models, *shape). The defaults here are for named numbers about a truth that is
    one number, so a kind of that sort need only give `columns`, `blender`, `fit` and `rule_terms`.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    metric_names: ClassVar[tuple[str, ...]]  # Those that a summary shows. The first is the default.
    scored_as: ClassVar[tuple[str, ...]] = ()  # Other kinds whose metrics it takes too.
    contest_metric: ClassVar[str | None] = None  # A contest's default, if it is another.
    parts_are: ClassVar[str | None] = None  # What an organiser gives, such as classes or levels.
    is_hosted: ClassVar[bool] = True  # Whether a contest can be held on it.
    is_dated: ClassVar[bool] = True  # Whether an `Aggregator` can follow it over time.
    # Whether `blend` and `forecast` read it from tables. If not, it has no `blender` or `fit`, and
    # a contest always follows it over time.
    is_in_tables: ClassVar[bool] = True
    is_joint: ClassVar[bool] = False  # Whether a prediction may be joined to other rows'.
    is_bounded: ClassVar[bool] = False  # As probabilities are, whose distances need no unit.
    has_partial_answers: ClassVar[bool] = False  # Whether a model may answer a part of a row.
    submission_type: ClassVar[type[Submission]] = Submission
    calibration: ClassVar[Calibration | None] = None

    # Its shape.

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """What the numbers of one prediction are called."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.columns),)

    @property
    def outcomes(self) -> list[str]:
        """The names that a model's columns are matched with; none, if any name will do."""
        return self.columns

    @property
    def array_order(self) -> list[str]:
        """The outcomes that an array's columns stand for."""
        return self.outcomes

    @property
    def parts(self) -> list[str] | list[float]:
        """As an organiser lists them."""
        return []

    @property
    def levels(self) -> list[float] | None:
        """Of its columns, if they are quantiles."""
        return None

    @property
    def truth_columns(self) -> list[str]:
        return ["truth"]

    @property
    def truth_names(self) -> list[str] | None:
        """If a truth is a position among some names, those."""
        return None

    @property
    def truth_shape(self) -> tuple[int, ...]:
        return ()

    # Making one.

    @classmethod
    def of_parts(cls, parts: list[str] | list[float]) -> Self:
        """From an organiser's list, which may be refused."""
        return cls()

    @classmethod
    def recognises(cls, evidence: Evidence) -> bool:
        """Whether the tables plainly hold this kind, where a metric's name suits several."""
        return False

    @classmethod
    def discover(cls, evidence: Evidence) -> tuple[Self, Floats]:
        """The target that the tables show, and the truths, with NaN where there is none."""
        target = cls()
        return target, target.read_truth(evidence.table, evidence.names)

    def to_state(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    # Reading and writing.

    def read_truth(self, table: Table, columns: list[str]) -> Floats:
        """NaN where it is empty."""
        return table.numbers(columns[0])

    def truth_cells(self, y: Floats) -> Truths:
        """As a table would hold them."""
        return y

    def read_entry(self, table: Table, schema: Schema) -> ModelTable:
        """An entrant's upload, in which nothing is guessed."""
        return self.read_model(table, schema, offered_columns(table, schema), Reading())

    def read_model(
        self, table: Table, schema: Schema, columns: list[str], usual: Reading
    ) -> ModelTable:
        """A model's own table, from some of these `columns`, and as `usual` if it had another."""
        values, used = read_each(table, self.columns, columns)
        return ModelTable(values, used, Reading(None, "numbers"))

    def are_whole_models(self, table: Table, columns: list[str]) -> bool:
        """Whether each of these columns is all that one model predicts."""
        return not self.shape

    def holds_labels(self, table: Table, column: str) -> bool:
        """Whether a column is a prediction although it may hold words."""
        return False

    def joined(self, wider: "Target", values: Floats) -> tuple["Target", Floats]:
        """With what a table has added to it, and that table's predictions in the joint order."""
        return self, values

    def settled(self, schema: Schema, readings: list[Reading], source: str) -> Self:
        """Once all the tables are read. `source` names the truth's, for a refusal."""
        return self

    @classmethod
    def read_experts(cls, given: Forecasts) -> Cells:
        """A table of several experts' forecasts."""
        target = cls()
        y = read_numeric_truth(given)
        columns = by_part(given, target.columns)
        values = read_forecasts(given, columns)
        refuse_partial_forecasts(given.table, values, columns)
        return Cells(target, values, y, columns)

    def submission(self, truth_name: str, metric: Metric | None) -> Submission:
        return Submission(self.columns)

    # Its arithmetic.

    def certain(self, y: Truths) -> Floats:
        """The predictions of someone who knew these truths."""
        return np.multiply.outer(np.asarray(y, float), np.ones(self.shape))

    def base_rate(self, y: Truths) -> Floats:
        """The prediction of someone who knows only how these truths are spread."""
        if self.levels:
            return np.quantile(y, self.levels)
        return self.certain(y).mean(axis=0)

    def tidy(self, predictions: Floats) -> Floats:
        """Valid predictions, from averages that were taken column by column."""
        return predictions

    def amounts(self, predictions: Floats) -> Floats:
        """A view of the numbers that are predicted, to which any bounds apply."""
        return predictions

    def mean(self, predictions: Floats, tasks: Tasks | None) -> Floats:
        return mean_of_given(predictions)

    def median(self, predictions: Floats) -> Floats:
        return self.tidy(median_of_given(predictions))

    def robust_average(self, predictions: Floats) -> Floats:
        """For models of which nothing is known."""
        return self.tidy(middle_mean(predictions))

    def distance(self, predictions: Floats, centre: Floats) -> Floats:
        """How far each prediction is from a centre. The two broadcast."""
        gaps = np.abs(predictions - centre)
        return gaps.max(axis=-1) if self.shape else gaps

    # A joint kind is screened, compared and weighed by what it says of each row alone.

    @property
    def marginal(self) -> "Target":
        return self

    def marginals(self, predictions: Floats) -> Floats:
        """As predictions of the kind `marginal`."""
        return predictions

    def marginal_metric(self, metric: Metric) -> Metric:
        return metric

    def draw(
        self, predictions_of: Callable[[int], Floats], weights: Floats, tasks: Tasks
    ) -> Floats:
        """A joint kind's pool for one round, from each model's predictions in turn."""
        raise TypeError(f"the kind {self.name!r} joins no rows")

    # Scoring it.

    @classmethod
    def takes(cls, metric: Metric) -> bool:
        """For rows that need not be series."""
        return metric.kind in (cls.name, *cls.scored_as) and not metric.needs_series

    def find_metric(self, name: str) -> Metric:
        suited = [metric for metric in metrics_called(name) if self.takes(metric)]
        if not suited:
            raise self.refuse_metric(name)
        return self.adapt(suited[0])

    @classmethod
    def refuse_metric(cls, name: str) -> InputError:
        if metrics_called(name)[0].needs_series:
            text = f"{name} is for series of numbers, whose changes over time are its unit"
            return InputError(text, advice="see {metric}")
        names = [metric.name for metric in METRICS.values() if cls.takes(metric)]
        known = ", ".join(name.removeprefix("label_") for name in names)
        text = f"{name} is no metric of this kind of target, which takes {known}"
        return InputError(text, advice="see {metric}")

    def adapt(self, metric: Metric) -> Metric:
        """The metric as it is for these classes or levels."""
        return metric.for_target(self) if metric.for_target else metric

    @property
    def usual_metrics(self) -> list[Metric]:
        return [self.find_metric(name) for name in self.metric_names]

    def as_cases(self, predictions: Floats, y: Floats) -> tuple["Target", Floats, Floats]:
        """As rows that have one truth each, which is how credit and calibration take them."""
        return self, predictions, y

    def wagers(self, y: Floats) -> "Wagers":
        """The terms on which models earn credit."""
        from parimutuel.targets.wagers import on_numbers

        return on_numbers(y, self.levels)

    # Combining it. These import the compiler, which a web process never needs.

    @classmethod
    def blender(cls) -> type[Blender]:
        """The type that `fit` returns."""
        raise cls.refuse_tables()

    def fit(
        self,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        metric: Metric | None,
        max_agents: int | None,
        worth: Worth,
    ) -> Blender:
        """For rows that come in no order."""
        raise self.refuse_tables()

    @classmethod
    def refuse_tables(cls) -> InputError:
        text = f"the kind {cls.name!r} is combined only in a hub's folder, or in a contest"
        return InputError(text, advice="see {metric}")

    def rule_terms(self, metric: Metric) -> RuleTerms:
        """For rows that come in time order."""
        return RuleTerms("pinball", self.levels, is_metric=metric.rule_loss == "pinball")

    # Showing it.

    def describe(self) -> str:
        """Its size in a few words, if it has one."""
        return ""

    def fan(self, predictions: Floats) -> Fan | None:
        """For a kind whose predictions can be drawn on the same axis as its truths."""
        return None

    @property
    def has_fan(self) -> bool:
        return self.fan(np.zeros((1, *self.shape))) is not None

    def show(self, prediction: Floats) -> Shown:
        if fan := self.fan(prediction):
            return fan.show()
        pairs = zip(self.columns, np.ravel(prediction), strict=True)
        return Shown(", ".join(f"{column} {amount(value)}" for column, value in pairs))

    def show_choice(self, prediction: Floats) -> Shown:
        """One that holds 1 for each class or label that was chosen, and 0 for the others."""
        return Shown(", ".join(np.array(self.columns)[prediction == 1]) or "none")

    def show_truth(self, y: Floats) -> str:
        return amount(float(y))

    def calibrate(self, predictions: Floats, y: Floats) -> Points:
        """Points that lie on the diagonal if these predictions, which have no gaps, are right."""
        return []

    def hub_output(self, metric: Metric) -> HubOutput | None:
        """How a hub would write it, if it can."""
        return None


KINDS: dict[str, type[Target]] = {}
Kind = TypeVar("Kind", bound=type[Target])


def kinds_for(metric_name: str) -> list[type[Target]]:
    """Those that take a metric of this name. The one that it is plainly for comes first."""
    found = []
    for metric in metrics_called(metric_name):
        found.append(KINDS[metric.kind])
        found += [other for other in KINDS.values() if other.takes(metric)]
    return list(dict.fromkeys(found))


def kind(cls: Kind) -> Kind:
    """Enrol a kind of target under its name."""
    KINDS[cls.name] = cls
    return cls
