"""A hook through which long work reports how far it is. The library itself prints nothing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")

# Called with the items, a title and their number if that tells how far it is; yields the items.
Tracker = Callable[[Iterable[Any], str, int | None], Iterator[Any]]

tracker: ContextVar[Tracker | None] = ContextVar("tracker", default=None)


def counted(items: Iterable[Item], title: str, total: int | None) -> Iterable[Item]:
    track = tracker.get()
    return items if track is None else track(items, title, total)


@contextmanager
def underway(title: str) -> Iterator[None]:
    """For work that has no steps to count."""
    for _ in counted([title], title, None):
        yield
