"""Class labels of any type, and their positions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.arrays import Integers
from parimutuel.core.checks import find_missing, listed, refuse_first

MAX_CLASSES = 100_000


def as_labels(labels: Any, name: str = "y") -> NDArray[Any]:
    """A one-dimensional array that keeps each label's type."""
    if isinstance(labels, list | tuple):
        kinds = {type(label) for label in labels}
        # NumPy would turn [1, "a"] into text, and tuples into a second axis.
        if len(kinds) > 1 or tuple in kinds:
            return np.fromiter(labels, dtype=object, count=len(labels))
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one label a row, but has shape {array.shape}")
    return array


def check_classes(classes: Any) -> NDArray[Any]:
    labels = as_labels(classes, "classes")
    if len(labels) > MAX_CLASSES:
        raise ValueError(f"there are {len(labels):,} classes; the limit is {MAX_CLASSES:,}")
    if len(set(labels.tolist())) != len(labels):
        raise ValueError(f"classes must not repeat: {listed(labels)}")
    return labels


def distinct(labels: NDArray[Any], first_row: int = 0) -> NDArray[Any]:
    """The labels that occur, sorted. Errors count rows from `first_row`."""
    refuse_missing(labels, "label", first_row)
    try:
        return np.unique(labels)
    except TypeError:
        raise ValueError("the labels in y cannot be sorted; give their order as classes") from None


def positions(
    labels: NDArray[Any], classes: NDArray[Any] | Sequence[Any], first_row: int = 0
) -> Integers:
    """Each label's place among the classes. Errors count rows from `first_row`."""
    refuse_missing(labels, "label", first_row)
    classes = as_labels(classes)
    if labels.dtype.kind == classes.dtype.kind in "mM":  # `tolist` gives a type for each unit.
        unit = np.result_type(labels, classes)
        labels, classes = labels.astype(unit), classes.astype(unit)
    place = {label: k for k, label in enumerate(classes.tolist())}
    found = np.fromiter((place.get(label, -1) for label in labels.tolist()), np.intp, len(labels))
    refuse_first(
        found < 0,
        lambda t: (
            f"row {first_row + t} has the label {listed(labels[t : t + 1])}, "
            f"which is not one of the classes {listed(classes)}"
        ),
    )
    return found


def refuse_missing(values: NDArray[Any], what: str, first_row: int = 0) -> None:
    refuse_first(
        find_missing(values),
        lambda t, *_: f"the {what} of row {first_row + t} is missing (NaN or None)",
    )
