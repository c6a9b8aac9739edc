"""A hub's rows, set out with a row for each forecast and a column for each of its numbers."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.inputs.hub.samples import Sampling, place_samples
from parimutuel.inputs.hub.terms import Values
from parimutuel.targets.kinds.samples.columns import groups_of
from parimutuel.targets.output_type import OutputType

LARGEST = 1e100  # Losses of larger numbers could overflow.


@dataclass(frozen=True)
class Grid:
    values: Floats  # (forecasts, numbers), with NaN for a number that is not given.
    counts: Integers  # Of the rows that give each.
    rows: Integers  # Those that are in it,
    slots: Integers  # and the place of each among all its numbers.
    faults: dict[str, Mask] = field(default_factory=dict)  # Those found in setting it out.

    @classmethod
    def of(
        cls, shape: tuple[int, int], forecasts: Integers, parts: Integers, values: Floats
    ) -> Self:
        """From each row's forecast, part and value. A row whose part is not in it is left out."""
        kept = np.flatnonzero((parts >= 0) & (parts < shape[1]))
        slots = forecasts[kept] * shape[1] + parts[kept]
        grid = np.full(shape, np.nan)
        grid.flat[slots] = values[kept]
        return cls(grid, np.bincount(slots, minlength=grid.size).reshape(shape), kept, slots)

    @property
    def last_rows(self) -> Integers:
        """For each number, the last row that gives it, or -1."""
        rows = np.full(self.values.shape, -1)
        rows.flat[self.slots] = self.rows
        return rows

    def find_faults(
        self, rules: OutputType, allowed: Values, largest: float = LARGEST
    ) -> dict[str, Mask]:
        """For each fault that a hub refuses, where it is."""
        is_given = self.counts > 0
        faults = {
            "a row is repeated": self.counts > 1,
            "a value is missing": is_given & np.isnan(self.values),
            f"a value is beyond {largest:g}": np.abs(self.values) > largest,
        }
        for words, is_outside in allowed.find_outside(self.values).items():
            faults[f"a value is {words}"] = is_given & is_outside
        return faults | self.faults | rules.find_faults(self.values)

    def rows_at_fault(self, is_faulty_slot: Mask, is_faulty: Mask) -> Integers:
        """For each of these forecasts, its first row at fault; or its last, if none is."""
        found = self.last_rows.max(axis=1)
        is_at_fault = np.broadcast_to(is_faulty_slot, self.values.shape).flat[self.slots]
        forecasts = self.slots[is_at_fault] // self.values.shape[1]
        np.minimum.at(found, forecasts, self.rows[is_at_fault])
        return found[is_faulty]


def sample_grid(
    sampling: Sampling,
    forecasts: Integers,
    ids: NDArray[np.object_],
    id_of_row: Integers,
    values: Floats,
) -> Grid:
    """It has only as many columns as these rows need."""
    placed = place_samples(sampling, forecasts, ids.tolist(), id_of_row)
    grid = Grid.of((len(placed.groups), placed.width), forecasts, placed.column_of_row, values)
    groups_of(grid.values)[:] = placed.groups
    return replace(grid, faults=placed.faults)


def padded(values: Floats, width: int) -> Floats:
    """With empty columns for the samples that these forecasts lack."""
    if values.shape[1] == width:
        return values
    return np.pad(values, [(0, 0), (0, width - values.shape[1])], constant_values=np.nan)
