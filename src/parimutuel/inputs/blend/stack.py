"""Many models' predictions as one array, which waits on disk if it is large."""

import mmap
import tempfile
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers, Mask, any_answered

_MOST_IN_MEMORY = 2**25  # numbers


class _OnDisk(NamedTuple):
    file: IO[bytes]
    shape: tuple[int, ...]


class Stack:
    """Shape (rows, models, ...), NaN until `put`. Index it by a slice or an array of rows.

    It grows to fit. A model abstains on the rows that it lacks, and gives 0 to the classes.
    """

    dtype = np.dtype(np.float64)
    picks_rows = True

    def __init__(self, n_models: int) -> None:
        self.shape: tuple[int, ...] = (0, n_models)
        self._parts: dict[int, Floats | _OnDisk] = {}

    def put(self, model: int, values: Floats) -> None:
        n_rows = max(self.shape[0], len(values))
        row_shape = max(self.shape[2:], values.shape[1:])  # Empty for a number, or (outcomes,).
        self.shape = (n_rows, self.shape[1], *row_shape)
        values = np.ascontiguousarray(values, float)
        is_large = np.prod(self.shape) > _MOST_IN_MEMORY
        self._parts[model] = _write_to_disk(values) if is_large else values

    def drop(self, model: int) -> None:
        """From now on it abstains."""
        self._parts.pop(model, None)

    def keep(self, models: list[int]) -> None:
        """From now on it has only these, in this order."""
        parts = self._parts
        self._parts = {new: parts[old] for new, old in enumerate(models) if old in parts}
        self.shape = (self.shape[0], len(models), *self.shape[2:])

    def of_model(self, model: int) -> Floats:
        """As it was put."""
        return self._part(model)

    def unanswered(self, models: Mask | None = None) -> Mask:
        """The rows on which every model abstains, or every one of these."""
        is_unanswered = np.ones(self.shape[0], bool)
        for model in self._parts:
            is_asked = models is None or models[model]
            if is_asked and is_unanswered.any():
                part = self._part(model)
                is_unanswered[: len(part)] &= ~any_answered(part)
        return is_unanswered

    def __getitem__(self, rows: slice | Integers) -> Floats:
        n_rows, n_models, *row_shape = self.shape
        places = np.arange(*rows.indices(n_rows)) if isinstance(rows, slice) else rows
        chunk = np.empty((len(places), n_models, *row_shape))
        absent = [model for model in range(n_models) if model not in self._parts]
        chunk[:, absent] = np.nan
        for model in self._parts:
            part = self._part(model)
            if part.shape == (n_rows, *row_shape):
                _by_row(chunk[:, model])[:] = _by_row(part)[rows]
            else:
                chunk[:, model] = _padded(part, places, row_shape)
        return chunk

    def _part(self, model: int) -> Floats:
        part = self._parts[model]
        if not isinstance(part, _OnDisk):
            return part
        # A new mapping each time, so that the pages read do not stay resident.
        mapping = mmap.mmap(part.file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(part.shape, float, mapping)


def _write_to_disk(values: Floats) -> _OnDisk:
    file = tempfile.TemporaryFile()  # noqa: SIM115  With no name, it goes with the process.
    file.write(values.data)
    file.flush()
    return _OnDisk(file, values.shape)


def _padded(part: Floats, places: Integers, row_shape: list[int]) -> Floats:
    """These rows of a model that lacks the stack's last rows, or its last classes."""
    is_inside = places < len(part)
    inside = np.zeros((is_inside.sum(), *row_shape))
    own_classes = tuple(slice(length) for length in part.shape[1:])
    inside[:, *own_classes] = part[places[is_inside]]
    inside[~any_answered(inside)] = np.nan
    padded = np.full((len(places), *row_shape), np.nan)
    padded[is_inside] = inside
    return padded


def _by_row(values: Floats) -> NDArray[Any]:
    """A view with one element a row, which NumPy copies several times as fast as short rows."""
    if values.ndim == 1:
        return values
    bytes_in_row = values.itemsize * values.shape[1]
    return values.view(f"V{bytes_in_row}")[:, 0]
