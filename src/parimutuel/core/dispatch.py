"""Whether a call of a kernel is compiled or interpreted.

Machine code is used if there is any. Otherwise a kernel that can say what it costs is interpreted,
until compiling would have been the better buy. Costs are estimated from shapes, and never timed,
so that the same calls always take the same path.
"""

import inspect
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from numba.core.registry import CPUDispatcher

from parimutuel.core.compile_cache import cache_folders, can_write
from parimutuel.core.interpreter import NeedsCompilingError, interpreted

Function = TypeVar("Function")

POLICIES = ("auto", "always", "never")
# Seconds of interpreting: the most for one process, and the least that earlier ones must add up to.
_PATIENCE = 10.0
_MARKS_A_SECOND = 10

_logger = logging.getLogger("parimutuel.compiling")
_policy: ContextVar[str | None] = ContextVar("policy", default=None)


class Cost(NamedTuple):
    """Rough seconds, on a usual processor."""

    interpreting: float
    compiling: float
    calls: int = 1  # How many such calls a job tends to make.


def interpretable(cost: Callable[..., Cost]) -> Callable[[Function], Function]:
    """Let a kernel be interpreted. `cost` is given the arguments of a call, by name."""

    def mark(kernel: Any) -> Any:
        kernel.cost = cost
        return kernel

    return mark


@contextmanager
def compiling(policy: str) -> Iterator[None]:
    """Follow this policy in this thread, in place of `PARIMUTUEL_COMPILE`."""
    token = _policy.set(policy)
    try:
        yield
    finally:
        _policy.reset(token)


def current_policy() -> str:
    policy = _policy.get() or os.environ.get("PARIMUTUEL_COMPILE") or "auto"
    if policy not in POLICIES:
        raise ValueError(f"PARIMUTUEL_COMPILE must be auto, always or never, not {policy!r}")
    return policy


@dataclass
class _Account:
    """Of one signature: what the disk held at its first call, and the seconds since."""

    is_on_disk: bool
    earlier: float
    spent: float = 0.0


class Kernel(CPUDispatcher):
    """numba calls none of this once it has machine code for the arguments."""

    cost: Callable[..., Cost] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._accounts: dict[Any, _Account] = {}

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    def choose(self, arguments: tuple[Any, ...]) -> tuple[Callable[..., Any], bool]:
        """What to call with these arguments, and whether that is machine code."""
        signature = tuple(map(self.typeof_pyval, arguments))
        if signature not in self.overloads and self._interprets(signature, arguments):
            return self._interpreted, False
        return self.compile(signature), True

    def compile(self, sig: Any) -> Any:
        if sig in self.overloads or self._cache.holds(sig):
            return super().compile(sig)
        outlook = "Later runs will reuse the result."
        if not can_write(cache_folders()[-1]):
            outlook = "To keep the result, set NUMBA_CACHE_DIR to a writable folder."
        _logger.info("Compiling, which can take a minute. %s", outlook)
        return super().compile(sig)

    def _compile_for_args(self, *arguments: Any) -> Any:
        return self.choose(arguments)[0]

    @cached_property
    def _interpreted(self) -> Any:
        try:
            return interpreted(self)
        except NeedsCompilingError:
            return None

    @cached_property
    def _parameters(self) -> list[str]:
        return list(inspect.signature(self.py_func).parameters)

    def _interprets(self, signature: Any, arguments: tuple[Any, ...]) -> bool:
        """If so, the call is charged for."""
        if (policy := current_policy()) == "always" or self.cost is None:
            return False
        if policy == "never":
            return self._interpreted is not None
        if signature not in self._accounts:
            earlier = self._cache.tally(signature) / _MARKS_A_SECOND
            self._accounts[signature] = _Account(self._cache.holds(signature), earlier)
        account = self._accounts[signature]
        cost = self.cost(**dict(zip(self._parameters, arguments, strict=True)))
        total = account.spent + cost.interpreting
        if (
            account.is_on_disk
            or account.earlier > max(cost.compiling, _PATIENCE)
            or max(total, cost.calls * cost.interpreting) > min(cost.compiling, _PATIENCE)
            or self._interpreted is None
        ):
            return False
        if marks := int(total * _MARKS_A_SECOND) - int(account.spent * _MARKS_A_SECOND):
            self._cache.add_to_tally(signature, marks)
        account.spent = total
        return True
