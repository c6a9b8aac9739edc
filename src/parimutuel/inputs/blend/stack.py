"""Many models' predictions as one array, which waits on disk if it is large."""

import mmap
import tempfile
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, Mask, any_answered

_MOST_IN_MEMORY = 2**25  # numbers


class Stack:
    """Shape (rows, models, ...), NaN until `put`. Index it by a slice or an array of rows.

    It grows to fit. A model abstains on the rows that it lacks, and gives 0 to the classes.
    """

    dtype, picks_rows = np.dtype(np.float64), True

    def __init__(self, n_models: int) -> None:
        self.shape: tuple[int, ...] = (0, n_models)
        self._parts: dict[int, tuple[Any, tuple[int, ...]]] = {}

    def put(self, model: int, values: Floats) -> None:
        n_rows, n_models, *width = self.shape
        self.shape = (max(n_rows, len(values)), n_models, *max(width, list(values.shape[1:])))
        values = np.ascontiguousarray(values, float)
        held: Any = values
        if np.prod(self.shape) > _MOST_IN_MEMORY:
            held = tempfile.TemporaryFile()  # noqa: SIM115  With no name, it goes with the process.
            held.write(values.data)
            held.flush()
        self._parts[model] = held, values.shape

    def drop(self, model: int) -> None:
        """From now on it abstains."""
        self._parts.pop(model, None)

    def unanswered(self, models: Mask | None = None) -> Mask:
        """The rows on which every model abstains, or every one of these."""
        left = np.ones(self.shape[0], bool)
        for model in self._parts:
            if (models is None or models[model]) and left.any():
                part = self._part(model)
                left[: len(part)] &= ~any_answered(part)
        return left

    def _part(self, model: int) -> Floats:
        held, shape = self._parts[model]
        if isinstance(held, np.ndarray):
            return held
        # A new mapping each time, so that the pages read do not stay resident.
        return np.ndarray(shape, float, mmap.mmap(held.fileno(), 0, access=mmap.ACCESS_READ))

    def __getitem__(self, rows: Any) -> Floats:
        places = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        chunk = np.empty((len(places), *self.shape[1:]))
        chunk[:, [it for it in range(self.shape[1]) if it not in self._parts]] = np.nan
        for model in self._parts:
            part = self._part(model)
            if part.shape == (self.shape[0], *self.shape[2:]):
                _by_row(chunk[:, model])[:] = _by_row(part)[rows]
                continue
            chunk[:, model] = np.nan
            inside = places < len(part)
            own = np.zeros((inside.sum(), *self.shape[2:]))
            own[(slice(None), *map(slice, part.shape[1:]))] = part[places[inside]]
            own[~any_answered(own)] = np.nan
            chunk[inside, model] = own
        return chunk


def _by_row(values: Floats) -> Any:
    """A view with one element a row, which NumPy copies several times as fast as short rows."""
    return values if values.ndim == 1 else values.view(f"V{8 * values.shape[1]}")[:, 0]
