"""Several targets as columns of 0 and 1: one for a label, and one a value for any other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask


@dataclass(frozen=True)
class Variables:
    values: dict[str, list[str] | None]  # By target; None for a label.

    @cached_property
    def sizes(self) -> Integers:
        return np.array([len(values) if values else 2 for values in self.values.values()])

    @property
    def are_labels(self) -> bool:
        return not any(self.values.values())

    @property
    def columns(self) -> list[str]:
        columns = []
        for name, values in self.values.items():
            if values:
                columns += [f"{name}={value}" for value in values]
            else:
                columns.append(name)
        return columns

    @cached_property
    def _has_column(self) -> Mask:
        """Shape (targets, values). A label has a column only for its second value, "present"."""
        places = np.arange(self.sizes.max())
        first = np.array([0 if values else 1 for values in self.values.values()])
        return (places >= first[:, None]) & (places < self.sizes[:, None])

    def flat(self, by_value: Floats) -> Floats:
        """From last axes (targets, values) to one of columns."""
        return by_value[..., self._has_column]

    def by_value(self, flat: Floats) -> Floats:
        """The inverse of `flat`."""
        values = np.zeros((*flat.shape[:-1], *self._has_column.shape))
        values[..., self._has_column] = flat
        is_label = ~self._has_column[:, 0]
        values[..., is_label, 0] = 1 - values[..., is_label, 1]
        return values

    def indicators(self, positions: Integers) -> Floats:
        return self.flat(np.eye(self.sizes.max())[positions])

    def positions(self, flat: Floats) -> Integers:
        """Each target's likeliest value."""
        return self.by_value(flat).argmax(axis=-1)
