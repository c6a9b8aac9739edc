"""One model's table as competitors leave it: with spare columns, and as logits or labels.

It is turned into what `read_predictions` takes. That too depends on the table and the schema alone.
"""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit

from parimutuel.core.arrays import Floats, Integers, softmax
from parimutuel.core.checks import listed, plural
from parimutuel.inputs.blend.affixes import is_bookkeeping, is_truth_name, pairing_key
from parimutuel.inputs.blend.predictions import (
    Predictions,
    Schema,
    array_order,
    choose_columns,
    is_old_index,
    read_predictions,
)
from parimutuel.inputs.labels import UNNAMED_COLUMN, find_named, find_yes, without_prefix
from parimutuel.inputs.names import Names, find_name, is_word, name_key
from parimutuel.tables.header import fold
from parimutuel.tables.numbers import is_missing
from parimutuel.tables.table import Table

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

# A number is wild if it lies this many times the size of the rest beyond them.
_WILD_FACTOR = 1e6
_LEAST_SIZE = 1000
_TAIL = 0.02  # The share at each end that does not count among the rest.
_LEAST_ROWS_TO_JUDGE = 10
_INFINITIES = [
    sign + word for sign in ("", "+", "-") for word in ("inf", "Inf", "INF", "Infinity", "∞")
]


class Reading(NamedTuple):
    """How a model's table was read, and so how its next one will be."""

    column: str | None = None  # If it had only one.
    form: str | None = None  # numbers, probabilities, logits, scores, labels or grades


def read_model(table: Table, schema: Schema, usual: Reading) -> tuple[Predictions, Reading]:
    """`usual` is how the same model's earlier table was read, if it has one."""
    table, columns = _name_numbered_columns(table, schema)
    if schema.variables:
        return _read_label_sets(table, schema, columns), Reading(None, "probabilities")
    if schema.targets:
        return _read_targets(table, schema, columns), Reading(None, "numbers")

    target_column = table.match(schema.target)
    spare = [name for name in table.names if name not in columns and name != target_column]
    schema = _ignoring(schema, spare)
    if schema.classes is not None:
        return _read_classifier(table, schema, columns, usual)
    (column,) = choose_columns(table, schema, usual.column)
    values = _numbers_without_wild(table, column)
    return Predictions(values, None, [column]), Reading(column, "numbers")


def candidates(table: Table, schema: Schema) -> list[str]:
    """The columns that may be predictions. Folds and truths are, only if nothing else is."""
    taken = {fold(name) for name in (schema.id, *schema.ignored)}
    names = [name for name in table.names if fold(name) not in taken]
    names = [name for name in names if not is_old_index(table, name)]
    outcomes = [*(schema.classes or []), *schema.targets]

    def is_copy_of_truth(name: str) -> bool:
        return is_truth_name(name) and fold(name) != fold(schema.target)

    def is_outcome(name: str) -> bool:
        return find_name(name, outcomes) is not None

    for is_spare in (is_bookkeeping, is_copy_of_truth):
        rest = [name for name in names if not is_spare(name) or is_outcome(name)]
        names = rest or names
    return names


def holds_labels(table: Table, name: str, schema: Schema) -> bool:
    """Whether a column has some of the classes in it, and else only gaps."""
    if not schema.classes:
        return False
    keys = set(map(name_key, schema.classes))
    for n_cells in (_FIRST_CELLS, None):  # The first cells usually settle it.
        cells = table.cells(name, n_cells).unique()
        if len(cells) > 2 * len(keys) + _MOST_ODD_SPELLINGS:
            return False
        is_label = np.array([name_key(cell) in keys for cell in cells.to_pylist()])
        if not (is_label | is_missing(cells)).all():
            return False
    return bool(is_label.any())


def _ignoring(schema: Schema, columns: list[str]) -> Schema:
    return replace(schema, ignored=[*schema.ignored, *columns])


def _name_numbered_columns(table: Table, schema: Schema) -> tuple[Table, list[str]]:
    """The table with numbered columns named after the classes or targets; and the candidates."""
    columns = candidates(table, schema)
    outcomes = array_order(schema)
    numbered = _numbered_run(columns)
    numbers = [str(k) for k in range(len(numbered))]
    if len(numbered) < 2 or _are_all_among(outcomes, numbers):
        return table, columns
    if len(numbered) != len(outcomes):
        if table.is_numbered:
            text = f"the array has {len(columns)} columns, but should have one for each of"
            raise table.fault(f"{text} {listed(outcomes)}")
        return table, columns
    if _are_all_among(outcomes, columns):  # The classes themselves are called so.
        return table, columns

    table.note(f"took the numbered columns for {listed(outcomes)}, in that order.")
    unchanged = {name: name for name in table.names if name not in numbered}
    renamed = dict(zip(outcomes, numbered, strict=True))
    other_columns = [name for name in columns if name not in numbered]
    return table.select(unchanged | renamed), [*other_columns, *outcomes]


def _are_all_among(wanted: list[str], names: list[str]) -> bool:
    return all(find_name(name, names) is not None for name in wanted)


def _numbered_run(columns: list[str]) -> list[str]:
    """The likes of `pred_0`, `pred_1`, ..., in order, if there is one such run."""
    prefixes = [name[:-1] for name in columns if re.fullmatch(r"(.*\D)?0", name)]
    if len(prefixes) != 1:
        return []
    run = (f"{prefixes[0]}{k}" for k in count())
    return list(takewhile(lambda name: name in columns, run))


def _read_classifier(
    table: Table, schema: Schema, columns: list[str], usual: Reading
) -> tuple[Predictions, Reading]:
    """Predictions of classes, which may be grades, labels or probabilities."""
    target_column = table.match(schema.target)
    label_columns = [name for name in columns if holds_labels(table, name, schema)]
    others = [name for name in columns if name not in label_columns and name != target_column]
    remarks = table.remarks(others)
    columns = [name for name in columns if name not in remarks]
    schema = _ignoring(schema, remarks)

    lone = _lone_column(table, schema, columns, label_columns)
    if lone and schema.grades is not None and not schema.is_binary:
        grades = _read_grades(table, schema, lone, has_labels=lone in label_columns)
        return grades, Reading(lone, "grades")
    if lone in label_columns:
        are_probabilities = schema.is_binary and _are_zero_and_one(table, lone)
        if not are_probabilities:
            return _read_labels(table, schema, lone), Reading(lone, "labels")

    # A model may give its likeliest label beside its probabilities.
    likeliest = [name for name in label_columns if not _is_named_for_class(name, columns, schema)]
    if set(columns) - set(likeliest):
        schema = _ignoring(schema, likeliest)
    return _read_probabilities(table, schema, usual)


def _lone_column(
    table: Table, schema: Schema, columns: list[str], label_columns: list[str]
) -> str | None:
    """The only candidate, if any other is the target's: the truth, or left empty for it."""
    target_column = table.match(schema.target)
    if target_column and target_column in columns and len(columns) == 2:
        is_truth = target_column in label_columns
        if is_truth or is_missing(table.cells(target_column)).all():
            columns = [name for name in columns if name != target_column]
    return columns[0] if len(columns) == 1 else None


def _is_named_for_class(name: str, columns: list[str], schema: Schema) -> bool:
    """Such a column holds probabilities, even if they are all 0 or 1."""
    classes = schema.classes or []
    bare = without_prefix(columns, classes)[columns.index(name)]
    ending = name.replace(".", "_").rpartition("_")[2]
    return any(find_name(spelling, classes) is not None for spelling in (name, bare, ending))


def _are_zero_and_one(table: Table, name: str) -> bool:
    """If so they are probabilities, of whichever class the column is for."""
    cells = table.cells(name).unique()
    spellings = cells.filter(~is_missing(cells)).to_pylist()
    return all(spelling.strip("0.") in {"", "1"} for spelling in spellings)


def _read_probabilities(
    table: Table, schema: Schema, usual: Reading
) -> tuple[Predictions, Reading]:
    """Logits and scores are first turned into probabilities."""
    columns = choose_columns(table, schema, usual.column)
    values = np.array([table.numbers(name) for name in columns]).T
    lone = columns[0] if len(columns) == 1 else None
    form = usual.form if usual.form in _FORMS_OF_PROBABILITIES else _guess_form(values)
    if form == "logits":
        values = expit(values) if lone else softmax(values)
    elif form == "scores" and lone:
        values = np.clip(values, 0, 1)
    if lone == UNNAMED_COLUMN and _is_for_yes(table, schema, usual):
        schema = replace(schema, positive=find_yes(schema.known_classes))

    converted = {name: pa.chunked_array([values[:, j]]) for j, name in enumerate(columns)}
    predictions = read_predictions(table.with_columns(converted), schema, lone)
    return predictions, Reading(lone, form)


def _is_for_yes(table: Table, schema: Schema, usual: Reading) -> bool:
    """Whether a lone column called 0 can be taken for the class 1, and not for the class 0."""
    classes = schema.known_classes
    yes = find_yes(classes)
    if schema.positive is not None or not schema.is_binary or yes is None:
        return False
    is_held_out = schema.is_open
    if is_held_out or usual.column == UNNAMED_COLUMN:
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


def _read_labels(table: Table, schema: Schema, column: str) -> Predictions:
    """Probability 1 for each row's label."""
    classes = schema.classes or []
    chosen = _class_positions(table, column, classes)[:, None]
    values = np.where(chosen < 0, np.nan, chosen == np.arange(len(classes)))
    return Predictions(values, classes, [column])


def _read_grades(table: Table, schema: Schema, column: str, *, has_labels: bool) -> Predictions:
    """A number on the scale of the classes, or of their ranks if they are words."""
    classes = schema.classes or []
    if any(map(is_word, classes)):
        scale = np.array(schema.grades, float)
    else:
        scale = np.array([name_key(label) for label in classes], float)
    if has_labels:
        positions = _class_positions(table, column, classes)
        grades = np.where(positions < 0, np.nan, scale[positions])
    else:
        grades = _numbers_without_wild(table, column)

    step = np.median(np.diff(np.sort(scale)))
    distances = (grades[:, None] - scale) / step / _GRADE_SPREAD
    distances = np.clip(distances, -_MOST_GRADE_STEPS, _MOST_GRADE_STEPS)
    return Predictions(softmax(-(distances**2) / 2), classes, [column])


def _columns_for(target: str, columns: list[str]) -> list[str]:
    """Beside `height_pred`, `height` is the truth."""
    alike = [name for name in columns if pairing_key(name) == pairing_key(target)]
    with_affix = [name for name in alike if fold(name) != fold(target)]
    return with_affix or alike


def _read_label_sets(table: Table, schema: Schema, columns: list[str]) -> Predictions:
    """A model abstains on a label that it has no column for."""
    labels = schema.targets
    by_bare_name = dict(zip(without_prefix(columns, labels), columns, strict=True))
    by_key = defaultdict(list)
    for name in columns:
        by_key[pairing_key(name)].append(name)

    values = np.full((len(table), len(labels)), np.nan)
    used = []
    for j, label in enumerate(labels):
        alike = _columns_for(label, by_key[pairing_key(label)])
        if len(alike) > 1:
            raise table.fault(f"the columns {listed(alike)} are all for {label!r}", column=alike[1])
        column = alike[0] if alike else by_bare_name.get(label)
        if column:
            values[:, j] = table.numbers(column)
            is_outside = (values[:, j] < 0) | (values[:, j] > 1)
            table.refuse(is_outside, column, "is not a probability")
            used.append(column)
    if not used:
        raise table.fault(f"the table has no column for any of {listed(labels)}")

    absent = [label for j, label in enumerate(labels) if np.isnan(values[:, j]).all()]
    if absent:
        table.note(f"no prediction for {listed(absent)}, on which that model abstains.")
    spare = [name for name in columns if name not in used and name not in labels]
    if spare:
        table.note(f"left out {listed(spare)}, which the truth has no label for.")
    return Predictions(values, None, used)


def _read_targets(table: Table, schema: Schema, columns: list[str]) -> Predictions:
    """A number for each of several targets."""
    used = []
    for target in schema.targets:
        alike = _columns_for(target, columns)
        if len(alike) != 1:
            text = f"there must be one column for the target {target!r}, among {listed(columns)}"
            raise table.fault(text, column=target)
        used.append(alike[0])
    values = np.column_stack([_numbers_without_wild(table, name) for name in used])
    gaps = np.isnan(values)
    is_partial = gaps.any(axis=1) & ~gaps.all(axis=1)
    if is_partial.any():
        text = f"left out {plural(is_partial.sum(), 'row')} with only some of the targets."
        table.note(text, is_partial.argmax())
    values[is_partial] = np.nan
    return Predictions(values, None, used)


def _numbers_without_wild(table: Table, column: str) -> Floats:
    """An infinite or absurd prediction costs its own row: the model abstains there."""
    values = _finite_numbers(table, column)
    known = values[~np.isnan(values)]
    if len(known) < _LEAST_ROWS_TO_JUDGE:
        return values
    low = np.quantile(known, _TAIL, method="higher")
    high = np.quantile(known, 1 - _TAIL, method="lower")
    # Rare events may have predictions near 0 on most rows, so a wild one must also be huge.
    margin = _WILD_FACTOR * max(abs(low), abs(high), _LEAST_SIZE)
    is_wild = (values < low - margin) | (values > high + margin)
    if is_wild.any():
        text = f"left out {plural(is_wild.sum(), 'value')} a million times the size of the rest."
        table.note(text, is_wild.argmax(), column=column)
    return np.where(is_wild, np.nan, values)


def _finite_numbers(table: Table, column: str) -> Floats:
    """NaN in place of an infinity, which `Table.numbers` would refuse."""
    cells = table.typed(column)
    if pa.types.is_floating(cells.type):
        is_infinite = pc.is_inf(pc.cast(cells, pa.float64()))
    elif pa.types.is_string(cells.type):
        is_infinite = pc.is_in(cells, pa.array(_INFINITIES))
    else:
        return table.numbers(column)
    n_infinite = pc.sum(is_infinite).as_py()
    if n_infinite:
        first_row = pc.index(is_infinite, True).as_py()
        table.note(f"left out {plural(n_infinite, 'infinite value')}.", first_row, column=column)
        table = table.with_columns({column: pc.if_else(is_infinite, None, cells)})
    return table.numbers(column)
