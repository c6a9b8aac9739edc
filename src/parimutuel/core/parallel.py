"""Running a function over chunks of rows in a pool of threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, reduce
from numbers import Integral
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from parimutuel.core.arrays import Integers
from parimutuel.core.dispatch import compiling, current_policy
from parimutuel.core.lanes import WIDTH

Chunk = TypeVar("Chunk")  # A slice of the rows, or the rows themselves.
Result = TypeVar("Result")

# Numbers in a chunk: enough to hide Python's overhead, few enough to keep temporaries small.
_CHUNK_SIZE = 2**18


def count_threads(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs is None:
        n_jobs = -1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return n_jobs if n_jobs > 0 else max(1, int(joblib.cpu_count()) + 1 + n_jobs)


def row_chunks(n_rows: int, row_size: int) -> list[slice]:
    """Chunks that depend on the shape alone, so that sums do not depend on the threads."""
    step = max(1, _CHUNK_SIZE // max(1, row_size))
    for multiple in (4 * WIDTH, WIDTH):  # Whole blocks; several, to repay setting them up.
        if multiple * row_size <= 8 * _CHUNK_SIZE:
            step += -step % multiple
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def at_most_rows(n_rows: int, most: int, seed: int = 0) -> Integers:
    """All the rows, or always the same random `most` of them, in order."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).permutation(n_rows)[:most])


def map_chunks(
    function: Callable[[Chunk], Result], chunks: list[Chunk], n_jobs: int | None
) -> list[Result]:
    """Results in the chunks' order; the earliest chunk's error is the one raised."""
    return list(stream_chunks(function, chunks, n_jobs))


def reduce_chunks(
    function: Callable[[Chunk], Result],
    combine: Callable[[Result, Result], Result],
    chunks: list[Chunk],
    n_jobs: int | None,
) -> Result:
    """The results, combined in the chunks' order as they arrive, so that few are held at once."""
    return reduce(combine, stream_chunks(function, chunks, n_jobs))


def stream_chunks(
    function: Callable[[Chunk], Result], chunks: list[Chunk], n_jobs: int | None
) -> Iterator[Result]:
    """Each result in the chunks' order, as soon as it is ready."""
    n_threads = 1 if n_jobs is None and len(chunks) < 2 else count_threads(n_jobs)
    if len(chunks) > 1 and current_policy() != "never":
        # Else a short last chunk would be interpreted, or not, as the threads happened to run.
        function = partial(_call_compiled, function)
    if n_threads == 1:
        yield from map(function, chunks)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        yield from pool.map(function, chunks)


def _call_compiled(function: Callable[[Any], Result], chunk: Any) -> Result:
    with compiling("always"):
        return function(chunk)


def one_blas_thread() -> Any:
    """A context in which BLAS neither competes with our threads nor varies its rounding."""
    return _blas_controller().limit(limits=1, user_api="blas")


@cache
def _blas_controller() -> Any:
    return ThreadpoolController()
