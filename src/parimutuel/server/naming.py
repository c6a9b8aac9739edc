"""Checks of the names that people give to things."""

import re
import unicodedata
from collections.abc import Iterable

from parimutuel.server.refusal import Refusal
from parimutuel.tables.header import fold

LONGEST_NAME = 64
_LONGEST_FILE_NAME = 200
# A name that can be part of an address.
IN_ADDRESS = re.compile(rf"\w[\w .:+-]{{0,{LONGEST_NAME - 1}}}")


def check_text(text: str, field: str, longest: int = LONGEST_NAME) -> str:
    """One line of visible characters, trimmed."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if not text or len(text) > longest or not text.isprintable():
        raise Refusal(422, f"Write from 1 to {longest} visible characters.", field)
    return text


def check_address_name(name: str) -> str:
    """For a name that becomes part of an address."""
    name = check_text(name, "name")
    if not IN_ADDRESS.fullmatch(name):
        text = "Start with a letter or a digit, and use only those, spaces and _ . : + -"
        raise Refusal(422, text, "name")
    return name


def require_new(name: str, taken: Iterable[str], what: str) -> None:
    if fold(name) in map(fold, taken):
        raise Refusal(409, f"There is already {what} named {name!r}.", "name")


def file_name(given: str) -> str:
    """Safe to store and to send in a header. The end is kept, since it gives the format."""
    visible = "".join(character for character in given if character.isprintable())
    return visible[-_LONGEST_FILE_NAME:] or "file"
