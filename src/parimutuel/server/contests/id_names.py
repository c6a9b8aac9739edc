"""The names that a contest's pages show in place of its ids, such as Alabama for 01."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

import pyarrow as pa

from parimutuel.core.checks import plural
from parimutuel.inputs.id_names import Names, as_columns
from parimutuel.server.contests import answer_files
from parimutuel.server.memory import remembered
from parimutuel.server.models import Contest, read_bytes
from parimutuel.tables.header import fold
from parimutuel.tables.write import csv_bytes


def read_names(contest: Contest) -> Names:
    """As they are shown, with no two alike in a column."""
    sha256 = contest.id_names_id

    def read() -> Names:
        return {column: _told_apart(names) for column, names in stored_in(sha256).items()}

    return remembered(("names", sha256), read)


def _told_apart(names: dict[str, str]) -> dict[str, str]:
    counts = Counter(map(fold, names.values()))
    return {
        cell: f"{name} ({cell})" if counts[fold(name)] > 1 else name for cell, name in names.items()
    }


def name_of(names: Names, columns: Sequence[str], cells: Sequence[str]) -> str:
    """A cell that has no name stands for itself."""
    pairs = zip(columns, cells, strict=True)
    return " / ".join(names.get(column, {}).get(cell, cell) for column, cell in pairs)


def stored_in(sha256: str | None) -> Names:
    return json.loads(read_bytes(sha256)) if sha256 else {}


def of_all(contests: Iterable[Contest]) -> Names:
    """As they were given. Where two contests differ, the earlier one's."""
    merged: Names = {}
    for contest in contests:
        for column, names in stored_in(contest.id_names_id).items():
            merged[column] = names | merged.get(column, {})
    return merged


def as_csv(contests: Iterable[Contest]) -> bytes | None:
    names = of_all(contests)
    return csv_bytes(answer_files.id_columns(pa.table(as_columns(names)))) if names else None


def describe(names: Names) -> str:
    counts = [f"{plural(len(own), 'name')} for {column!r}" for column, own in names.items()]
    return " and ".join(counts)
