"""Sharing pages among processes, once there are enough to be worth starting them.

Models can be imported only once Django has its settings, hence the imports inside functions.
"""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

import joblib

from parimutuel.server.runtime.settings import Site, configure
from parimutuel.server.runtime.worker_process import live_with_parent

if TYPE_CHECKING:
    from parimutuel.server.static_site.writing import PageWriter, Target

_MOST_PROCESSES = 8  # Each has a memory of its own.
_LEAST_TO_SHARE = 300  # pages


class Writers:
    def __init__(self, site: Site, folder: Path) -> None:
        self._site = site
        self._folder = folder
        self._n_processes = min(joblib.cpu_count(), _MOST_PROCESSES)
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        _writer.cache_clear()

    def write(self, batches: "list[list[Target]]") -> "Iterator[list[Target]]":
        """For each batch of pages, what `PageWriter.write_pages` returns."""
        folders = [self._folder] * len(batches)
        is_worth_sharing = self._n_processes > 1 and sum(map(len, batches)) >= _LEAST_TO_SHARE
        if is_worth_sharing and not self._pool:
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self._n_processes, context, _start, (self._site,))
        run = self._pool.map if self._pool else map
        try:
            yield from run(_write, folders, batches)
        except BrokenProcessPool:
            text = "a process that wrote pages was stopped, perhaps for lack of memory"
            raise OSError(text) from None


def _start(site: Site) -> None:
    live_with_parent()
    configure(site, IS_STATIC_SITE=True)


def _write(folder: Path, pages: "list[Target]") -> "list[Target]":
    return _writer(folder).write_pages(pages)


@cache
def _writer(folder: Path) -> "PageWriter":
    from parimutuel.server.static_site.writing import PageWriter

    return PageWriter(folder)
