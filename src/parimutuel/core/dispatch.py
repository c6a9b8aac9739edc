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
from typing import Any, NamedTuple, TypeVar, cast

from numba.core.registry import CPUDispatcher

from parimutuel.core.compile_cache import Signature, cache_folders, can_write
from parimutuel.core.interpreter import NeedsCompilingError, interpreted

Function = TypeVar("Function")

POLICIES = ("auto", "always", "never")
# The most seconds for which one process interprets a kernel. Earlier processes must add up to at
# least as many before the kernel is compiled on their account.
_PATIENCE = 10.0
# The tally on disk counts tenths of a second.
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

    def mark(kernel: Function) -> Function:
        cast(Kernel, kernel).cost = cost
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
    """The interpreting of one signature of a kernel."""

    is_on_disk: bool  # Whether there was machine code at the first call.
    earlier: float  # Seconds spent by earlier processes.
    spent: float = 0.0  # Seconds spent by this one.

    def favours_compiling(self, cost: Cost) -> bool:
        with_this_call = self.spent + cost.interpreting
        whole_job = cost.calls * cost.interpreting
        is_large = max(with_this_call, whole_job) > min(cost.compiling, _PATIENCE)
        is_run_often = self.earlier > max(cost.compiling, _PATIENCE)
        return self.is_on_disk or is_large or is_run_often


class Kernel(CPUDispatcher):
    """numba calls none of this once it has machine code for the arguments."""

    cost: Callable[..., Cost] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._accounts: dict[Signature, _Account] = {}

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    def choose(self, arguments: tuple[object, ...]) -> tuple[Callable[..., Any], bool]:
        """What to call with these arguments, and whether that is machine code."""
        signature = tuple(map(self.typeof_pyval, arguments))
        if signature not in self.overloads and self._interprets(signature, arguments):
            assert self._interpreted is not None
            return self._interpreted, False
        return self.compile(signature), True

    def compile(self, sig: Signature) -> Callable[..., Any]:
        if sig in self.overloads or self._cache.holds(sig):
            return super().compile(sig)
        outlook = "Later runs will reuse the result."
        if not can_write(cache_folders()[-1]):
            outlook = "To keep the result, set NUMBA_CACHE_DIR to a writable folder."
        _logger.info("Compiling, which can take a minute. %s", outlook)
        return super().compile(sig)

    def _compile_for_args(self, *arguments: object) -> Callable[..., Any]:
        return self.choose(arguments)[0]

    @cached_property
    def _interpreted(self) -> Callable[..., Any] | None:
        try:
            return interpreted(self)
        except NeedsCompilingError:
            return None

    @cached_property
    def _parameters(self) -> list[str]:
        return list(inspect.signature(self.py_func).parameters)

    def _interprets(self, signature: Signature, arguments: tuple[object, ...]) -> bool:
        """Whether to interpret this call. If so, its cost is added to the account."""
        policy = current_policy()
        if policy == "always" or self.cost is None:
            return False
        if policy == "never":
            return self._interpreted is not None
        account = self._account(signature)
        cost = self.cost(**dict(zip(self._parameters, arguments, strict=True)))
        if account.favours_compiling(cost) or self._interpreted is None:
            return False
        marks_before = int(account.spent * _MARKS_A_SECOND)
        account.spent += cost.interpreting
        new_marks = int(account.spent * _MARKS_A_SECOND) - marks_before
        if new_marks:
            self._cache.add_to_tally(signature, new_marks)
        return True

    def _account(self, signature: Signature) -> _Account:
        if signature not in self._accounts:
            earlier = self._cache.tally(signature) / _MARKS_A_SECOND
            self._accounts[signature] = _Account(self._cache.holds(signature), earlier)
        return self._accounts[signature]
