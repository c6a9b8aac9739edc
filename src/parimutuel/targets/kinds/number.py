"""One number a row."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from parimutuel.blending.aim import LEAST_SQUARES
from parimutuel.blending.blender import Blender
from parimutuel.blending.predictions import Predictions
from parimutuel.blending.worth import Worth
from parimutuel.core.arrays import Floats, Truths
from parimutuel.tables.table import Table
from parimutuel.targets.display import Calibration, HubOutput, Points, bin_means
from parimutuel.targets.fan import Fan
from parimutuel.targets.kinds.quantiles.columns import spare_mean
from parimutuel.targets.metric import Metric
from parimutuel.targets.output_type import Ids, OutputType, output_type
from parimutuel.targets.reading.columns import (
    choose_columns,
    finite_numbers,
    offered_columns,
    only_candidates,
)
from parimutuel.targets.reading.experts import (
    Cells,
    Forecasts,
    one_each,
    read_forecasts,
    read_numeric_truth,
)
from parimutuel.targets.reading.schema import ModelTable, Reading, Schema
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.submission import Submission
from parimutuel.targets.target import Target, kind

_MOST_BINS = 10
_ROWS_A_BIN = 5


@kind
@dataclass(frozen=True)
class Number(Target):
    name: ClassVar = "number"
    title: ClassVar = "A number"
    metric_names: ClassVar = ("rmse", "mae")
    contest_metric: ClassVar = "square"
    calibration: ClassVar = Calibration(
        "Mean prediction",
        "Mean truth",
        "Questions are grouped by their prediction. On the diagonal, no group has a bias.",
        is_share=False,
    )

    @property
    def columns(self) -> list[str]:
        return ["prediction"]

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def outcomes(self) -> list[str]:
        return []

    def read_entry(self, table: Table, schema: Schema) -> ModelTable:
        (column,) = choose_columns(table, schema, spare_mean(offered_columns(table, schema)))
        return ModelTable(table.numbers(column), [column], Reading(column, "numbers"))

    def read_model(
        self, table: Table, schema: Schema, columns: list[str], usual: Reading
    ) -> ModelTable:
        (column,) = choose_columns(table, only_candidates(table, schema, columns), usual.column)
        return ModelTable(finite_numbers(table, column), [column], Reading(column, "numbers"))

    @classmethod
    def read_experts(cls, given: Forecasts) -> Cells:
        y = read_numeric_truth(given)
        columns = one_each(given.names)
        return Cells(cls(), read_forecasts(given, columns), y, columns)

    def submission(self, truth_name: str, metric: Metric | None) -> Submission:
        return Submission([truth_name])

    @classmethod
    def blender(cls) -> type[Blender]:
        from parimutuel.blending.number import NumberBlender

        return NumberBlender

    def fit(
        self,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        metric: Metric | None,
        max_agents: int | None,
        worth: Worth,
    ) -> Blender:
        from parimutuel.blending.number import NumberBlender

        aim = metric.fitted_aim if metric else LEAST_SQUARES
        return NumberBlender.fit(predictions, y, names, max_agents, aim, worth)

    def rule_terms(self, metric: Metric) -> RuleTerms:
        if metric.learned_by:
            return self.rule_terms(metric.teacher)._replace(is_metric=False)
        aim = metric.fitted_aim
        if metric.rule_loss is None:
            return RuleTerms(lambda x, y: float(metric.losses(np.array([x]), np.array([y]))[0]))
        if aim.in_logs:
            return RuleTerms(
                metric.rule_loss, to_rule=_in_logs, from_rule=_from_logs, truth_to_rule=_in_logs
            )
        if metric.rule_loss == "pinball" and aim.level:
            return RuleTerms("pinball", [aim.level])
        return RuleTerms(metric.rule_loss)

    def fan(self, predictions: Floats) -> Fan:
        return Fan("prediction", predictions, [])

    def calibrate(self, predictions: Floats, y: Floats) -> Points:
        n_bins = min(_MOST_BINS, len(y) // _ROWS_A_BIN)
        ranks = predictions.argsort().argsort()
        return bin_means(ranks * n_bins // len(y), predictions, y)

    def hub_output(self, metric: Metric) -> HubOutput:
        return HubOutput("median" if metric.fitted_aim.level == 0.5 else "mean", [""])


class _PointOutput(OutputType):
    def ids_of(self, listed: list[Any]) -> list[Any]:
        return [""]

    def target(self, ids: Ids, *, is_ordered: bool = False) -> Number:
        return Number()

    def target_in(self, table: Table, task_columns: list[str]) -> Number:
        return Number()


@output_type
class MedianOutput(_PointOutput):
    name: ClassVar = "median"
    place: ClassVar = 2
    metric: ClassVar = "mae"
    contest_metric: ClassVar = "absolute"
    stand_in: ClassVar = "mean"


@output_type
class MeanOutput(_PointOutput):
    name: ClassVar = "mean"
    place: ClassVar = 3
    stand_in: ClassVar = "median"


def _in_logs(values: Floats) -> Floats:
    return np.log1p(np.maximum(values, 0))


def _from_logs(logs: Floats) -> Floats:
    return np.maximum(np.expm1(logs), 0)
