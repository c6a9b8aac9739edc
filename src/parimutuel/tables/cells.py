"""What the parsers of a column share: how they point to faulty cells."""

import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Mask


class CellError(Exception):
    """A fault in these cells of a column; the table adds the source, lines and column."""

    def __init__(self, faulty: Mask, reason: str, advice: str = "") -> None:
        super().__init__(reason)
        self.faulty = faulty
        self.reason = reason
        self.advice = advice


def refuse_cells(faulty: Mask, reason: str, advice: str = "") -> None:
    if faulty.any():
        raise CellError(faulty, reason, advice)


def all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    """The first cells usually settle it."""
    parts = cells[:100], cells
    return all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in parts)
