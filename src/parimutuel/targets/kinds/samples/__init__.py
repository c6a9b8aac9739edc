"""Samples of a number, which may be trajectories over several rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from parimutuel.core.arrays import Floats, Truths, answering
from parimutuel.core.averages import median_of_given
from parimutuel.core.errors import InputError
from parimutuel.tables.table import Table
from parimutuel.targets.display import HubOutput
from parimutuel.targets.fan import FAN_LEVELS, Fan
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.kinds.samples.columns import (
    column_names,
    count_samples,
    read_columns,
    samples_of,
)
from parimutuel.targets.kinds.samples.draw import draw_round
from parimutuel.targets.metric import Metric
from parimutuel.targets.output_type import Ids, OutputType, output_type
from parimutuel.targets.reading.columns import offered_columns
from parimutuel.targets.reading.schema import ModelTable, Reading, Schema
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.target import Target, kind
from parimutuel.targets.tasks import Tasks

MOST_SAMPLES = 10_000
# The mean pinball loss at these is close to half the CRPS. The outer two stand for the least and
# the greatest sample, since a single wild one would spoil the pool.
_LEVELS = [0.005, *((step + 0.5) / 10 for step in range(10)), 0.995]


@kind
@dataclass(frozen=True)
class Samples(Target):
    n_samples: int  # The most that a model may give.

    name: ClassVar = "samples"
    title: ClassVar = "Samples of a number, or of its trajectory"
    metric_names: ClassVar = ("crps",)
    parts_are: ClassVar = "samples"
    is_in_tables: ClassVar = False
    is_joint: ClassVar = True
    calibration: ClassVar = Quantiles.calibration

    @property
    def columns(self) -> list[str]:
        return column_names(self.n_samples)

    @property
    def parts(self) -> list[float]:
        return [self.n_samples]

    @classmethod
    def of_parts(cls, parts: list[str] | list[float]) -> Self:
        text = " ".join(map(str, parts))
        if not text.isdecimal() or not 1 <= float(text) <= MOST_SAMPLES:
            raise InputError(f"Give the most samples for a question, from 1 to {MOST_SAMPLES:,}.")
        return cls(int(text))

    def read_entry(self, table: Table, schema: Schema) -> ModelTable:
        values, columns = read_columns(table, offered_columns(table, schema), self.columns)
        return ModelTable(values, columns, Reading(None, "samples"))

    @property
    def marginal(self) -> Quantiles:
        return Quantiles.at(_LEVELS)

    def marginals(self, predictions: Floats) -> Floats:
        return _quantiles(predictions, np.array([0, *_LEVELS[1:-1], 1]))

    def marginal_metric(self, metric: Metric) -> Metric:
        return self.marginal.find_metric("pinball")

    def as_cases(self, predictions: Floats, y: Floats) -> tuple[Target, Floats, Floats]:
        return self.marginal, self.marginals(predictions), y

    def amounts(self, predictions: Floats) -> Floats:
        return samples_of(predictions)

    def certain(self, y: Truths) -> Floats:
        return _apart(np.multiply.outer(y, np.ones(self.n_samples)))

    def median(self, predictions: Floats) -> Floats:
        """The median of the models' quantiles, which joins no rows."""
        levels = (np.arange(self.n_samples) + 0.5) / self.n_samples
        return _apart(median_of_given(_quantiles(predictions, levels)))

    def mean(self, predictions: Floats, tasks: Tasks | None) -> Floats:
        return self._pool(predictions, np.where(answering(predictions), 1.0, np.nan), tasks)

    def draw(
        self, predictions_of: Callable[[int], Floats], weights: Floats, tasks: Tasks
    ) -> Floats:
        shares = weights / np.nansum(weights, axis=1, keepdims=True).clip(np.finfo(float).tiny)
        return draw_round(predictions_of, shares, tasks, len(self.columns))

    def rule_terms(self, metric: Metric) -> RuleTerms:
        return RuleTerms(
            "pinball", _LEVELS, is_metric=False, to_rule=self.marginals, pool=self._pool
        )

    def _pool(self, predictions: Floats, weights: Floats, tasks: Tasks | None) -> Floats:
        assert tasks is not None
        pooled = np.empty((len(predictions), *self.shape))
        for round in np.unique(tasks.round):
            rows = np.flatnonzero(tasks.round == round)
            own = tasks._replace(round=tasks.round[rows], cells=tasks.cells[rows])
            by_model = predictions[rows].swapaxes(0, 1)
            pooled[rows] = self.draw(by_model.__getitem__, weights[rows], own)
        return pooled

    def describe(self) -> str:
        return f"up to {self.n_samples:,} samples"

    def fan(self, predictions: Floats) -> Fan:
        return Fan.of_quantiles(_quantiles(predictions, np.array(FAN_LEVELS)), FAN_LEVELS)

    def hub_output(self, metric: Metric) -> HubOutput:
        sampling = {
            "type": "integer",
            "min_samples_per_task": 1,
            "max_samples_per_task": self.n_samples,
        }
        return HubOutput("sample", self.columns, sampling=sampling)


@output_type
class SampleOutput(OutputType):
    """Its ids are a prediction's columns, since each file names its samples in its own way."""

    name: ClassVar = "sample"
    place: ClassVar = 5
    is_always_named: ClassVar = True

    def target(self, ids: Ids, *, is_ordered: bool = False) -> Samples:
        return Samples(len(ids) - 1)

    def target_in(self, table: Table, task_columns: list[str]) -> Samples:
        cells = [table.text(name) for name in ("output_type", *task_columns)]
        return Samples(max(Counter(zip(*cells, strict=True)).values()))


def _quantiles(predictions: Floats, levels: Floats) -> Floats:
    """Each is one of the samples: the first at which their share reaches the level."""
    counts = count_samples(predictions)[..., None]
    places = np.clip(np.ceil(levels * counts).astype(np.intp) - 1, 0, None)
    return np.take_along_axis(np.sort(samples_of(predictions), axis=-1), places, axis=-1)


def _apart(samples: Floats) -> Floats:
    """As predictions, with each row in a group of its own."""
    groups = np.where(np.isnan(samples[:, 0]), np.nan, np.arange(len(samples)) + 1.0)
    return np.column_stack([groups, samples])
