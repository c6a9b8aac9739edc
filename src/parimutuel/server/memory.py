"""What this process has lately read, since closes and pages read the same rounds again."""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar

import cachetools

Value = TypeVar("Value")

_MOST_BYTES = 300 * 10**6
_BYTES_BESIDE_ARRAYS = 1000


def _count_bytes(value: object) -> int:
    parts = value if isinstance(value, tuple) else (value,)
    return _BYTES_BESIDE_ARRAYS + sum(getattr(part, "nbytes", 0) for part in parts)


_kept: cachetools.LRUCache[Hashable, Any] = cachetools.LRUCache(_MOST_BYTES, _count_bytes)
_keeping = threading.Lock()  # Several contests are worked on at once.


def remembered(key: Hashable, read: Callable[[], Value]) -> Value:
    """The key must name something that never changes, and the caller must not change the result."""
    with _keeping:
        found: Value | None = _kept.get(key)
    if found is None:
        found = read()
        with _keeping, suppress(ValueError):  # Raised for one that is too large to keep.
            _kept[key] = found
    return found
