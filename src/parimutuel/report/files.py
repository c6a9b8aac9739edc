"""How a blend's tables were paired and read."""

from dataclasses import replace
from typing import NamedTuple

from parimutuel.blending.blender import MANY_MODELS
from parimutuel.core.errors import Note
from parimutuel.report.summary import Listing, Summary
from parimutuel.targets.reading.scales import SCALES

_FORMS = {
    "scores": "scores, cut to [0, 1]",
    "grades": "a number for the grade",
    **{form: scale.title for form, scale in SCALES.items()},
}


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
    brief = _one_of_each_way(files) if len(files) > MANY_MODELS else None
    title = "How the tables were read"
    summary.listings.append(Listing(title, [header[j] for j in shown], cells, brief=brief))
    summary.data["files"] = {name: model._asdict() for name, model in files.items()}


def _one_of_each_way(files: dict[str, ModelFiles]) -> list[int]:
    first: dict[tuple[str | None, str, bool], int] = {}
    for place, model in enumerate(files.values()):
        first.setdefault((model.read_as, model.matched_by, model.test is None), place)
    return list(first.values())


def _row(name: str, model: ModelFiles) -> list[str | None]:
    form = _FORMS.get(model.read_as or "", model.read_as)
    return [name, model.held_out, model.test, model.column, form, model.matched_by]
