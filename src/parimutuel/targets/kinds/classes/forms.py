"""A classifier's table as competitors leave it: with spare columns, and as logits or labels."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from scipy.special import expit

from parimutuel.core.arrays import Floats, Integers, softmax
from parimutuel.tables.labels import UNNAMED_COLUMN, find_named, find_yes, without_prefix
from parimutuel.tables.names import Names, find_name, is_word, name_key
from parimutuel.tables.numbers import is_missing
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.classes.columns import read_probabilities
from parimutuel.targets.reading.columns import choose_columns, finite_numbers, only_candidates
from parimutuel.targets.reading.schema import ModelTable, Reading, Schema

if TYPE_CHECKING:
    from parimutuel.targets.kinds.classes import Classes

# A predicted grade is spread over its neighbours by this many steps; the market then rescales it.
_GRADE_SPREAD = 0.8
_MOST_GRADE_STEPS = 1e6  # So that a square cannot overflow.

# The forms that a model's later tables keep, whatever their own values look like.
_FORMS_OF_PROBABILITIES = {"probabilities", "logits", "scores"}
# A regression on 0 and 1 gives scores, which stray no further than this from [0, 1].
_LOWEST_SCORE = -0.75
_HIGHEST_SCORE = 1.75
_MOST_STRAY_VALUES = 2  # So few different values outside [0, 1] are slips, or codes such as -1.
# The share of the rows that logits take outside [0, 1], in several columns and in one.
_SHARE_OUTSIDE = 0.5
_SHARE_OUTSIDE_IF_LONE = 0.25

_FIRST_CELLS = 100
_MOST_ODD_SPELLINGS = 20  # In a column of labels, beyond two for each class.


def read_classifier(
    target: "Classes", table: Table, schema: Schema, columns: list[str], usual: Reading
) -> ModelTable:
    """From those of the candidate `columns` that hold grades, labels or probabilities."""
    classes = target.classes
    truth_column = table.match(schema.truth)
    label_columns = [name for name in columns if holds_labels(table, name, classes)]
    others = [name for name in columns if name not in label_columns and name != truth_column]
    remarks = table.remarks(others)
    columns = [name for name in columns if name not in remarks]
    schema = only_candidates(table, schema, columns)

    lone = _lone_column(table, schema, columns, label_columns)
    if lone and target.reads_grades and not target.is_binary:
        return _read_grades(target, table, lone, has_labels=lone in label_columns)
    if lone in label_columns and not (target.is_binary and are_zero_and_one(table, lone)):
        return read_labels(table, lone, classes)

    # A model may give its likeliest label beside its probabilities.
    likeliest = [name for name in label_columns if not _is_named_for_class(name, columns, classes)]
    if set(columns) - set(likeliest):
        schema = schema.ignoring(likeliest)
    return _read_scores(target, table, schema, usual)


def read_labels(table: Table, column: str, classes: list[str]) -> ModelTable:
    """Probability 1 for each row's label."""
    chosen = _class_positions(table, column, classes)[:, None]
    values = np.where(chosen < 0, np.nan, chosen == np.arange(len(classes)))
    return ModelTable(values, [column], Reading(column, "labels"))


def _read_scores(target: "Classes", table: Table, schema: Schema, usual: Reading) -> ModelTable:
    """Probabilities; or logits or scores, which are turned into them."""
    columns = choose_columns(table, schema, usual.column)
    values = np.array([table.numbers(name) for name in columns]).T
    lone = columns[0] if len(columns) == 1 else None
    form = usual.form if usual.form in _FORMS_OF_PROBABILITIES else _guess_form(values)
    if form == "logits":
        values = expit(values) if lone else softmax(values)
    elif form == "scores" and lone:
        values = np.clip(values, 0, 1)
    if lone == UNNAMED_COLUMN and _is_for_yes(target, table, schema, usual):
        target = replace(target, positive=find_yes(target.known_classes))

    converted = {name: pa.chunked_array([values[:, j]]) for j, name in enumerate(columns)}
    found = read_probabilities(target, table.with_columns(converted), schema, lone)
    return found._replace(reading=Reading(lone, form))


def _read_grades(target: "Classes", table: Table, column: str, *, has_labels: bool) -> ModelTable:
    """A number on the scale of the classes, or of their ranks if they are words."""
    classes = target.known_classes
    if any(map(is_word, classes)):
        scale = np.array(replace(target, classes=classes).ranks, float)
    else:
        scale = np.array([name_key(label) for label in classes], float)
    if has_labels:
        positions = _class_positions(table, column, classes)
        grades = np.where(positions < 0, np.nan, scale[positions])
    else:
        grades = finite_numbers(table, column)

    step = np.median(np.diff(np.sort(scale)))
    distances = (grades[:, None] - scale) / step / _GRADE_SPREAD
    distances = np.clip(distances, -_MOST_GRADE_STEPS, _MOST_GRADE_STEPS)
    values = np.zeros((len(table), len(target.classes)))
    values[:, : len(classes)] = softmax(-(distances**2) / 2)
    values[np.isnan(grades)] = np.nan
    return ModelTable(values, [column], Reading(column, "grades"))


def holds_labels(table: Table, name: str, classes: list[str]) -> bool:
    """Whether a column has some of the classes in it, and else only gaps."""
    keys = set(map(name_key, classes))
    for n_cells in (_FIRST_CELLS, None):  # The first cells usually settle it.
        cells = table.cells(name, n_cells).unique()
        if len(cells) > 2 * len(keys) + _MOST_ODD_SPELLINGS:
            return False
        is_label = np.array([name_key(cell) in keys for cell in cells.to_pylist()])
        if not (is_label | is_missing(cells)).all():
            return False
    return bool(is_label.any())


def _lone_column(
    table: Table, schema: Schema, columns: list[str], label_columns: list[str]
) -> str | None:
    """The only candidate, if any other is the truth's: a copy of it, or left empty for it."""
    truth_column = table.match(schema.truth)
    if truth_column and truth_column in columns and len(columns) == 2:
        is_truth = truth_column in label_columns
        if is_truth or is_missing(table.cells(truth_column)).all():
            columns = [name for name in columns if name != truth_column]
    return columns[0] if len(columns) == 1 else None


def _is_named_for_class(name: str, columns: list[str], classes: list[str]) -> bool:
    """Such a column holds probabilities, even if they are all 0 or 1."""
    bare = without_prefix(columns, classes)[columns.index(name)]
    ending = name.replace(".", "_").rpartition("_")[2]
    return any(find_name(spelling, classes) is not None for spelling in (name, bare, ending))


def are_zero_and_one(table: Table, name: str) -> bool:
    """If so they are probabilities, of whichever class the column is for."""
    cells = table.cells(name).unique()
    spellings = cells.filter(~is_missing(cells)).to_pylist()
    return all(spelling.strip("0.") in {"", "1"} for spelling in spellings)


def _is_for_yes(target: "Classes", table: Table, schema: Schema, usual: Reading) -> bool:
    """Whether a lone column called 0 can be taken for the class 1, and not for the class 0."""
    classes = target.known_classes
    yes = find_yes(classes)
    if target.positive is not None or not target.is_binary or yes is None:
        return False
    if schema.is_held_out or usual.column == UNNAMED_COLUMN:
        return True  # `check_unnamed_columns` holds that reading against the truth.
    if usual.column is None:
        # The model had a column for each class, so a real header 0 may be the first of them.
        return table.is_numbered
    usual_class = find_named(usual.column, classes)
    return usual_class is None or usual_class == find_name(yes, classes)


def _guess_form(values: Floats) -> str:
    """A few wild cells, or one wild column, are a fault in probabilities, and not another form."""
    has_gap = np.isnan(values).any(axis=1)
    if has_gap.any():
        values = values[~has_gap]
    outside = (values < 0) | (values > 1)
    if not outside.any():
        return "probabilities"

    if values.shape[1] > 1:
        in_every_column = outside.any(axis=0).all()
        in_most_rows = outside.any(axis=1).mean() > _SHARE_OUTSIDE
        are_logits = in_every_column and in_most_rows and values.min() < 0
        return "logits" if are_logits else "probabilities"
    if values.min() >= _LOWEST_SCORE and values.max() <= _HIGHEST_SCORE:
        return "scores" if _are_varied(values[outside]) else "probabilities"
    are_logits = _are_varied(values[values < 0]) and outside.mean() > _SHARE_OUTSIDE_IF_LONE
    return "logits" if are_logits else "probabilities"


def _are_varied(values: Floats) -> bool:
    return len(np.unique(values)) > _MOST_STRAY_VALUES


def _class_positions(table: Table, column: str, classes: list[str]) -> Integers:
    """Each row's position among the classes, or -1."""
    found = Names(table, column)
    places = [find_name(name, classes) for name in found.names]
    return np.array([-1 if k is None else k for k in places])[found.positions]
