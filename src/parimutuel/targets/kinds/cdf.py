"""The probability that an outcome is at or below each of some thresholds.

The thresholds are numbers, and the truth is then a number. Or they are ordered text such as dates,
and the truth is the position of the first that it does not pass.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask, Truths
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.core.figures import amount
from parimutuel.tables.header import fold
from parimutuel.tables.names import Names, find_name, name_key
from parimutuel.tables.numbers import MISSING
from parimutuel.tables.table import Table
from parimutuel.targets.display import Calibration, HubOutput, Points, Shown, by_probability
from parimutuel.targets.fan import FAN_LEVELS, Fan
from parimutuel.targets.metric import Metric
from parimutuel.targets.output_type import (
    Ids,
    OutputType,
    as_dates,
    as_numbers,
    in_rising_order,
    output_type,
)
from parimutuel.targets.ranked import Ranked
from parimutuel.targets.reading.columns import offered_columns, refuse_partial_rows
from parimutuel.targets.reading.schema import ModelTable, Reading, Schema
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.target import Target, kind

if TYPE_CHECKING:
    from parimutuel.targets.wagers import Wagers

_BEYOND = "beyond"  # The truth that passes every threshold, where those are text.
_ROUNDING = 1e-6
_MOST_COMPARED = 5000  # A column of something else may hold a million different names.


@kind
@dataclass(frozen=True)
class Cdf(Target, Ranked):
    thresholds: list[str]  # In rising order.

    name: ClassVar = "cdf"
    title: ClassVar = "Probabilities of being at or below thresholds"
    metric_names: ClassVar = ("rps",)
    scored_as: ClassVar = ("ordered",)
    parts_are: ClassVar = "thresholds"
    is_bounded: ClassVar = True
    is_in_tables: ClassVar = False
    calibration: ClassVar = Calibration(
        "Probability given",
        "How often it was at or below",
        "On the diagonal, a threshold that is given 70% is not passed 70% of the time.",
    )

    @property
    def columns(self) -> list[str]:
        return self.thresholds

    @property
    def parts(self) -> list[str]:
        return self.thresholds

    @property
    def truth_names(self) -> list[str] | None:
        return None if as_numbers(self.thresholds) is not None else [*self.thresholds, _BEYOND]

    @property
    def edges(self) -> Floats:
        """The thresholds, in the terms of a truth."""
        numbers = as_numbers(self.thresholds)
        return np.arange(float(len(self.thresholds))) if numbers is None else numbers

    @classmethod
    def of_parts(cls, parts: list[str] | list[float]) -> Self:
        thresholds = in_rising_order([str(part) for part in parts])
        names = set(map(name_key, [*thresholds, _BEYOND]))
        if not thresholds or len(names) <= len(thresholds):
            text = f"Give different thresholds, such as 10, 20 and 50. None may be {_BEYOND!r}."
            raise InputError(text)
        return cls(thresholds)

    def read_truth(self, table: Table, columns: list[str]) -> Floats:
        names = self.truth_names
        if names is None:
            return table.numbers(columns[0])
        given = Names(table, columns[0])
        place = {cell: self._find_place(cell, names) for cell in given.names[:_MOST_COMPARED]}
        y = np.array([place.get(cell) for cell in given.names], float)[given.positions]
        is_gap = np.array([fold(cell) in MISSING for cell in given.names])[given.positions]
        reason = f"is neither {_BEYOND!r} nor one of the thresholds {listed(self.thresholds)}"
        table.refuse(np.isnan(y) & ~is_gap, columns[0], reason)
        return y

    def _find_place(self, cell: str, names: list[str]) -> int | None:
        """Among dates, any date will do."""
        dates = as_dates([*self.thresholds, cell])
        if dates is None:
            return find_name(cell.removeprefix("'"), names)
        return int(np.searchsorted(dates[:-1], dates[-1]))

    def truth_cells(self, y: Floats) -> Truths:
        names = self.truth_names
        if names is None:
            return y
        return np.array([*names, None], object)[np.nan_to_num(y, nan=-1).astype(int)]

    def read_entry(self, table: Table, schema: Schema) -> ModelTable:
        columns = self._find_columns(table, offered_columns(table, schema))
        values = np.column_stack([table.numbers(name) for name in columns])
        refuse_partial_rows(table, values, columns)
        for reason, is_faulty in _find_faults(values).items():
            for name, is_own in zip(columns, is_faulty.T, strict=True):
                table.refuse(is_own, name, f"cannot be taken, since {reason}")
        return ModelTable(self.tidy(values), columns, Reading(None, "probabilities"))

    def _find_columns(self, table: Table, offered: list[str]) -> list[str]:
        """In the order of the thresholds."""
        remarks = table.remarks(offered)
        found: dict[int, str] = {}
        for name in offered:
            place = find_name(name, self.thresholds)
            if place is not None and place not in found:
                found[place] = name
            elif name not in remarks:
                text = f"the column {name!r} is not the one for any of {listed(self.thresholds)}"
                raise table.fault(text, column=name, advice="leave it out with {ignore}")
        absent = [name for place, name in enumerate(self.thresholds) if place not in found]
        if absent:
            text = f"there is no column for the threshold {listed(absent)}"
            raise table.fault(text, column=absent[0])
        return [found[place] for place in sorted(found)]

    def certain(self, y: Truths) -> Floats:
        return np.where(np.isnan(y[:, None]), np.nan, y[:, None] <= self.edges)

    def cumulative(self, predictions: Floats) -> Floats:
        return predictions

    def tidy(self, predictions: Floats) -> Floats:
        return np.maximum.accumulate(predictions, axis=-1).clip(0, 1)

    def wagers(self, y: Floats) -> "Wagers":
        """As on classes: the stretches that the thresholds part."""
        from parimutuel.targets.wagers import on_classes

        wagers = on_classes(np.searchsorted(self.edges, y).astype(float), len(self.thresholds) + 1)

        def recalibrate(predictions: Floats, rows: Mask) -> Floats:
            return wagers.recalibrate(np.diff(predictions, prepend=0, append=1), rows)

        return wagers._replace(recalibrate=recalibrate)

    def rule_terms(self, metric: Metric) -> RuleTerms:
        return self.ranked_terms()

    def describe(self) -> str:
        return f"{len(self.thresholds):,} thresholds"

    def fan(self, predictions: Floats) -> Fan | None:
        """Each quantile is the first threshold to reach its level, and is NaN if none does."""
        if self.truth_names:
            return None
        has_reached = predictions[..., None, :] >= np.array(FAN_LEVELS)[:, None] - _ROUNDING
        first = self.edges[has_reached.argmax(axis=-1)]
        return Fan.of_quantiles(np.where(has_reached.any(axis=-1), first, np.nan), FAN_LEVELS)

    def show(self, prediction: Floats) -> Shown:
        """The threshold that is nearest to an even chance, and those on either side."""

        def chance_at(level: float) -> str:
            place = int(np.argmin(np.abs(prediction - level)))
            return f"{prediction[place]:.0%} up to {self.thresholds[place]}"

        headline = chance_at(0.5)
        others = [text for text in map(chance_at, (0.05, 0.95)) if text != headline]
        return Shown(headline, ", ".join(others))

    def show_truth(self, y: Floats) -> str:
        names = self.truth_names
        return amount(float(y)) if names is None else names[int(y)]

    def calibrate(self, predictions: Floats, y: Floats) -> Points:
        return by_probability(predictions.ravel(), self.certain(y).ravel())

    def hub_output(self, metric: Metric) -> HubOutput:
        about = {"target_type": "ordinal"} if self.truth_names else None
        return HubOutput("cdf", self.thresholds, {"minimum": 0, "maximum": 1}, about=about)


@output_type
class CdfOutput(OutputType):
    name: ClassVar = "cdf"
    place: ClassVar = 4
    is_always_named: ClassVar = True
    is_marked: ClassVar = True
    is_cumulative: ClassVar = True

    def ids_of(self, listed: list[Any]) -> list[Any]:
        return in_rising_order(listed)

    def target(self, ids: Ids, *, is_ordered: bool = False) -> Cdf:
        return Cdf(list(ids))

    def has_numeric_ids(self, ids: Ids) -> bool:
        return as_numbers(ids) is not None

    def is_about_number(self, ids: Ids) -> bool:
        return self.has_numeric_ids(ids)

    def truths_at(self, ids: Ids, places: Integers) -> Floats:
        """Any truth between the same two thresholds scores the same, so the upper stands for it."""
        edges = Cdf(list(ids)).edges
        last_step = edges[-1] - edges[-2] if len(edges) > 1 else 1
        return np.append(edges, edges[-1] + last_step)[places]

    def find_faults(self, forecasts: Floats) -> dict[str, Mask]:
        return {"it lacks a threshold": np.isnan(forecasts)} | _find_faults(forecasts)

    def tidied(self, forecasts: Floats, ids: Ids) -> Floats:
        return Cdf(list(ids)).tidy(forecasts)


def _find_faults(values: Floats) -> dict[str, Mask]:
    highest_so_far = np.fmax.accumulate(values, axis=1)
    return {
        "a probability is outside 0 to 1": np.abs(values - 0.5) > 0.5 + _ROUNDING,
        "its probabilities fall as the threshold rises": values + _ROUNDING < highest_so_far,
    }
