"""Class labels in a table, which stay the text that the user wrote."""

import os
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pyarrow.compute as pc

from parimutuel.core.arrays import Integers
from parimutuel.core.checks import listed
from parimutuel.tables.header import fold
from parimutuel.tables.numbers import MISSING
from parimutuel.tables.table import Table

# Among words, "NA" or "None" may well be a class; these never are.
_NEVER_CLASSES = {"", "#n/a", "#na", "<na>", "nan"}
_NO_AND_YES = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes")]
MAX_CLASSES = 2000


def label_key(label: str) -> Any:
    """What two spellings of one label share: `1` and `1.0`, or `Yes` and `yes`."""
    try:
        number = Decimal(label.replace(",", "."))
    except InvalidOperation:
        return fold(label)
    return number if number.is_finite() else fold(label)


def find_class(name: str, classes: list[str]) -> int | None:
    """The class that a name stands for: its exact spelling, or else the only one like it."""
    if name in classes:
        return classes.index(name)
    alike = [k for k, label in enumerate(classes) if label_key(label) == label_key(name)]
    return alike[0] if len(alike) == 1 else None


def find_yes(labels: list[str]) -> str | None:
    """The label for an event that happened, if these are the usual words for no and yes."""
    keys = {label_key(label) for label in labels}
    return next((yes for no, yes in _NO_AND_YES if keys <= {label_key(no), label_key(yes)}), None)


def without_prefix(columns: list[str], classes: list[str]) -> list[str]:
    """Less any prefix that hides their classes, as in proba_cat and proba_dog."""
    shared = os.path.commonprefix(columns)  # noqa: RUF071
    readings = [[name[n:] for name in columns] for n in range(len(shared) + 1)]
    return min(readings, key=lambda names: [find_class(it, classes) for it in names].count(None))


def in_order(labels: Iterable[str]) -> list[str]:
    """Numbers by value, then words."""
    return sorted(labels, key=lambda it: (isinstance(key := label_key(it), str), key, it))


def read_names(table: Table, name: str) -> tuple[list[str], Integers]:
    """The different names in a column without gaps, and each row's position among them."""
    encoded = pc.dictionary_encode(table.filled(name).combine_chunks())
    names = in_order(encoded.dictionary.to_pylist())
    positions = _positions(encoded, names)
    _refuse_twins(table, name, names, positions)
    return names, positions


def _positions(encoded: Any, names: list[str]) -> Integers:
    place = {label: k for k, label in enumerate(names)}
    codes = np.array([place.get(label, -1) for label in encoded.dictionary.to_pylist()], np.intp)
    return codes[np.asarray(encoded.indices)]


def read_labels(table: Table, name: str) -> tuple[list[str], Integers]:
    """The classes, and each row's position among them, or -1 where it has none."""
    encoded = pc.dictionary_encode(table.cells(name).combine_chunks())
    spellings: list[str] = encoded.dictionary.to_pylist()
    plain = [label for label in spellings if fold(label) not in MISSING]
    are_words = any(
        isinstance(label_key(it), str) and fold(it) not in {"true", "false"} for it in plain
    )
    if are_words or len(plain) < 2:
        plain = [label for label in spellings if fold(label) not in _NEVER_CLASSES]
    classes = in_order(plain)
    if doubtful := [label for label in classes if fold(label) in MISSING]:
        table.notes.append(
            f"{table.path}: read {listed(doubtful)} as a class; "
            "empty those cells if it means missing."
        )
    y = _positions(encoded, classes)
    _refuse_twins(table, name, classes, y)
    if len(classes) > MAX_CLASSES or len(classes) > max(20, len(y) / 2):
        raise ValueError(
            f"{table.path}: column {name!r} has {len(classes):,} different values in {len(y):,} "
            f"rows, too many to be classes (the limit is half the rows, or {MAX_CLASSES:,})"
        )
    return classes, y


def _refuse_twins(table: Table, name: str, classes: list[str], y: Integers) -> None:
    """`Yes` and `yes` are one class typed two ways; `a` and `A`, or `01` and `1`, may be two."""
    counts = np.bincount(y[y >= 0], minlength=len(classes))
    seen: dict[Any, int] = {}
    for k in np.argsort(-counts, kind="stable"):
        twin = seen.setdefault(label_key(classes[k]), int(k))
        label, other = classes[k], classes[twin]
        if max(len(label), len(other)) > 1 and label.lstrip("0") != other.lstrip("0"):
            reason = f"differs from {other!r} only in spelling; write them alike"
            raise table.fault(np.argmax(y == k), name, reason)
