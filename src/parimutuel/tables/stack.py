"""Many models' predictions as one array, which waits on disk if it is large."""

import tempfile
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats

_MOST_IN_MEMORY = 2**25  # numbers


class Stack:
    """Shape (rows, models, ...), NaN until `put`. Index it by a slice or an array of rows."""

    dtype = np.dtype(np.float64)

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._parts: dict[int, Any] = {}

    def put(self, model: int, values: Floats) -> None:
        if np.prod(self.shape) <= _MOST_IN_MEMORY:
            self._parts[model] = values
            return
        # The file has no name, so it goes when the process does.
        self._parts[model] = file = tempfile.TemporaryFile()  # noqa: SIM115
        file.write(np.ascontiguousarray(values).data)
        file.flush()

    def __getitem__(self, rows: Any) -> Floats:
        n_rows = len(range(self.shape[0])[rows] if isinstance(rows, slice) else rows)
        chunk = np.full((n_rows, *self.shape[1:]), np.nan)
        for model, part in self._parts.items():
            chunk[:, model] = self._open(part)[rows]
        return chunk

    def _open(self, part: Any) -> Any:
        """A new mapping each time, so that the pages read do not stay resident."""
        if isinstance(part, np.ndarray):
            return part
        return np.memmap(part, self.dtype, "r", shape=(self.shape[0], *self.shape[2:]))
