"""Columns of names, such as classes, keys and experts, which stay the text that the user wrote."""

import re
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow.compute as pc

from parimutuel.core.arrays import Integers
from parimutuel.tables.header import fold
from parimutuel.tables.table import Table

_MOST_SLIPS, _MOST_COMPARED = 20, 2000


def name_key(name: str) -> Any:
    """What two spellings of one name share: `1`, `1.0` and `True`, or `Yes` and `yes`."""
    name = {"false": "0", "true": "1"}.get(name.lower(), name)
    try:
        number = Decimal(name.replace(",", "."))
    except InvalidOperation:
        return fold(name)
    return number if number.is_finite() else fold(name)


def find_name(name: str, names: list[str]) -> int | None:
    """The one that a name stands for: its exact spelling, or else the only one like it."""
    if name in names:
        return names.index(name)
    alike = [k for k, other in enumerate(names) if name_key(other) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def in_order(names: Iterable[str]) -> list[str]:
    """Numbers by value, then words."""
    return sorted(names, key=lambda it: (isinstance(key := name_key(it), str), key, it))


class Names:
    """A column's different names, in order, and each row's position among them."""

    def __init__(self, table: Table, column: str) -> None:
        self._table, self._column = table, column
        encoded = pc.dictionary_encode(table.cells(column).combine_chunks())
        # An accent typed as a separate mark looks the same, so it takes the spelling seen first.
        first: dict[str, str] = {}
        given = [
            first.setdefault(normalize("NFC", it), it) for it in encoded.dictionary.to_pylist()
        ]
        self.names, self.positions = given, np.asarray(encoded.indices)
        self.keep(first.values())

    def keep(self, names: Iterable[str]) -> None:
        """The rows with any other name get the position -1."""
        place = {name: k for k, name in enumerate(in_order(names))}
        moved = np.array([*(place.get(name, -1) for name in self.names), -1], np.intp)
        self.names, self.positions = list(place), moved[self.positions]

    def refuse_twins(self) -> None:
        """`Yes` and `yes` are one name typed two ways; `a` and `A`, or `01` and `1`, may be two."""
        seen: dict[Any, str] = {}
        for k in np.argsort(-self._counts(), kind="stable"):
            name = self.names[k]
            twin = seen.setdefault(name_key(name), name)
            if max(len(name), len(twin)) > 1 and name.lstrip("0") != twin.lstrip("0"):
                reason = f"differs from {twin!r} only in spelling; write them alike"
                self._table.refuse(self.positions == k, self._column, reason)

    def note_slips(self) -> None:
        """A rare name that is nearly a common one. Numbers that differ are taken to be meant."""
        counts = self._counts()
        for k in np.argsort(counts, kind="stable")[:_MOST_SLIPS]:
            rivals = np.flatnonzero(counts >= 5 * counts[k])[:_MOST_COMPARED]
            common, own = {fold(self.names[j]): self.names[j] for j in rivals}, fold(self.names[k])
            for like in get_close_matches(own, common, 1, 0.75 if counts[k] <= 2 else 1):
                if len(own) > 1 and re.sub(r"\D", "", like) == re.sub(r"\D", "", own):
                    text = f"{self.names[k]!r} is nearly {common[like]!r}, but was kept apart."
                    self._table.note(text, np.argmax(self.positions == k), column=self._column)

    def _counts(self) -> Integers:
        return np.bincount(self.positions[self.positions >= 0], minlength=len(self.names))


def read_names(table: Table, column: str) -> tuple[list[str], Integers]:
    """For a column that may have no gaps."""
    table.filled(column)
    found = Names(table, column)
    found.refuse_twins()
    found.note_slips()
    return found.names, found.positions
