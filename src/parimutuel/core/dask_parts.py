"""Parts that live on a Dask cluster, in groups that are each one task's."""

from collections.abc import Callable
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any

import dask
import numpy as np

from parimutuel.core.parts import Changed, Part, Parts, Result


class DaskParts(Parts[Part]):
    def __init__(self, groups: list[Any], sizes: list[int]) -> None:
        """Each group is a delayed list of so many parts."""
        self.groups = groups
        self._sizes = sizes

    def __len__(self) -> int:
        return sum(self._sizes)

    def advance(
        self,
        function: Callable[..., tuple[Changed, Result]],
        *one_each: list[Any],
        title: str = "",
    ) -> tuple["DaskParts[Changed]", list[Result]]:
        starts = np.cumsum([0, *self._sizes]).tolist()
        tasks = [
            on_cluster(_Each(function, [own[start:stop] for own in one_each]), group)
            for group, (start, stop) in zip(self.groups, pairwise(starts), strict=True)
        ]
        self.groups = []
        groups, results = keep_and_fetch([on_cluster(_unzip, task) for task in tasks])
        return DaskParts(groups, self._sizes), list(chain.from_iterable(results))

    def gather(self, function: Callable[[Part], Result], title: str = "") -> list[Result]:
        tasks = [on_cluster(_Each(function, []), group) for group in self.groups]
        return list(chain.from_iterable(dask.compute(*tasks)))


def on_cluster(function: Callable[..., Any], *delayed: Any) -> Any:
    """A task. What the function has bound is passed as it is, and not searched for other tasks."""
    return dask.delayed(lambda *given: function(*given))(*delayed)


def keep_and_fetch(tasks: list[Any]) -> tuple[list[Any], list[Any]]:
    """Each task gives a pair. The first of it stays on the cluster, and the second comes back."""
    halves = [on_cluster(itemgetter(half), task) for half in (0, 1) for task in tasks]
    n_tasks = len(tasks)
    tasks.clear()  # Or their inputs would be kept beside their results.
    halves = list(dask.persist(*halves))
    return halves[:n_tasks], list(dask.compute(*halves[n_tasks:]))


class _Each:
    def __init__(self, function: Callable[..., Any], one_each: list[list[Any]]) -> None:
        self._function = function
        self._one_each = one_each

    def __call__(self, parts: list[Any]) -> list[Any]:
        return list(map(self._function, parts, *self._one_each))


def _unzip(pairs: list[tuple[Any, Any]]) -> tuple[list[Any], list[Any]]:
    return [first for first, _ in pairs], [second for _, second in pairs]
