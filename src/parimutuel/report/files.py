"""How a blend's tables were paired and read."""

from dataclasses import replace
from typing import NamedTuple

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
    merged = []
    for note, named in sources.items():
        if len(named) >= 3:
            merged.append(replace(note, source=f"{named[0]} and {len(named) - 1} more"))
        else:
            merged += [replace(note, source=source or None) for source in named]
    return merged


def add_files(summary: Summary, files: dict[str, ModelFiles]) -> None:
    header = ["", "Held out", "Test", "Column", "Read as", "Rows by"]
    rows = [_row(name, model) for name, model in files.items()]
    shown = [j for j in range(len(header)) if any(row[j] for row in rows)]
    cells = [[row[j] or "" for j in shown] for row in rows]
    summary.listings.append(Listing("How the tables were read", [header[j] for j in shown], cells))
    summary.data["files"] = {name: model._asdict() for name, model in files.items()}


def _row(name: str, model: ModelFiles) -> list[str | None]:
    form = _FORMS.get(model.read_as or "", model.read_as)
    return [name, model.held_out, model.test, model.column, form, model.matched_by]
