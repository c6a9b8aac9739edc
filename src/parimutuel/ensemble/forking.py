"""Fitting members in forks of this process, which need not import scikit-learn again.

Only the commands do this. A library cannot know which threads and locks its caller holds.
"""

import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing import get_context
from typing import Any

from threadpoolctl import threadpool_limits

may_fork: ContextVar[bool] = ContextVar("may_fork", default=False)
_inherited: list[Callable[[], Any]] = []


@contextmanager
def forking() -> Iterator[None]:
    """Let members be fitted in forks. The system libraries of macOS do not survive one."""
    token = may_fork.set(sys.platform == "linux")
    try:
        yield
    finally:
        may_fork.reset(token)


@contextmanager
def forked(jobs: list[Callable[[], Any]], n_processes: int) -> Iterator[Iterator[Any]]:
    """The jobs' results, in order. Only those are pickled."""
    pool = ProcessPoolExecutor(n_processes, get_context("fork"), _inherit, (jobs,))
    try:
        yield pool.map(_do, range(len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)


def _inherit(jobs: list[Callable[[], Any]]) -> None:
    _inherited[:] = jobs
    threadpool_limits(1)  # OpenMP would wait for threads that the fork has left behind.
    for number in (signal.SIGINT, signal.SIGTERM):  # The parent alone reports them.
        signal.signal(number, signal.SIG_DFL)


def _do(place: int) -> Any:
    return _inherited[place]()
