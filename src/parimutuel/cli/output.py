"""Writing a result's files, and showing it, progress and errors on a terminal."""

import json
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import track

from parimutuel.cli.options import as_flag
from parimutuel.core.errors import Note
from parimutuel.report.text import print_summary

if TYPE_CHECKING:
    from parimutuel.workflows.result import Result


def show_progress(items: Iterable[Any], title: str, total: int) -> Iterator[Any]:
    _announce_compiling()
    yield from track(items, title, total, console=Console(stderr=True), transient=True)


@cache
def _announce_compiling() -> None:
    """Else a first run would seem to hang."""
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, _: Any) -> None:
            event.unregister("numba:compile", self)
            print("Compiling; later runs will start at once.", file=sys.stderr)

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Announcer())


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
    if as_json:
        print(json.dumps(summary.as_data(as_flag), indent=2))
    else:
        console = Console(highlight=False, width=None if sys.stdout.isatty() else 400)
        print_summary(console, summary, as_flag)
