"""The names that a contest's pages show in place of its ids, such as Alabama for 01."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

from parimutuel.inputs.id_names import Names
from parimutuel.server.memory import remembered
from parimutuel.server.models import Blob, Contest, Round, read_bytes, read_ids


def read_names(contest: Contest) -> Names:
    """As they are shown, with no two alike in a column."""
    sha256 = contest.id_names_id

    def read() -> Names:
        return {column: _told_apart(names) for column, names in stored_in(sha256).items()}

    return remembered(("names", sha256), read)


def _told_apart(names: dict[str, str]) -> dict[str, str]:
    counts = Counter(name.casefold() for name in names.values())
    return {
        cell: f"{name} ({cell})" if counts[name.casefold()] > 1 else name
        for cell, name in names.items()
    }


def name_of(names: Names, columns: Sequence[str], cells: Sequence[str]) -> str:
    """A cell that has no name stands for itself."""
    pairs = zip(columns, cells, strict=True)
    return " / ".join(names.get(column, {}).get(cell, cell) for column, cell in pairs)


def stored_in(sha256: str | None) -> Names:
    return json.loads(read_bytes(sha256)) if sha256 else {}


def as_blob(names: Names) -> Blob | None:
    """The caller must be in a transaction."""
    return Blob.of(json.dumps(names, sort_keys=True).encode()).store() if names else None


def asked_cells(contests: Iterable[Contest]) -> dict[str, list[str]]:
    """For each id column, the different cells in all the rounds' questions."""
    cells: dict[str, dict[str, None]] = {}
    rounds = Round.objects.filter(contest__in=contests)
    for sha256 in dict.fromkeys(rounds.values_list("questions", flat=True)):
        questions = read_ids(sha256)
        for column in questions.column_names:
            found = questions[column].unique().to_pylist()
            cells.setdefault(column, {}).update(dict.fromkeys(found))
    return {column: list(found) for column, found in cells.items()}
