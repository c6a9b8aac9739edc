"""Finding the header among a table's first rows, and matching names loosely."""

import re
import unicodedata
from collections.abc import Collection, Sequence

SEARCHED_ROWS = 100
_HORIZON_WORDS = ("horizon", "lead", "ahead")  # A column with one in its name may be a horizon.
# "lead" means a horizon only at the name's end or before a unit of time: not in lead_source.
_OTHER_LEAD = re.compile(r"lead(?![\W_]*($|time|step|min|h$|hr|hour|day|wk|week|month|year))")


def fold(name: str) -> str:
    """A name without the differences that people do not mean: case, spacing, Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


def is_horizon_name(name: str) -> bool:
    name = _OTHER_LEAD.sub("", fold(name))
    return name in {"h", "step"} or any(word in name for word in _HORIZON_WORDS)


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, int]:
    """The header's position, and how many of the expected names it holds.

    It is the first row with the most of those names, passing over a title of one cell.
    """
    wanted = {fold(name) for name in expected}
    first = [fold(cell) for row in rows[:1] for cell in row if cell.strip()]
    if wanted and wanted <= set(first) and len(first) > 1:
        return 0, len(wanted)  # As in most files, and no later row can do better.
    found = [len(wanted & {fold(cell) for cell in row}) for row in rows]
    if not any(found):
        return _first_below_title(rows), 0
    best = max(range(len(rows)), key=lambda t: (found[t], _count_filled(rows[t]) > 1))
    return best, found[best]


def _count_filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _first_below_title(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is more than half as full as the fullest."""
    counts = []
    for row in rows:
        count = _count_filled(row)
        # An index's column may have no name.
        lacks_only_first = count > 0 and count == len(row) - 1 and not row[0]
        counts.append(len(row) if lacks_only_first else count)
    return next((t for t, count in enumerate(counts) if 2 * count > max(counts)), 0)
