"""A summary as text. Users' text is never markup."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from parimutuel.core.errors import Spelling
from parimutuel.report.summary import Listing, Summary, printable


def print_summary(console: Console, summary: Summary, spell: Spelling) -> None:
    console.print(Text(printable(summary.title), "bold"), soft_wrap=True)
    console.print(Text(printable(summary.lead)), soft_wrap=True)
    for listing in summary.listings:
        console.print(Text(f"\n{printable(listing.title)}", "bold"))
        console.print(_table(listing))
    console.print()
    for line in filter(None, [summary.verdict, *summary.shown_notes(spell)]):
        console.print(Text(printable(line)), soft_wrap=True)


def _table(listing: Listing) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for j, title in enumerate(listing.header):
        table.add_column(Text(printable(title)), justify="right" if j else "left", overflow="fold")
    shown = range(len(listing.rows)) if listing.brief is None else listing.brief
    for t in shown:
        style = "bold" if t == listing.ours else None
        table.add_row(*(Text(printable(cell)) for cell in listing.rows[t]), style=style)
    if len(shown) < len(listing.rows):
        table.add_row(f"and {len(listing.rows) - len(shown):,} more")
    return table
