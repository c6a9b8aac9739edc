"""Showing results, progress and errors on a terminal. Users' text is never markup."""

import json
import math
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from parimutuel.report.summary import Listing, Summary, printable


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


def deliver(summary: Summary, *, as_json: bool, report: Path | None) -> None:
    summary.notes = list(dict.fromkeys(summary.notes))
    if report:
        from parimutuel.report.page import write_report

        write_report(report, summary)
        summary.notes.append(f"Wrote the report to {report}.")
    if as_json:
        print(json.dumps(_plain(summary.data | {"notes": summary.notes}), indent=2))
        return
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 400)
    console.print(Text(printable(summary.title), "bold"), soft_wrap=True)
    console.print(Text(printable(summary.lead)), soft_wrap=True)
    for listing in summary.listings:
        console.print(Text(f"\n{listing.title}", "bold"))
        console.print(_table(listing))
    console.print()
    for line in filter(None, [summary.verdict, *summary.notes]):
        console.print(Text(printable(line)), soft_wrap=True)


def _table(listing: Listing) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for j, title in enumerate(listing.header):
        table.add_column(Text(printable(title)), justify="right" if j else "left", overflow="fold")
    for t, row in enumerate(listing.rows):
        style = "bold" if t == listing.ours else None
        table.add_row(*(Text(printable(cell)) for cell in row), style=style)
    return table


def _plain(value: Any) -> Any:
    """Python's own types, with null for a number that JSON cannot hold."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
