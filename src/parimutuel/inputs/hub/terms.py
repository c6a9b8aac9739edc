"""How a contest's questions and answers are written as a hub's."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats, Integers

LONG_COLUMNS = ("output_type", "output_type_id", "value")


class Values(NamedTuple):
    """The numbers that a forecast may hold."""

    low: float = -math.inf
    high: float = math.inf
    is_whole: bool = False

    @classmethod
    def of(cls, value: dict[str, Any]) -> Self:
        """From a `value` of `tasks.json`."""
        low, high = value.get("minimum", -math.inf), value.get("maximum", math.inf)
        return cls(float(low), float(high), value.get("type") == "integer")

    def as_config(self) -> dict[str, Any]:
        bounds = {"minimum": self.low, "maximum": self.high}
        finite = {name: it for name, it in bounds.items() if math.isfinite(it)}
        return {"type": "integer" if self.is_whole else "double"} | finite

    def nearest(self, values: Floats) -> Floats:
        return np.clip(values.round() if self.is_whole else values, self.low, self.high) + 0.0


@dataclass(frozen=True)
class HubTerms:
    """A contest that came from a hub keeps all of these; any other has only the first two."""

    output_type: str
    ids: list[str]  # The `output_type_id` of each of a prediction's columns.
    spare_ids: list[str] = field(default_factory=list)  # Those that the hub takes besides.
    optional_ids: list[str] = field(default_factory=list)  # Those of `ids` that it does not need.
    value: dict[str, Any] = field(default_factory=dict)  # As in `tasks.json`.
    round_column: str | None = None
    date_column: str | None = None  # Of the date that is forecast.
    target_keys: dict[str, str] = field(default_factory=dict)
    blank_columns: list[str] = field(default_factory=list)  # Task columns that are always NA.
    about: dict[str, Any] = field(default_factory=dict)  # Its `target_metadata`.
    admin: dict[str, Any] = field(default_factory=dict)
    source: str = ""  # The name that it was imported under.
    target: str = ""
    form: str = ""  # The key by which a later import finds it.

    @property
    def values(self) -> Values:
        return Values.of(self.value)

    @property
    def typed_ids(self) -> Any:
        ids = pa.array([it or None for it in self.ids], pa.string())
        return ids.cast(pa.float64()) if self.output_type == "quantile" else ids

    def tasks(self, round_id: str, questions: Any) -> Any:
        """A round's questions with all the hub's task columns, as text."""
        fixed = {self.round_column: round_id} | self.target_keys | dict.fromkeys(self.blank_columns)
        added = {
            name: pa.repeat(pa.scalar(cell, pa.string()), len(questions))
            for name, cell in fixed.items()
            if name not in questions.column_names
        }
        return pa.table([*added.values(), *questions], [*added, *questions.column_names])

    def long(self, tasks: Any, rows: Integers, values: Floats, name: str = "value") -> Any:
        """The forecasts of the tasks at `rows`, with a line for each number."""
        table, parts = tasks.take(rows.repeat(values.shape[1])), np.arange(values.shape[1])
        kinds = pa.repeat(self.output_type, len(table))
        added = [kinds, self.typed_ids.take(np.tile(parts, len(rows))), pa.array(values.ravel())]
        return pa.table([*table, *added], [*table.column_names, *LONG_COLUMNS[:2], name])
