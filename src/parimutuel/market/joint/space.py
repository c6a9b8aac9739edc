"""The variables of a joint market, their values, and what is known of them on a row.

Arrays over the space have shape (variables, values, rows), padded to the most values.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.arrays import Integers, Mask
from parimutuel.core.checks import find_missing, listed, refuse_first
from parimutuel.core.labels import as_labels, check_classes, distinct
from parimutuel.market.rows.array_types import Table

MAX_OUTCOMES = 2**16  # That can be listed one by one.
MAX_CELLS = 8000  # variables × the most values
UNKNOWN = -1
_NOT_A_VALUE = -2

# Shape (rows, variables): the position of each variable's value, or `UNKNOWN`.
Codes = NDArray[np.int16 | np.intp]


def as_columns(table: Table, what: str) -> tuple[list[Any] | None, list[NDArray[Any]]]:
    """A frame's, a mapping's or an array's columns, and their names if they have any."""
    if isinstance(table, Mapping):
        return list(table), [as_labels(column, what) for column in table.values()]
    if hasattr(table, "columns"):
        return list(table.columns), [np.asarray(table[name]) for name in table.columns]
    array = np.asarray(table.toarray() if hasattr(table, "toarray") else table)
    if array.ndim not in {1, 2} or not array.size:
        raise ValueError(f"{what} must have shape (rows, variables), not {array.shape}")
    columns = list(array.reshape(len(array), -1).T)
    is_named_series = array.ndim == 1 and getattr(table, "name", None) is not None
    return ([table.name] if is_named_series else None), columns


@dataclass(frozen=True)
class Space:
    names: list[Any]
    values: list[NDArray[Any]]

    @classmethod
    def of(cls, variables: Mapping[Any, Any] | None, truth: Table) -> Self:
        """As given, or else as the truth shows. A column of 0s alone is still a label."""
        if variables is None:
            names, columns = as_columns(truth, "Y")
            names = names or list(range(len(columns)))
            variables = dict(zip(names, map(_values_of, columns), strict=True))
        values = [check_classes(list(given)) for given in variables.values()]
        space = cls(list(variables), values)
        if not space.names or not space.sizes.all():
            raise ValueError("there must be a variable, and each must have a value")
        if len(space.names) * space.width > MAX_CELLS:
            raise ValueError(
                f"{len(space.names):,} variables of up to {space.width:,} values are too many; "
                f"the limit is {MAX_CELLS:,} for the product of those numbers"
            )
        return space

    @cached_property
    def sizes(self) -> Integers:
        return np.array([len(values) for values in self.values])

    @property
    def width(self) -> int:
        return int(self.sizes.max())

    @cached_property
    def is_value(self) -> Mask:
        """False for the padding."""
        return np.arange(self.width) < self.sizes[:, None]

    @cached_property
    def is_label(self) -> Mask:
        """The variables whose values are 0 and 1."""
        return np.array([values.tolist() == [0, 1] for values in self.values])

    def index(self, name: object) -> int:
        if name not in self.names:
            raise ValueError(f"there is no variable {name!r}, only {listed(self.names)}")
        return self.names.index(name)

    def outcomes(self) -> Integers:
        """Every outcome, with the last variable changing fastest."""
        count = math.prod(self.sizes.tolist())
        if count > MAX_OUTCOMES:
            raise ValueError(
                f"the variables have about 10^{math.log10(count):.0f} outcomes, but views, a "
                f"house, functions of outcomes and the exact equilibrium need {MAX_OUTCOMES:,} "
                "or fewer; with more, give beliefs on single variables, and use parents"
            )
        strides = count // np.cumprod(self.sizes)
        return np.arange(count)[:, None] // strides % self.sizes

    def as_frame(self, codes: Integers) -> Table:
        import pandas as pd

        return pd.DataFrame(
            {name: self.values[j][codes[:, j]] for j, name in enumerate(self.names)}
        )

    def decode(self, codes: Integers) -> NDArray[Any]:
        """Positions as values, along the last axis."""
        is_alike = len({values.dtype.kind for values in self.values}) == 1
        columns = [
            (values if is_alike else values.astype(object))[codes[..., j]]
            for j, values in enumerate(self.values)
        ]
        return np.stack(columns, axis=-1)

    def encode(self, table: Table, what: str) -> Codes:
        """Shape (rows, variables): the values' positions, or `UNKNOWN` for a gap or no column."""
        names, columns = as_columns(table, what)
        variables_have_names = self.names != list(range(len(self.names)))
        by_name = isinstance(table, Mapping) or (names is not None and variables_have_names)
        if not by_name and len(columns) != len(self.names):
            raise ValueError(f"{what} has {len(columns)} columns, for {len(self.names)} variables")
        lengths = {len(column) for column in columns}
        if len(lengths) != 1:
            raise ValueError(f"the columns of {what} must have one length, not {sorted(lengths)}")
        (n_rows,) = lengths
        codes = np.full((len(self.names), n_rows), UNKNOWN, np.int16)
        for n, column in enumerate(columns):
            j = self.index(names[n]) if names and by_name else n
            codes[j] = self._positions(j, column, what)
        return codes.T

    def allowed_by(self, codes: Codes) -> Mask:
        known = codes.T[:, None]
        return (known == UNKNOWN) | (known == np.arange(self.width)[:, None])

    def allowed_in(self, event: Mapping[Any, Any]) -> Mask:
        """For an event that gives some variables a value, or several to choose from."""
        allowed = np.ones((len(self.names), self.width, 1), bool)
        for name, choice in event.items():
            is_several = isinstance(choice, Collection) and not isinstance(choice, str)
            given = as_labels(list(choice) if is_several else [choice])
            j = self.index(name)
            chosen = self._positions(j, given, "the event")
            allowed[j, :, 0] = np.isin(np.arange(self.width), chosen)
        return allowed

    def _positions(self, j: int, column: NDArray[Any], what: str) -> Integers:
        import pandas as pd

        which, distinct_values = pd.factorize(column)
        place_of = {value: k for k, value in enumerate(self.values[j].tolist())}
        distinct_places = [place_of.get(value, _NOT_A_VALUE) for value in distinct_values.tolist()]
        places = np.array([*distinct_places, UNKNOWN])[which]  # pandas numbers a gap -1.
        refuse_first(
            places == _NOT_A_VALUE,
            lambda t: (
                f"row {t} of {what} has {listed(column[t : t + 1])} for the variable "
                f"{self.names[j]!r}, whose values are {listed(self.values[j])}"
            ),
        )
        return places


def _values_of(column: NDArray[Any]) -> NDArray[Any]:
    seen = distinct(column[~find_missing(column)])
    if seen.dtype.kind in "biuf" and np.isin(seen, [0, 1]).all():
        return np.array([0, 1], bool if seen.dtype == bool else int)
    return seen
