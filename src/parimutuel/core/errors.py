"""Faults and notes as data, which whoever shows them puts into words."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

# From an option's name, and a value for it or "", to how the user would write them.
Spelling = Callable[[str, str], str]

MOST_FAULTS = 100  # That a refusal lists.
_OPTION = re.compile(r"\{(\w+):?([^}]*)\}")


def as_keyword(option: str, value: str) -> str:
    is_literal = value in {"", "True"} or value.isdigit()
    return f"{option}={value if is_literal else repr(value)}"


@dataclass(frozen=True)
class Note:
    """Something to tell the user, and the place in the input that it is about.

    `advice` names options in braces, as `{ignore}` or `{skip_footer:1}`. It never holds a user's
    text, and `text` never names an option.
    """

    text: str = ""
    source: str | None = None
    line: int | None = None
    column: str | None = None
    advice: str = ""
    unit: str = "line"  # Or "row", in a source that is not text.

    @property
    def option(self) -> str | None:
        found = _OPTION.search(self.advice)
        return found[1] if found else None

    def word(self, spell: Spelling = as_keyword) -> str:
        line = None if self.line is None else f"{self.unit} {self.line}"
        is_named = self.column is None or (line is None and repr(self.column) in self.text)
        column = None if is_named else f"column {self.column!r}"
        place = ", ".join(filter(None, [self.source, line, column]))
        advice = _OPTION.sub(lambda option: spell(option[1], option[2]), self.advice)
        joint = " " if self.text.endswith((".", "?")) else "; "
        return ": ".join(filter(None, [place, joint.join(filter(None, [self.text, advice]))]))


class InputError(ValueError):
    """A table or an option that cannot be used. Each attribute is None where it does not apply.

    Attributes:
        source: The file's path, or for a data frame the name under which it was passed.
        line: The line of a text file, or the row of any other table, counting from 1.
        column: The column's name.
        option: The keyword argument that is at fault, or that would settle the doubt.
    """

    def __init__(self, text: str = "", **where: Any) -> None:
        self._note = note = Note(text, **where)
        self._others: list[Note] = []
        self.source, self.line, self.column = note.source, note.line, note.column
        self.option = note.option
        super().__init__(note.word())

    def __reduce__(self) -> Any:
        return partial(type(self), **vars(self._note)), ()


def note_of(error: InputError) -> Note:
    return error._note


def faults_of(error: InputError) -> list[Note]:
    """Its own note, then those of the other rows that failed the same check."""
    return [error._note, *error._others]


def raise_together(errors: Iterable[InputError]) -> None:
    """Raise the first, if any, with the next few for whoever lists every fault."""
    # One more than is listed shows that the list is not whole.
    if found := list(islice(errors, MOST_FAULTS + 1)):
        found[0]._others = [other._note for other in found[1:]]
        raise found[0]


def advised(error: InputError, advice: str) -> InputError:
    """The same fault, with advice from a caller that knows what the cells were meant to be."""
    return InputError(**vars(replace(error._note, advice=advice)))


class ConvergenceError(RuntimeError):
    """A solver stopped before reaching the accuracy that it promises."""
