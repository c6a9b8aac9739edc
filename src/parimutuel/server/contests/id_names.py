"""What the cells of a contest's id columns are called, such as Alabama for the location 01."""

import json
from collections.abc import Sequence

from parimutuel.server.memory import remembered
from parimutuel.server.models import Contest, read_bytes

Names = dict[str, dict[str, str]]  # By column, and then by cell.


def read_names(contest: Contest) -> Names:
    sha256 = contest.id_names_id
    return remembered(("names", sha256), lambda: json.loads(read_bytes(sha256))) if sha256 else {}


def name_of(names: Names, columns: Sequence[str], cells: Sequence[str]) -> str:
    """A cell that has no name stands for itself."""
    pairs = zip(columns, cells, strict=True)
    return " / ".join(names.get(column, {}).get(cell, cell) for column, cell in pairs)
