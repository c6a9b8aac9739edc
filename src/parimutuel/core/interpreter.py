"""Running a kernel's own source as Python, with the arithmetic of its machine code.

Each function that the kernel reaches gets a copy, whose globals name the other copies. All their
floats are NumPy's, which give inf or NaN where Python's would raise.
"""

import dis
import math
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from numba.extending import _Intrinsic, is_jitted

from parimutuel.core import plain_lanes

Function = TypeVar("Function")

_UFUNCS = ("exp", "expm1", "log1p", "log2", "sqrt", "hypot", "sinh")
_MATH = vars(math) | {name: getattr(np, name) for name in _UFUNCS} | {"log": plain_lanes.log}
_BY_NAME = {
    "math": SimpleNamespace(**_MATH),
    "WIDTH": plain_lanes.WIDTH,
    "float": np.float64,
}


class NeedsCompilingError(Exception):
    """The kernel uses an intrinsic that has no plain form."""


def interpreted_as(plain: Callable[..., Any]) -> Callable[[Function], Function]:
    """Say what the interpreter calls in place of an intrinsic, or of a compiled function."""

    def mark(function: Any) -> Any:
        function.plain = plain
        return function

    return mark


def interpreted(kernel: Any) -> Callable[..., Any]:
    """The kernel as a function that compiles nothing."""
    function = _plain(kernel)

    def run(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return _as_python(function(*map(_plain, arguments)))

    return run


def _plain(value: Any) -> Any:
    """An argument, a global or a constant, as the copies see it."""
    if isinstance(value, float):
        return np.float64(value)
    if isinstance(value, tuple):
        return tuple.__new__(_copy_class(type(value)), map(_plain, value))
    if isinstance(value, type) and issubclass(value, tuple):
        return _copy_class(value)
    if is_jitted(value) or isinstance(value, _Intrinsic):
        return getattr(value, "plain", None) or _copy_compiled(value)
    return _copy_code(value) if isinstance(value, CodeType) else value


def _as_python(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(_as_python, result))
    return result.item() if isinstance(result, np.generic) else result


def _copy_compiled(function: Any) -> Any:
    if not is_jitted(function):
        raise NeedsCompilingError(function.__name__)
    return _copy_function(function.py_func)


@cache
def _copy_class(kind: Any) -> Any:
    """Compiled code calls these two methods of a named tuple."""
    own = vars(kind)
    methods = {name: _copy_method(own[name]) for name in ("predict", "learn") if name in own}
    return type(kind.__name__, (kind,), methods) if methods else kind


def _copy_method(method: Any) -> Any:
    """Copied when it is called, since it may name its own class."""
    return lambda *arguments: _copy_function(method)(*arguments)


@cache
def _copy_function(function: Any) -> Any:
    code, scope = function.__code__, {}
    for name in _globals_of(code) & function.__globals__.keys():
        scope[name] = value = _plain(function.__globals__[name])
        if isinstance(value, ModuleType) and value.__name__.startswith("parimutuel."):
            used = vars(value).keys() & code.co_names
            scope[name] = SimpleNamespace(**{key: _plain(vars(value)[key]) for key in used})
    return FunctionType(_copy_code(code), scope | _BY_NAME, None, _plain(function.__defaults__))


def _copy_code(code: CodeType) -> CodeType:
    return code.replace(co_consts=_plain(code.co_consts))


def _globals_of(code: CodeType) -> set[str]:
    """Those of its comprehensions too."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    nested = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return names.union(*map(_globals_of, nested))
