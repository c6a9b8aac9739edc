"""A model's table is read without the truth, which may then show that it was misread."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Integers, log
from parimutuel.core.checks import listed
from parimutuel.core.errors import Note
from parimutuel.tables.names import name_key
from parimutuel.tables.table import Table
from parimutuel.targets.reading.affixes import is_truth_name

_COMPARED_ROWS = 1000
_ROUNDING = 1e-3  # Of a number's size, or of the truth's spread.


def doubt_columns(
    table: Table, target: str, columns: list[str], rows: Integers, truth: pa.ChunkedArray
) -> list[Note]:
    """Warn of a prediction that is the truth, and of a supposed truth that is not.

    `columns` were read as the predictions, and `rows` gives each truth's row in the table.
    """
    compared = np.flatnonzero(rows >= 0)[:_COMPARED_ROWS]
    warnings = []
    for name in table.names:
        is_called_truth = name == table.match(target) or is_truth_name(name)
        is_one_of_several = name in columns and len(columns) > 1
        if not is_called_truth or is_one_of_several:
            continue
        cells = table.cells(name).take(rows[compared])
        if not pc.any(pc.not_equal(cells, "")).as_py():
            continue
        is_truth = _are_alike(cells.to_pylist(), truth.take(compared).to_pylist())
        if is_truth and columns == [name]:
            text = f"column {name!r} repeats the truth, but is all that this model predicts."
            text += " If the table holds no model, remove it: these scores are too good."
            warnings.append(Note(text, table.source.name))
        elif not is_truth and name not in columns:
            text = f"took {listed(columns, 3)} as the prediction, though {name!r} is not the truth."
            advice = "Are the rows in the truth's order? A wrong column goes with {ignore}."
            warnings.append(Note(text, table.source.name, advice=advice))
    return warnings


def _are_alike(cells: list[str], truth: list[str]) -> bool:
    """Numbers may have been rounded or be logarithms, and classes numbered."""
    own_keys = [name_key(cell) for cell in cells]
    true_keys = [name_key(cell) for cell in truth]
    if own_keys == true_keys:
        return True

    n_pairs = len(set(zip(own_keys, true_keys, strict=True)))
    is_one_to_one = n_pairs == len(set(own_keys)) and n_pairs == len(set(true_keys))
    are_classes = n_pairs <= len(truth) / 2
    if is_one_to_one and are_classes:
        return True

    if any(isinstance(key, str) for key in [*own_keys, *true_keys]):
        return False
    own_numbers = np.array(own_keys, float)
    true_numbers = np.array(true_keys, float)
    forms = [true_numbers]
    if true_numbers.min() >= 0:
        forms += [np.log1p(true_numbers), log(true_numbers)]
    return any(
        np.allclose(own_numbers, form, rtol=_ROUNDING, atol=_ROUNDING * form.std())
        for form in forms
        if np.isfinite(form).all()
    )
