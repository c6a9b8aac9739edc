"""Anyone's text as a name that every file system and host takes, and that needs no escaping."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

_LONGEST_FOLDER = 48  # So that a whole path stays within the 260 characters of Windows.
_LONGEST_FILE = 72
_HASH_DIGITS = 8
_BEFORE_HASH = "--"  # No plain name has this.
# In lower case, since many file systems take "US" and "us" for one name.
_PLAIN = re.compile(r"[a-z0-9]+([_-][a-z0-9]+)*")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def folder_name(texts: Sequence[str]) -> str:
    """Different texts get different names. A name depends on nothing else, so it never changes.

    >>> folder_name(["2024-01-06"]), folder_name(["06", "adult"]), folder_name(["São Tomé"])
    ('2024-01-06', '06+adult', 'sao-tome--28cd0143')
    """
    joined = "+".join(texts)
    are_plain = all(map(_PLAIN.fullmatch, texts))
    if are_plain and len(joined) <= _LONGEST_FOLDER and not _WINDOWS_DEVICE.fullmatch(joined):
        return joined
    digest = hashlib.sha256(ascii(list(texts)).encode()).hexdigest()[:_HASH_DIGITS]
    readable = _shortened(_in_ascii(joined).lower(), _LONGEST_FOLDER - len(_BEFORE_HASH + digest))
    return f"{readable or 'x'}{_BEFORE_HASH}{digest}"


def download_name(given: str) -> str:
    """Two may be the same, so each needs a folder of its own.

    >>> download_name("flu-2024-01-06-São Tomé-forecast.csv")
    'flu-2024-01-06-Sao-Tome-forecast.csv'
    """
    stem, _, ending = given.rpartition(".")
    stem = _shortened(_in_ascii(stem), _LONGEST_FILE)
    if not stem or _WINDOWS_DEVICE.fullmatch(stem):
        stem = "file"
    return f"{stem}.{_in_ascii(ending)}"


def _in_ascii(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text)
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return "-".join(re.findall(r"[A-Za-z0-9]+(?:_[A-Za-z0-9]+)*", unaccented))


def _shortened(text: str, longest: int) -> str:
    """Most of what is kept is the end, where the names in one hub differ."""
    if len(text) <= longest:
        return text
    n_first = longest // 4
    n_last = longest - n_first - 1
    return f"{text[:n_first].rstrip('-')}-{text[-n_last:].lstrip('-')}"
