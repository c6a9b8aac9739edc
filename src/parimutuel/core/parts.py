"""A job's data in parts, which stay where they are while functions are sent to them."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from parimutuel.core.parallel import stream_chunks
from parimutuel.core.progress import counted

Part = TypeVar("Part")
Changed = TypeVar("Changed")
Result = TypeVar("Result")


class Parts(Generic[Part]):
    """In this process, where threads share them out. `dask_parts.py` keeps them on a cluster.

    A function must leave the part that it is given as it was.
    """

    def __init__(self, parts: list[Part]) -> None:
        self._parts: list[Any] = parts

    def __len__(self) -> int:
        return len(self._parts)

    def advance(
        self,
        function: Callable[..., tuple[Changed, Result]],
        *one_each: list[Any],
        title: str = "",
    ) -> tuple["Parts[Changed]", list[Result]]:
        """New parts, and a small result from each. These parts are used up, to save room.

        The function gets a part, and its own entry of each list in `one_each`.
        """
        parts, self._parts = self._parts, []

        def replace(k: int) -> Result:
            parts[k], result = function(parts[k], *(own[k] for own in one_each))
            return result

        return Parts(parts), _run(replace, len(parts), title)

    def map(self, function: Callable[..., Changed], *one_each: list[Any]) -> "Parts[Changed]":
        return self.advance(lambda *given: (function(*given), None), *one_each)[0]

    def gather(self, function: Callable[[Part], Result], title: str = "") -> list[Result]:
        return _run(lambda k: function(self._parts[k]), len(self._parts), title)


def _run(function: Callable[[int], Result], n_parts: int, title: str) -> list[Result]:
    results = stream_chunks(function, list(range(n_parts)), None)
    return list(counted(results, title, n_parts) if title and n_parts > 1 else results)
