"""Writing a result's files, and showing it, progress and errors on a terminal."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console
from rich.progress import track

from parimutuel.cli.options import as_flag
from parimutuel.core.errors import Note
from parimutuel.report.text import print_summary

if TYPE_CHECKING:
    from parimutuel.report.summary import Summary
    from parimutuel.workflows.result import Result

_Item = TypeVar("_Item")
_PIPED_WIDTH = 400  # So wide that no table is folded.


def show_progress(items: Iterable[_Item], title: str, total: int | None) -> Iterator[_Item]:
    # With no length to find, the bar pulses.
    yield from track(iter(items), title, total, console=Console(stderr=True), transient=True)


class _Announcer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        self.setLevel(logging.CRITICAL)  # Once is enough.
        print(record.getMessage(), file=sys.stderr)


def announce_compiling() -> None:
    """Else a run that compiles would seem to hang."""
    logger = logging.getLogger("parimutuel.compiling")
    logger.handlers = [_Announcer()]
    logger.propagate = False
    logger.setLevel(logging.INFO)


def deliver(
    result: "Result",
    *,
    as_json: bool,
    report: Path | None,
    out: Path | None = None,
    rows_are: str = "rows",
    save: Path | None = None,
) -> None:
    summary = result._summary
    if out and result._columns:
        summary.notes += result._write(out)
        summary.notes.append(Note(f"Wrote {len(result._columns[0].values):,} {rows_are} to {out}."))
    if save and result._save_model:
        result._save_model(save)
        summary.notes.append(Note(f"Saved the blend to {save}."))
    if report:
        from parimutuel.report.page import write_report

        write_report(report, summary, as_flag)
        summary.notes.append(Note(f"Wrote the report to {report}."))
    show(summary, as_json=as_json)


def show(summary: "Summary", *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary.as_data(as_flag), indent=2))
    else:
        console = Console(highlight=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH)
        print_summary(console, summary, as_flag)
