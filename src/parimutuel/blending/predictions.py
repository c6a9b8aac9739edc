"""Many models' predictions, which may be too large to hold and are read some rows at a time."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask

Rows = slice | Integers


class Predictions(Protocol):
    """Of shape (rows, models, ...), with NaN for an abstention. An array is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Rows, /) -> Floats: ...


@dataclass(frozen=True)
class Picked:
    """Some rows of other predictions, copied only as they are asked for."""

    source: Predictions
    rows: Integers
    hidden: Mask | None = None  # Of the source's (rows, models): these read as abstentions.

    # What a market asks of beliefs that are not an array.
    dtype: ClassVar[np.dtype[np.float64]] = np.dtype(np.float64)
    picks_rows: ClassVar[bool] = True

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self.source.shape[1:]

    def __getitem__(self, rows: Rows) -> Floats:
        places = self.rows[rows]
        values = np.asarray(self.source[places], dtype=float)
        if self.hidden is not None:
            values[self.hidden[places]] = np.nan
        return values


def without(predictions: Predictions, hidden: Mask, rows: Integers | None = None) -> Predictions:
    """With abstentions where `hidden`, of shape (rows, models); and only `rows`, if given."""
    n_rows = predictions.shape[0]
    has_all_rows = rows is None or len(rows) == n_rows
    if has_all_rows and not hidden.any():
        return predictions
    return Picked(predictions, np.arange(n_rows) if rows is None else rows, hidden)


@dataclass(frozen=True)
class OneColumn:
    """Of predictions that hold several numbers, those at one place."""

    source: Predictions
    place: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape[:2]

    def __getitem__(self, rows: Rows) -> Floats:
        return self.source[rows][:, :, self.place]
