"""The worker's process, which lives exactly as long as the server does."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from multiprocessing.process import BaseProcess

from parimutuel.server.runtime.settings import Site, configure

_CHECK_EVERY = 1  # seconds

logger = logging.getLogger(__name__)


class WorkerProcess:
    """While this is entered, the process is started again whenever it dies."""

    def __init__(self, site: Site, name: str) -> None:
        self._site = site
        self._name = name
        self._lock = threading.Lock()
        self._is_wanted = True

    def __enter__(self) -> None:
        self._process = self._start()
        threading.Thread(target=self._watch, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_wanted = False
            self._process.kill()  # Its work can be cut off anywhere.
        self._process.join()

    def _start(self) -> BaseProcess:
        context = multiprocessing.get_context("spawn")
        process = context.Process(target=_work, args=(self._site, self._name))
        process.start()
        return process

    def _watch(self) -> None:
        while True:
            time.sleep(_CHECK_EVERY)
            with self._lock:
                if self._is_wanted and not self._process.is_alive():
                    logger.error("The worker ended (%s); starting another", self._process.exitcode)
                    self._process = self._start()


def _work(site: Site, name: str) -> None:
    live_with_parent()
    configure(site)
    # Models can be imported only once Django has its settings.
    from parimutuel.server.worker import heartbeats

    with heartbeats.beating(name):
        from parimutuel.server.worker.loop import keep_working

        keep_working(name)


def live_with_parent() -> None:
    """This process leaves Ctrl-C to its parent, and ends if that one is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
