"""Columns of names, such as classes, keys and experts, which stay the text that the user wrote."""

import re
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches
from fnmatch import fnmatchcase
from unicodedata import normalize

import numpy as np

from parimutuel.core.arrays import Integers
from parimutuel.tables.header import fold
from parimutuel.tables.table import Table

# What two spellings of one name share: its value if it is a number, or else its folded text.
NameKey = Decimal | str

_BOOLEANS = {"false": "0", "true": "1"}

# The search for typing slips compares only so many rare names with so many common ones.
_MOST_SLIPS = 20
_MOST_COMPARED = 2000
_TIMES_AS_COMMON = 5  # How much more often than a slip the name that was meant occurs.
_MOST_REPEATS_OF_SLIP = 2
_LEAST_SIMILARITY = 0.75


def name_key(name: str) -> NameKey:
    """What two spellings of one name share: `1`, `1.0` and `True`, or `Yes` and `yes`."""
    name = _BOOLEANS.get(name.lower(), name)
    try:
        number = Decimal(name.replace(",", "."))
    except InvalidOperation:
        return fold(name)
    return number if number.is_finite() else fold(name)


def is_word(name: str) -> bool:
    """Whether a name is neither a number nor a truth value."""
    return isinstance(name_key(name), str)


def find_name(name: str, names: list[str]) -> int | None:
    """The one that a name stands for: its exact spelling, or else the only one like it."""
    if name in names:
        return names.index(name)
    alike = [k for k, other in enumerate(names) if name_key(other) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def matching(pattern: str, names: list[str]) -> list[str]:
    """The name that this is, or else those that it matches, where * stands for any letters."""
    found = find_name(pattern, names)
    if found is not None:
        return [names[found]]
    return [name for name in names if fnmatchcase(fold(name), fold(pattern))]


def in_order(names: Iterable[str]) -> list[str]:
    """Numbers by value, then words."""

    def sort_key(name: str) -> tuple[bool, NameKey, str]:
        key = name_key(name)
        return isinstance(key, str), key, name

    return sorted(names, key=sort_key)


class Names:
    """A column's different names, in order, and each row's position among them."""

    def __init__(self, table: Table, column: str) -> None:
        self._table = table
        self._column = column
        encoded = table.encoded(column)
        # An accent typed as a separate mark looks the same, so it takes the spelling seen first.
        first_spellings: dict[str, str] = {}
        self.names = [
            first_spellings.setdefault(normalize("NFC", name), name)
            for name in encoded.dictionary.to_pylist()
        ]
        self.positions = np.asarray(encoded.indices)
        self.keep(first_spellings.values())

    def keep(self, names: Iterable[str]) -> None:
        """The rows with any other name get the position -1."""
        place = {name: k for k, name in enumerate(in_order(names))}
        new_positions = [place.get(name, -1) for name in self.names]
        new_positions.append(-1)  # So that a row at -1 stays there.
        self.names = list(place)
        self.positions = np.array(new_positions, np.intp)[self.positions]

    def refuse_twins(self) -> None:
        """`Yes` and `yes` are one name typed two ways; `a` and `A`, or `01` and `1`, may be two."""
        commonest_spellings: dict[NameKey, str] = {}
        for k in np.argsort(-self._counts(), kind="stable"):
            name = self.names[k]
            twin = commonest_spellings.setdefault(name_key(name), name)
            are_single_letters = max(len(name), len(twin)) <= 1
            are_alike_but_for_zeros = name.lstrip("0") == twin.lstrip("0")
            if not are_single_letters and not are_alike_but_for_zeros:
                reason = f"differs from {twin!r} only in spelling; write them alike"
                self._table.refuse(self.positions == k, self._column, reason)

    def note_slips(self) -> None:
        """Note each rare name that is nearly a common one."""
        counts = self._counts()
        for k in np.argsort(counts, kind="stable")[:_MOST_SLIPS]:
            commoner = np.flatnonzero(counts >= _TIMES_AS_COMMON * counts[k])[:_MOST_COMPARED]
            name = self.names[k]
            meant = _find_meant(name, counts[k], [self.names[j] for j in commoner])
            if meant is not None:
                text = f"{name!r} is nearly {meant!r}, but was kept apart."
                first_row = np.argmax(self.positions == k)
                self._table.note(text, first_row, column=self._column)

    def _counts(self) -> Integers:
        return np.bincount(self.positions[self.positions >= 0], minlength=len(self.names))


def _find_meant(name: str, count: int, common_names: list[str]) -> str | None:
    """The common name that this one may be a slip for. Digits that differ are taken to be meant."""
    folded = fold(name)
    spellings = {fold(common): common for common in common_names}
    # A name that recurs is a slip only if it differs in no more than case or spacing.
    cutoff = _LEAST_SIMILARITY if count <= _MOST_REPEATS_OF_SLIP else 1
    closest = get_close_matches(folded, spellings, n=1, cutoff=cutoff)
    if closest and len(folded) > 1 and _digits(closest[0]) == _digits(folded):
        return spellings[closest[0]]
    return None


def _digits(name: str) -> str:
    return re.sub(r"\D", "", name)


def read_names(table: Table, column: str) -> tuple[list[str], Integers]:
    """For a column that may have no gaps."""
    found = Names(table, column)
    if "" in found.names:
        table.filled(column)
    found.refuse_twins()
    found.note_slips()
    return found.names, found.positions
