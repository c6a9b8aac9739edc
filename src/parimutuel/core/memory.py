"""Saving memory.

glibc keeps the memory that a thread has freed for that thread, so that peaks add up.
"""

import ctypes
import sys

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_KEPT_BYTES = 2**25


def release_memory() -> None:
    """Give back to the system most of what has been freed."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    _call_glibc("malloc_trim", 0)


def share_freed_memory() -> None:
    """Let threads reuse one another's. It lasts for the process, so it is for a command to call."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def keep_freed_memory() -> None:
    """For a command that makes many arrays of a few megabytes, whose pages are dear to fetch."""
    _call_glibc("mallopt", _M_MMAP_THRESHOLD, _KEPT_BYTES)
    _call_glibc("mallopt", _M_TRIM_THRESHOLD, 2 * _KEPT_BYTES)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
