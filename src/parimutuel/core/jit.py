"""How this package compiles its hot loops."""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from inspect import ismodule
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from parimutuel.core.compile_cache import CompileCache
from parimutuel.core.dispatch import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])

# Division by zero gives inf or NaN, as in NumPy; callers test for those.
_OPTIONS = {"nogil": True, "error_model": "numpy"}
# Whether references are counted must be said, or a function would do as its first caller does.
_INTERNAL = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": True}
# These decide how a kernel is run, and have no part in its machine code.
_RUNNERS = {
    f"parimutuel.core.{name}"
    for name in ("compile_cache", "dispatch", "interpreter", "plain_lanes")
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    if numba.config.DISABLE_JIT:
        return function
    dispatcher = Kernel(function, targetoptions={"nopython": True, **_OPTIONS})
    dispatcher._cache = CompileCache(function, _fingerprint(function.__module__))
    return cast(Function, dispatcher)


def compiled(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, numba.njit(**_INTERNAL)(function))


def inlined(function: Function) -> Function:
    """Like `compiled`, for a small function inside an inner loop."""
    return cast(Function, numba.njit(forceinline=True, **_INTERNAL)(function))


def borrowing(function: Function) -> Function:
    """Like `inlined`, counting no references, which makes it quicker to compile and to run.

    It cannot make arrays, nor return one, except in a tuple of views that have no owner (`span`).
    """
    return cast(Function, numba.njit(forceinline=True, **_INTERNAL | {"_nrt": False})(function))


def specialised(function: Any, arguments: tuple[Any, ...]) -> Any:
    """A kernel's machine code for arguments of just these types, which it then does not check."""
    return function.compile(tuple(numba.typeof(argument) for argument in arguments))


def frozen(array: Any, dtype: Any = np.float64) -> Any:
    """A contiguous read-only view, so that every input shares one compiled signature."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


@cache
def _fingerprint(module_name: str) -> int:
    """A checksum of this module's source, and of all that it imports from this package."""
    modules = [module_name]
    for name in modules:
        for value in vars(sys.modules[name]).values():
            home = value.__name__ if ismodule(value) else getattr(value, "__module__", None)
            is_ours = str(home).startswith("parimutuel.") and home not in _RUNNERS
            if is_ours and home not in modules:
                modules.append(str(home))
    files = (Path(str(sys.modules[name].__file__)) for name in sorted(modules))
    return zlib.crc32(b"".join(file.read_bytes() for file in files))
