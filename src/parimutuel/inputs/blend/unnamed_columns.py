"""A lone column of probabilities with no name, checked against the truth.

It is read as the probability of the class 1, yes or true. Nothing in its table can show that it is
the other class's, but the truth can.
"""

import numpy as np
from scipy.stats import rankdata

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.errors import InputError, Note
from parimutuel.core.parallel import at_most_rows
from parimutuel.inputs.blend.lineup import Lineup
from parimutuel.tables.labels import UNNAMED_COLUMN, find_yes
from parimutuel.tables.names import find_name
from parimutuel.targets.kinds.classes import Classes

_MOST_ROWS_OF_A_CLASS = 10_000
_CHANCE = 0.5
# An AUC shows the other class if it is this low, or this many standard errors below chance.
_LOW_AUC = 0.35
_STANDARD_ERRORS = 3


def check_unnamed_columns(lineup: Lineup, y: Integers) -> None:
    """Say which class each was taken for, and refuse one that is plainly for the other."""
    target = lineup.schema.target
    if not isinstance(target, Classes) or target.positive is not None or not target.is_binary:
        return
    classes = target.known_classes
    yes = find_name(find_yes(classes) or "", classes)
    unnamed = [
        name
        for name, reading in lineup.readings.items()
        if reading.column == UNNAMED_COLUMN and reading.form != "labels"
    ]
    if yes is None or not unnamed:
        return

    rows = _some_rows_of_each_class(y)
    probabilities = lineup.stack[rows][:, :, yes]
    models = list(lineup.sources)
    taken = f"took the column with no name for the probability of {classes[yes]!r}"
    for name in unnamed:
        source = lineup.sources[name]
        auc, error = _auc_and_error(probabilities[:, models.index(name)], y[rows] == yes)
        if auc >= _CHANCE:
            lineup.notes.append(Note(f"{taken}.", source))
            continue
        doubt = f"{taken}, but it ranks the rows worse than chance (AUC {auc:.2f})."
        if auc > _CHANCE - 2 * error:
            doubt += " So near chance, it may just be useless, or out of order."
        doubt += f" If it is for {classes[1 - yes]!r}, save 1 - p in its place."
        advice = "Or say with {positive} which class all such columns are for."
        if auc < max(_LOW_AUC, _CHANCE - _STANDARD_ERRORS * error):
            raise InputError(doubt, source=source, advice=advice)
        lineup.warnings.append(Note(doubt, source, advice=advice))


def _some_rows_of_each_class(y: Integers) -> Integers:
    """So that a rare class is not lost from a sample."""
    by_class = [np.flatnonzero(y == k) for k in (0, 1)]
    samples = [rows[at_most_rows(len(rows), _MOST_ROWS_OF_A_CLASS)] for rows in by_class]
    return np.sort(np.concatenate(samples))


def _auc_and_error(probabilities: Floats, happened: Mask) -> tuple[float, float]:
    """The area under the ROC curve, and its standard error for a model with no skill."""
    is_given = ~np.isnan(probabilities)
    happened = happened[is_given]
    n_yes = int(happened.sum())
    n_no = len(happened) - n_yes
    if not n_yes or not n_no:
        return _CHANCE, np.inf
    ranks = rankdata(probabilities[is_given])
    auc = (ranks[happened].mean() - (n_yes + 1) / 2) / n_no
    error = np.sqrt((n_yes + n_no + 1) / (12 * n_yes * n_no))
    return float(auc), float(error)
