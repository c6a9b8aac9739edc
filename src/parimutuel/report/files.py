"""How a blend's tables were paired and read."""

from dataclasses import replace
from typing import Any, NamedTuple

from parimutuel.core.errors import Note
from parimutuel.report.summary import Listing, Summary

_FORMS = {"scores": "scores, cut to [0, 1]", "grades": "a number for the grade"}


class ModelFiles(NamedTuple):
    held_out: str | None
    test: str | None
    column: str | None
    read_as: str | None
    matched_by: str


def merge_alike(notes: list[Note]) -> list[Note]:
    """What was said of three tables or more is said once."""
    sources: dict[Note, list[str]] = {}
    for note in dict.fromkeys(notes):
        sources.setdefault(replace(note, source=None), []).append(note.source or "")
    return [
        replace(note, source=source or None)
        for note, named in sources.items()
        for source in (named if len(named) < 3 else [f"{named[0]} and {len(named) - 1} more"])
    ]


def add_files(summary: Summary, files: dict[str, ModelFiles]) -> None:
    def row(name: str, it: ModelFiles) -> list[Any]:
        form = _FORMS.get(it.read_as or "", it.read_as)
        return [name, it.held_out, it.test, it.column, form, it.matched_by]

    header = ["", "Held out", "Test", "Column", "Read as", "Rows by"]
    rows = [row(*it) for it in files.items()]
    shown = [j for j in range(len(header)) if any(it[j] for it in rows)]
    cells = [[it[j] or "" for j in shown] for it in rows]
    summary.listings.append(Listing("How the tables were read", [header[j] for j in shown], cells))
    summary.data["files"] = {name: it._asdict() for name, it in files.items()}
