"""Numbers that a comma has split into two cells, in a file whose cells are between commas."""

import re
from collections.abc import Sequence
from itertools import pairwise

from parimutuel.tables.source import Grid, Source

_SPLIT_NUMBER = re.compile(r"[-+]?\d+,\d+(\.\d+)?([eE][-+]?\d+)?%?")
_INSPECTED_ROWS = 100


def advice_on_split_number(cells: Sequence[str], separator: str | None) -> str:
    """The end of a message about a row with too many cells; empty if no number can be the cause."""
    joined = [f"{whole.strip()},{rest.rstrip()}" for whole, rest in pairwise(cells)]
    numbers = [text for text in joined if _SPLIT_NUMBER.fullmatch(text)]
    if separator != "," or not numbers:
        return ""
    return (
        f"; if {numbers[-1][:30]!r} is one number, write numbers with a decimal point and no "
        "comma, or put semicolons between the cells"
    )


def refuse_split_numbers(source: Source, grid: Grid) -> None:
    """If most rows have a decimal comma, it is the header that looks too short."""
    n_named = max((j + 1 for j, name in enumerate(grid.header) if name.strip()), default=0)
    if grid.separator != "," or n_named >= len(grid.columns):
        return
    columns = [column[:_INSPECTED_ROWS].to_pylist() for column in grid.columns]
    for line, *cells in zip(grid.lines, *columns, strict=False):
        advice = advice_on_split_number(cells, grid.separator)
        if advice and any(cells[n_named:]):
            text = f"the header has {n_named} cells, but this row has {len(cells)}{advice}"
            raise source.fault(text, line=int(line))
