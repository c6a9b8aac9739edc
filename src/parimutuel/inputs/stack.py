"""Many models' predictions as one array, which waits on disk if it is large."""

import tempfile
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, any_answered

_MOST_IN_MEMORY = 2**25  # numbers


class Stack:
    """Shape (rows, models, ...), NaN until `put`. Index it by a slice or an array of rows.

    It grows to fit. A model abstains on the rows that it lacks, and gives 0 to the classes.
    """

    dtype = np.dtype(np.float64)

    def __init__(self, n_models: int) -> None:
        self.shape: tuple[int, ...] = (0, n_models)
        self._parts: dict[int, tuple[Any, tuple[int, ...]]] = {}

    def put(self, model: int, values: Floats) -> None:
        n_rows, n_models, *width = self.shape
        self.shape = (max(n_rows, len(values)), n_models, *max(width, list(values.shape[1:])))
        held: Any = values
        if np.prod(self.shape) > _MOST_IN_MEMORY:
            held = tempfile.TemporaryFile()  # noqa: SIM115  With no name, it goes with the process.
            held.write(np.ascontiguousarray(values).data)
            held.flush()
        self._parts[model] = held, values.shape

    def drop(self, model: int) -> None:
        """From now on it abstains."""
        self._parts.pop(model, None)

    def __getitem__(self, rows: Any) -> Floats:
        places = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        chunk = np.full((len(places), *self.shape[1:]), np.nan)
        for model, (held, shape) in self._parts.items():
            # A new mapping each time, so that the pages read do not stay resident.
            part = held if isinstance(held, np.ndarray) else np.memmap(held, float, "r", 0, shape)
            if shape == (self.shape[0], *self.shape[2:]):
                chunk[:, model] = part[rows]
                continue
            inside = places < len(part)
            own = np.zeros((inside.sum(), *self.shape[2:]))
            own[(slice(None), *map(slice, shape[1:]))] = part[places[inside]]
            own[~any_answered(own)] = np.nan
            chunk[inside, model] = own
        return chunk
