"""A job's result, in a form that the terminal, JSON and the HTML report can all show."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from parimutuel.core.errors import Note, Spelling
from parimutuel.report.charts.chart import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Of a brief summary.
_FIRST_NOTES = 6
_LAST_NOTES = 3
_FIRST_WARNINGS = 3


@dataclass(frozen=True)
class Listing:
    """A table of text whose first column holds names. `ours` is the row to stress.

    If `brief` is given, a terminal shows only those rows, and counts the rest.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    ours: int | None = None
    brief: list[int] | None = None


@dataclass(frozen=True)
class Picture:
    """A figure that is no `Chart`, such as bars or a matrix. `draw` takes Matplotlib axes."""

    title: str
    caption: str
    draw: Callable[["Axes"], object]
    height: float  # inches


# It is called only if a report or a plot is asked for.
MakeFigure = Callable[[], Chart | Picture]


@dataclass
class Summary:
    title: str
    lead: str
    listings: list[Listing]
    verdict: str
    data: dict[str, Any]
    figures: list[MakeFigure] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)  # Of what may well spoil the predictions.
    is_brief: bool = False  # Whether a terminal shows only a few notes and warnings.

    def worded_notes(self, spell: Spelling) -> list[str]:
        """The warnings come last, where a terminal leaves them in view."""
        warnings = [f"Warning: {note.word(spell)}" for note in self.warnings]
        notes = [note.word(spell) for note in self.notes]
        return list(dict.fromkeys(notes + warnings))

    def shown_notes(self, spell: Spelling) -> list[str]:
        """The last notes say what was written."""
        notes = list(dict.fromkeys(self.notes))
        warnings = list(dict.fromkeys(self.warnings))
        n_hidden = len(notes[_FIRST_NOTES:-_LAST_NOTES]) + len(warnings[_FIRST_WARNINGS:])
        if not self.is_brief or n_hidden < 2:
            return self.worded_notes(spell)
        del notes[_FIRST_NOTES:-_LAST_NOTES]
        n_warnings = len(warnings[_FIRST_WARNINGS:])
        kinds = f", of which {n_warnings:,} are warnings" if n_warnings else ""
        rest = f"The report and the summary's data have {n_hidden:,} more notes{kinds}."
        shown = replace(self, notes=notes, warnings=warnings[:_FIRST_WARNINGS])
        return [*shown.worded_notes(spell), rest]

    def as_data(self, spell: Spelling) -> dict[str, Any]:
        return plain(self.data | {"notes": self.worded_notes(spell)})


def plain(value: Any) -> Any:
    """Python's own types, with None for a number that JSON cannot hold.

    What is large may be given as a function, so that it is made only if it is asked for.
    """
    if callable(value):
        value = value()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def printable(text: str) -> str:
    """With control characters, which could drive a terminal or break an SVG, spelled out."""
    return "".join(
        char if char.isprintable() else char.encode("unicode_escape").decode() for char in text
    )
