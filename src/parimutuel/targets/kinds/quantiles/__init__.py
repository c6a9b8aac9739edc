"""Quantiles of a number."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.predictions import Predictions
from parimutuel.blending.worth import Worth
from parimutuel.core.arrays import Floats, Mask, Truths
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.tables.table import Table
from parimutuel.targets.display import Calibration, HubOutput, Points
from parimutuel.targets.fan import Fan
from parimutuel.targets.kinds.quantiles.columns import (
    LEVEL_DIGITS,
    by_level,
    has_several_levels,
    inner_levels,
    named_levels,
    without_mean,
)
from parimutuel.targets.kinds.quantiles.levels import complete_levels
from parimutuel.targets.kinds.quantiles.submission import QuantileSubmission
from parimutuel.targets.metric import Metric
from parimutuel.targets.output_type import Ids, OutputType, output_type
from parimutuel.targets.reading.columns import (
    finite_numbers,
    offered_columns,
    refuse_partial_rows,
    without_partial_rows,
)
from parimutuel.targets.reading.experts import (
    Cells,
    Forecasts,
    one_each,
    read_forecasts,
    read_numeric_truth,
)
from parimutuel.targets.reading.schema import Evidence, ModelTable, Reading, Schema
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.target import Target, kind

_ROUNDING = 1e-6  # Of a forecast's size.


@kind
@dataclass(frozen=True)
class Quantiles(Target):
    rising_levels: list[float]
    spellings: list[str]  # Of the levels, as their columns have them.

    name: ClassVar = "quantiles"
    title: ClassVar = "Quantiles of a number"
    metric_names: ClassVar = ("pinball",)
    parts_are: ClassVar = "levels"
    submission_type: ClassVar = QuantileSubmission
    calibration: ClassVar = Calibration(
        "Quantile level",
        "Truths at or below it",
        "On the diagonal, 90% of truths fall below the 90% quantile.",
    )

    @property
    def columns(self) -> list[str]:
        return self.spellings

    @property
    def parts(self) -> list[float]:
        return self.rising_levels

    @property
    def levels(self) -> list[float]:
        return self.rising_levels

    @classmethod
    def at(cls, levels: list[float], prefix: str = "q") -> Self:
        return cls(list(levels), [f"{prefix}{level:g}" for level in levels])

    @classmethod
    def of_parts(cls, parts: list[str] | list[float]) -> Self:
        try:
            levels = sorted(round(float(part), LEVEL_DIGITS) for part in parts)
        except ValueError:
            levels = []
        # Some hubs ask for the least and the greatest value, as the levels 0 and 1.
        has_both_ends = levels[:1] == [0] and levels[-1:] == [1]
        inner = levels[1:-1] if has_both_ends else levels
        if not inner or not (np.diff([0, *inner, 1]) > 0).all():
            raise InputError("Give different levels between 0 and 1, such as 0.1, 0.5 and 0.9.")
        return cls.at(levels, prefix="")

    @classmethod
    def recognises(cls, evidence: Evidence) -> bool:
        if evidence.quantiles:
            return True
        return has_several_levels(evidence.model_columns())

    @classmethod
    def discover(cls, evidence: Evidence) -> tuple[Self, Floats]:
        y = evidence.table.numbers(evidence.names[0])
        spellings = dict(named_levels(evidence.model_columns()).values())
        levels = evidence.quantiles or sorted(spellings)
        if not levels:
            text = "the first model has no columns that are named after levels, as q0.1 is"
            raise InputError(text, advice="give the levels with {quantiles}")
        return cls(levels, [spellings.get(level, f"q{level:g}") for level in levels]), y

    def read_entry(self, table: Table, schema: Schema) -> ModelTable:
        offered = without_mean(table, offered_columns(table, schema))
        named = self._named_levels(offered)
        remarks = table.remarks([name for name in offered if name not in named])
        for name in offered:
            is_wanted = name in named and named[name][0] in self.levels
            if not is_wanted and name not in remarks:
                text = f"the column {name!r} is for none of the levels {listed(self.levels, 30)}"
                raise table.fault(text, column=name, advice="leave it out with {ignore}")
        columns = self._find_columns(table, offered)
        values = np.column_stack([table.numbers(name) for name in columns])
        refuse_partial_rows(table, values, columns)
        for d in range(1, len(columns)):
            reason = f"is below the quantile in {columns[d - 1]!r}, but quantiles cannot fall"
            table.refuse(values[:, d] < values[:, d - 1], columns[d], reason)
        return ModelTable(values, columns, Reading(None, "quantiles"))

    def read_model(
        self, table: Table, schema: Schema, columns: list[str], usual: Reading
    ) -> ModelTable:
        """Models that are fitted a level at a time often cross, so each row is put in order."""
        if named_levels(columns) or len(columns) != len(self.levels):
            columns = self._find_columns(table, columns)  # Else they are such as low, mid and high.
        values = np.column_stack([finite_numbers(table, name) for name in columns])
        values = without_partial_rows(table, values)
        crosses = (np.diff(values) < 0).any(axis=1)
        if crosses.any():
            text = f"put the quantiles of {plural(crosses.sum(), 'row')} in rising order."
            table.note(text, crosses.argmax())
        return ModelTable(self.tidy(values), columns, Reading(None, "quantiles"))

    def _named_levels(self, names: list[str]) -> dict[str, tuple[float, str]]:
        """Columns called 0 and 1 are levels only where they are known to be."""
        own = dict(zip(self.spellings, self.levels, strict=True))
        ends = {name: (own[name], name) for name in names if own.get(name) in {0, 1}}
        return ends | named_levels([name for name in names if name not in ends])

    def _find_columns(self, table: Table, names: list[str]) -> list[str]:
        """In the order of the levels."""
        found: dict[float, str] = {}
        for name, (level, _) in self._named_levels(names).items():
            twin = found.setdefault(level, name)
            if twin != name:
                text = f"the column {name!r} is for the same level as {twin!r}"
                raise table.fault(text, column=name, advice="leave it out with {ignore}")
        wanted = [round(level, LEVEL_DIGITS) for level in self.levels]
        absent = [f"{level:g}" for level in wanted if level not in found]
        if absent:
            text = f"there is no column for the level {listed(absent)}"
            raise table.fault(text, column=absent[0])
        return [found[level] for level in wanted]

    @classmethod
    def read_experts(cls, given: Forecasts) -> Cells:
        y = read_numeric_truth(given)
        if given.level is None:
            columns, levels = by_level(given.table, given.names, long=given.is_long)
        else:
            columns = one_each(given.names)
            levels = [given.level]
        return Cells(cls(levels, columns.parts), read_forecasts(given, columns), y, columns)

    def submission(self, truth_name: str, metric: Metric | None) -> QuantileSubmission:
        return QuantileSubmission(self.columns, self.levels)

    def tidy(self, predictions: Floats) -> Floats:
        return np.sort(predictions, axis=-1)

    @property
    def usual_metrics(self) -> list[Metric]:
        """WIS, if the levels are a median and the ends of central intervals."""
        levels = self.levels
        is_symmetric = np.allclose(np.add(levels, levels[::-1]), 1)
        is_central = is_symmetric and len(levels) > 1 and len(levels) % 2
        return [self.find_metric("wis" if is_central else "pinball")]

    @classmethod
    def blender(cls) -> type[Blender]:
        from parimutuel.blending.quantiles import QuantilesBlender

        return QuantilesBlender

    def fit(
        self,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        metric: Metric | None,
        max_agents: int | None,
        worth: Worth,
    ) -> Blender:
        from parimutuel.blending.quantiles import QuantilesBlender

        if max_agents is not None and max_agents < len(names):
            raise InputError(advice="{max_agents} is not for quantiles; use {ignore}")
        return QuantilesBlender.fit(
            predictions, y, names, np.array(inner_levels(self.levels)), worth
        )

    def rule_terms(self, metric: Metric) -> RuleTerms:
        return super().rule_terms(metric)._replace(quantiles=inner_levels(self.levels))

    def describe(self) -> str:
        return f"{len(self.levels):,} quantiles" if len(self.levels) > 1 else ""

    def fan(self, predictions: Floats) -> Fan:
        return Fan.of_quantiles(predictions, self.levels)

    def calibrate(self, predictions: Floats, y: Floats) -> Points:
        shares = (y[:, None] <= predictions).mean(axis=0)
        return list(zip(self.levels, shares.tolist(), strict=True))

    def hub_output(self, metric: Metric) -> HubOutput:
        return HubOutput("quantile", self.columns)


@output_type
class QuantileOutput(OutputType):
    name: ClassVar = "quantile"
    place: ClassVar = 0
    contest_metric: ClassVar = "wis"
    has_optional_ids: ClassVar = True

    def ids_of(self, listed: list[Any]) -> list[Any]:
        return sorted(map(float, listed))

    def target(self, ids: Ids, *, is_ordered: bool = False) -> Quantiles:
        return Quantiles(list(map(float, ids)), [f"q{level}" for level in ids])

    def target_in(self, table: Table, task_columns: list[str]) -> Quantiles:
        levels = table.numbers("output_type_id")
        table.refuse(np.isnan(levels), "output_type_id", "is not a quantile level")
        return Quantiles.at(np.unique(levels).tolist())

    def has_numeric_ids(self, ids: Ids) -> bool:
        return True

    def find_faults(self, forecasts: Floats) -> dict[str, Mask]:
        slack = _ROUNDING * np.abs(forecasts)
        highest_so_far = np.fmax.accumulate(forecasts, axis=1)
        return {"its quantiles fall as the level rises": forecasts + slack < highest_so_far}

    def tidied(self, forecasts: Floats, ids: Ids) -> Floats:
        levels = list(map(float, ids))
        return np.sort(complete_levels(forecasts[:, None], levels, n_lenders=1)[:, 0], axis=1)
