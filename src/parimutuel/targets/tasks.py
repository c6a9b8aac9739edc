"""What tells rows apart, for a kind whose predictions join several of them."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from parimutuel.core.arrays import Integers, Mask


class Tasks(NamedTuple):
    round: Integers  # Only the rows of one round can be joined.
    cells: Integers  # (rows, id columns): each cell's place among its column's, in sorted order.
    # A hub's `compound_taskid_set`: rows that agree in these columns must be joined. It is None
    # where no hub's rules apply.
    compound: Mask | None

    @classmethod
    def of(
        cls,
        columns: Mapping[str, Sequence[str]],
        compound: Collection[str] | None,
        rounds: Sequence[str] | None = None,
    ) -> Self:
        names = sorted(columns)
        cells = np.column_stack([_places(columns[name]) for name in names])
        return cls(
            round=np.zeros(len(cells), np.intp) if rounds is None else _places(rounds),
            cells=cells,
            compound=None if compound is None else np.array([name in compound for name in names]),
        )


def _places(cells: Sequence[str]) -> Integers:
    return np.unique(np.asarray(cells, str), return_inverse=True)[1]
