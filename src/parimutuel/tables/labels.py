"""Class labels in a table, and the columns that are named after them."""

import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.arrays import Integers
from parimutuel.core.checks import listed
from parimutuel.tables.header import fold
from parimutuel.tables.names import Names, find_name, is_word, name_key
from parimutuel.tables.numbers import MISSING
from parimutuel.tables.sentinels import count_slips_allowed, is_sentinel
from parimutuel.tables.table import Table

# Among words, "NA" or "None" may well be a class; these never are.
_NEVER_CLASSES = {"", "#n/a", "#na", "<na>", "nan"}
_NO_AND_YES = [("0", "1"), ("-1", "1"), ("no", "yes")]
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d{0,17})(\.0)?")  # Short enough for 64 bits.
_PROBABILITY_OF = re.compile(r"(?i)(?:p|pr|prob|proba|probability|class)[ _.:(]+(.+?)\)?")
_FEW_CLASSES = 20  # So many are allowed, however short the table is.
MAX_CLASSES = 2000
_SENTINEL_GULF = 5

# The name that an array's or a series' only column is given, whatever it holds.
UNNAMED_COLUMN = "0"


def read_labels(table: Table, name: str, if_too_many: str = "") -> tuple[list[str], Integers]:
    """The classes, and each row's position among them, or -1 where it has none."""
    found = Names(table, name)
    classes = [label for label in found.names if fold(label) not in MISSING]
    if any(map(is_word, classes)):
        classes = [label for label in found.names if fold(label) not in _NEVER_CLASSES]
    most_classes = min(MAX_CLASSES, max(_FEW_CLASSES, len(table) / 2))
    if len(classes) > most_classes:
        raise table.fault(
            f"column {name!r} has {len(classes):,} different values in {len(table):,} rows, too "
            f"many to be classes (the limit is half the rows, or {MAX_CLASSES:,})",
            column=name,
            advice=if_too_many,
        )
    doubtful = [label for label in classes if fold(label) in MISSING]
    if doubtful:
        table.note(f"read {listed(doubtful)} as a class; empty those cells if it means missing.")
    found.keep(_without_sentinels(table, name, found, classes))
    found.refuse_twins()
    found.note_slips()
    return found.names, found.positions


def _without_sentinels(table: Table, name: str, found: Names, classes: list[str]) -> list[str]:
    """A rare code such as 99999 is no class, unless other classes are numbers of its size."""
    sizes = {label: abs(float(name_key(label))) for label in classes if not is_word(label)}
    codes = [label for label, size in sizes.items() if is_sentinel(np.array(size))]
    largest = max((size for label, size in sizes.items() if label not in codes), default=0)
    kept = list(classes)
    for code in codes:
        rows = np.flatnonzero(found.positions == found.names.index(code))
        is_rare = len(rows) <= min(count_slips_allowed(len(table)), len(table) / _FEW_CLASSES)
        if is_rare and sizes[code] > _SENTINEL_GULF * largest:
            kept.remove(code)
            text = f"{code!r} is far from the other classes, so it was set aside as an empty cell."
            table.note(text, rows[0], column=table.find(name))
    return kept


def typed_labels(classes: list[str]) -> NDArray[Any]:
    """As whole numbers or truth values, if that is all that they are; else as text."""
    if all(map(_WHOLE_NUMBER.fullmatch, classes)):
        return np.array([int(label.removesuffix(".0")) for label in classes])
    if all(label.lower() in {"true", "false"} for label in classes):
        return np.array([label.lower() == "true" for label in classes])
    return np.array(classes, object)


def find_yes(labels: list[str]) -> str | None:
    """The label for an event that happened, if these are the usual words for no and yes."""
    keys = {name_key(label) for label in labels}
    for no, yes in _NO_AND_YES:
        if keys <= {name_key(no), name_key(yes)}:
            return yes
    return None


def find_named(column: str, classes: list[str]) -> int | None:
    """The class that a lone column of probabilities is named after, as `no` or `proba_no` is."""
    found = find_name(column, classes)
    if found is not None:
        return found
    match = _PROBABILITY_OF.fullmatch(column)
    return find_name(match[1], classes) if match else None


def without_prefix(columns: list[str], classes: list[str]) -> list[str]:
    """Less any prefix that hides their classes, as in proba_cat and proba_dog."""

    def count_unknown(names: list[str]) -> int:
        return sum(find_name(name, classes) is None for name in names)

    shared = os.path.commonprefix(columns)  # noqa: RUF071
    readings = [[name[n:] for name in columns] for n in range(len(shared) + 1)]
    return min(readings, key=count_unknown)
