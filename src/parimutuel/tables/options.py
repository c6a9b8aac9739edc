"""What a user can say about a file that is ambiguous."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name; None means not given."""

    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    skip_footer: int | None = None


class CellError(Exception):
    """A fault in one cell of a column; the table adds the file, line and column."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(reason)
        self.row = row
