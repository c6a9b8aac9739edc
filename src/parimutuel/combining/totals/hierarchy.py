"""Which series are the sums of which."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from parimutuel.core.arrays import Integers
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError

Pairs = Iterable[tuple[str, str]]  # Each is a total and one of its parts.


class Hierarchy(NamedTuple):
    """A leaf is a part that has no parts. A total counts each leaf below it once."""

    totals: list[str]  # The smallest first, in which order their equations are quick to solve.
    leaves: list[str]
    summing: sparse.csr_array  # (totals, leaves)

    @classmethod
    def of(cls, pairs: Pairs) -> Self:
        """
        >>> Hierarchy.of([("all", "north"), ("all", "c"), ("north", "a"), ("north", "b")]).leaves
        ['a', 'b', 'c']
        """
        parts: dict[str, list[str]] = {}
        for total, part in pairs:
            parts.setdefault(total, []).append(part)
        leaves = sorted({part for own in parts.values() for part in own} - parts.keys())
        below = {leaf: [position] for position, leaf in enumerate(leaves)}
        inner = {total: [part for part in own if part in parts] for total, own in parts.items()}
        try:
            for total in TopologicalSorter(inner).static_order():
                below[total] = sorted({leaf for part in parts[total] for leaf in below[part]})
        except CycleError as error:
            raise InputError(f"a total is among its own parts: {listed(error.args[1])}") from None
        totals = sorted(parts, key=lambda total: (len(below[total]), total))
        starts = np.cumsum([0, *(len(below[total]) for total in totals)])
        columns = [leaf for total in totals for leaf in below[total]]
        shape = len(totals), len(leaves)
        return cls(
            totals, leaves, sparse.csr_array((np.ones(len(columns)), columns, starts), shape)
        )

    @property
    def names(self) -> list[str]:
        return self.totals + self.leaves


class Placed(NamedTuple):
    """Where each series stands. The hierarchy is repeated for each value of the other keys."""

    node: Integers  # A position in `Hierarchy.names`, or -1.
    copy: Integers


def place_series(hierarchy: Hierarchy, keys: list[tuple[str, ...]]) -> Placed:
    """A series is named by the key that holds the most names, or by all its keys joined with /."""
    positions = {name: position for position, name in enumerate(hierarchy.names)}
    readings = [(["/".join(key) for key in keys], [()] * len(keys))]
    n_keys = len(keys[0])
    for k in range(n_keys if n_keys > 1 else 0):
        readings.append(([key[k] for key in keys], [key[:k] + key[k + 1 :] for key in keys]))  # type: ignore[misc]
    names, others = max(readings, key=lambda reading: len(positions.keys() & reading[0]))
    copies: dict[tuple[str, ...], int] = {}
    return Placed(
        node=np.array([positions.get(name, -1) for name in names], np.intp),
        copy=np.array([copies.setdefault(other, len(copies)) for other in others], np.intp),
    )
