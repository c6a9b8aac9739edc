"""How a contest's questions and answers are written as a hub's."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.inputs.hub.samples import Sampling, as_lines
from parimutuel.targets.display import HubOutput
from parimutuel.targets.output_type import OUTPUT_TYPES, OutputType

LONG_COLUMNS = ("output_type", "output_type_id", "value")
UNKNOWN_UNITS = "unknown"  # The schemas insist on some.
_PLAIN_WORD = re.compile(r"([a-z]{4,}|by)\b")


def describe_units(about: dict[str, Any]) -> str:
    """From a target's metadata, such as "Count, by week"."""
    units = str(about.get("target_units") or "").strip()
    time_unit = str(about.get("time_unit") or "")
    words = [] if units in {"", UNKNOWN_UNITS} else [units]
    if time_unit not in units.lower():
        words.append(f"by {time_unit}")
    text = ", ".join(words)
    # A symbol, such as kWh or mm, keeps its case.
    return text[0].upper() + text[1:] if _PLAIN_WORD.match(text) else text


class Values(NamedTuple):
    """The numbers that a forecast may hold."""

    low: float = -math.inf
    high: float = math.inf
    is_whole: bool = False

    @classmethod
    def of(cls, value: dict[str, Any]) -> Self:
        """From a `value` of `tasks.json`."""
        return cls(
            low=float(value.get("minimum", -math.inf)),
            high=float(value.get("maximum", math.inf)),
            is_whole=value.get("type") == "integer",
        )

    def as_config(self) -> dict[str, Any]:
        bounds = {"minimum": self.low, "maximum": self.high}
        finite = {name: bound for name, bound in bounds.items() if math.isfinite(bound)}
        return {"type": "integer" if self.is_whole else "double"} | finite

    def find_outside(self, values: Floats) -> dict[str, Mask]:
        """The values that pass each bound, under the words for that."""
        return {
            f"below {self.low:,.15g}, the least allowed": values < self.low,
            f"above {self.high:,.15g}, the greatest allowed": values > self.high,
        }

    def nearest(self, values: Floats) -> Floats:
        if self.is_whole:
            values = values.round()
        return np.clip(values, self.low, self.high) + 0.0  # Adding 0 turns -0 into 0.


@dataclass(frozen=True)
class HubTerms:
    """A contest that came from a hub keeps all of these; any other has what its kind says."""

    output_type: str
    ids: list[str]  # The `output_type_id` of each of a prediction's columns.
    spare_ids: list[str] = field(default_factory=list)  # Those that the hub takes besides.
    optional_ids: list[str] = field(default_factory=list)  # Those of `ids` that it does not need.
    value: dict[str, Any] = field(default_factory=dict)  # As in `tasks.json`.
    sampling: dict[str, Any] = field(default_factory=dict)  # Its `output_type_id_params`.
    round_column: str | None = None
    date_column: str | None = None  # Of the date that is forecast.
    horizon_column: str | None = None
    target_keys: dict[str, str] = field(default_factory=dict)
    blank_columns: list[str] = field(default_factory=list)  # Task columns that are always NA.
    about: dict[str, Any] = field(default_factory=dict)  # Its `target_metadata`.
    admin: dict[str, Any] = field(default_factory=dict)
    source: str = ""  # The name that it was imported under.
    target: str = ""
    form: str = ""  # The key by which a later import finds it.

    @classmethod
    def of(cls, output: HubOutput) -> Self:
        return cls(
            output.output_type,
            output.ids,
            value=output.bounds or {},
            sampling=output.sampling or {},
            about=output.about or {},
        )

    @property
    def values(self) -> Values:
        return Values.of(self.value)

    @property
    def rules(self) -> OutputType:
        return OUTPUT_TYPES[self.output_type]

    @property
    def samples(self) -> Sampling | None:
        return Sampling.of(self.sampling) if self.sampling else None

    @property
    def target_type(self) -> str:
        return "continuous" if self.rules.is_about_number(self.ids) else "nominal"

    @property
    def id_type(self) -> pa.DataType:
        if self.samples and self.samples.longest_id is None:
            return pa.int32()
        return pa.float64() if self.rules.has_numeric_ids(self.ids) else pa.string()

    def _typed(self, ids: list[str]) -> pa.Array:
        return pa.array([text or None for text in ids], pa.string()).cast(self.id_type)

    def tasks(self, round_id: str, questions: pa.Table) -> pa.Table:
        """A round's questions with all the hub's task columns, as text."""
        fixed = {self.round_column: round_id} | self.target_keys | dict.fromkeys(self.blank_columns)
        added = {
            name: pa.repeat(pa.scalar(cell, pa.string()), len(questions))
            for name, cell in fixed.items()
            if name not in questions.column_names
        }
        columns = [*added.values(), *questions.columns]
        return pa.table(columns, names=[*added, *questions.column_names])

    def long(
        self,
        tasks: pa.Table,
        rows: Integers,
        values: Floats,
        name: str = "value",
        n_samples: int = 0,
    ) -> pa.Table:
        """The forecasts of the tasks at `rows`, with a line for each number.

        Its samples' ids follow those of the `n_samples` that other targets have.
        """
        found = as_lines(values, self.ids, self.samples, n_samples)
        lines = tasks.take(rows[found.forecasts])
        output_types = pa.repeat(self.output_type, len(lines))
        ids = self._typed(found.ids).take(found.id_of_line)
        columns = [*lines.columns, output_types, ids, pa.array(found.values)]
        return pa.table(columns, names=[*lines.column_names, "output_type", "output_type_id", name])
