"""The files in a working folder that hold no model.

A file is vouched for if its name says that it holds predictions, or if its model has a test table.
A fault in such a file stops the run, and it may predict as badly as it likes.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from parimutuel.core.arrays import Floats, Truths, answered
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.core.parallel import at_most_rows
from parimutuel.evaluation.departures import correlate
from parimutuel.inputs.blend.lineup import Lineup
from parimutuel.inputs.blend.model_files import find_model
from parimutuel.inputs.blend.row_order import RowOrder
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.targets.reading.affixes import (
    is_bookkeeping,
    pairing_key,
    says_predictions,
    without_affixes,
    words_of,
)
from parimutuel.targets.reading.columns import candidates
from parimutuel.targets.reading.schema import Schema

# A table of about as many rows as the truth was meant to be a model's, however faulty it is.
_LENGTHS_LIKE_THE_TRUTH = (0.5, 1.5)
_NEVER_MODELS = {"folds", "fold_ids", "id", "ids", "index"}  # Not even beside the word oof.
_UNREADABLE = "it is not named as one, and cannot be read as one"
_LEAST_ROWS = 20
_MOST_ROWS = 2000
_ROUNDING = 1e-4  # Of the truths' spread.
_TAIL = 0.02
# A file predicts nothing if it follows the truth by less than this many standard errors, and by
# less than this share of how well the best model does, which must itself be beyond doubt.
_CHANCE = 3.0
_SHARE_OF_BEST = 0.3
_BEYOND_DOUBT = 4.0

Reasons = dict[str, str]  # By the name that each stray would have had as a model.


def find_unvouched(models: dict[str, Source], tests: dict[str, Source]) -> list[str]:
    held_out = {source.path for source in models.values()}
    tested = {pairing_key(name) for name, source in tests.items() if source.path not in held_out}

    def is_vouched(name: str, source: Source) -> bool:
        # `X_train` has an `X_test` too.
        is_for_training = "train" in words_of(source.stem.lower())
        has_test_table = pairing_key(name) in tested and not is_for_training
        return source.path is None or says_predictions(source.stem) or has_test_table

    return [name for name, source in models.items() if not is_vouched(name, source)]


def by_name(models: dict[str, Source], unvouched: list[str]) -> Reasons:
    """Such as `folds.npy`. Folds in time follow the truth, so their values would not show it."""
    found = {}
    for name, source in models.items():
        bare = without_affixes(source.stem)
        may_be = name in unvouched and (is_bookkeeping(bare) or is_id_name(bare.removesuffix("s")))
        if may_be or (source.is_found and bare.lower() in _NEVER_MODELS):
            found[name] = "it is named for folds or ids"
    return found if len(found) < len(models) else {}


def by_faults(
    models: dict[str, Source],
    unvouched: list[str],
    tested: list[str],
    read: Callable[[str], object],
    order: RowOrder,
    schema: Schema,
    options: ReadOptions,
) -> Reasons:
    """Of the files that were found, and not named. `read` tries one as a model."""
    others_are_vouched = len(unvouched) < len(models)
    least, most = np.multiply(_LENGTHS_LIKE_THE_TRUTH, order.n_rows)
    found = {}
    for name in unvouched:
        source = models[name]
        if not source.is_found or not _fails(partial(read, name)):
            continue
        try:
            table = read_table(source, [schema.id] if schema.id else [], options)
        except InputError:
            if others_are_vouched:
                found[name] = _UNREADABLE
            continue
        has_ids = table.match(schema.id) is not None
        is_narrow = len(candidates(table, schema)) <= max(len(schema.target.columns), 1)
        lacks_a_few_rows = not has_ids and len(table) != order.n_rows
        was_meant_as_a_model = is_narrow and (lacks_a_few_rows or find_model(name, tested))
        if not has_ids and not least <= len(table) <= most:
            found[name] = "its rows are not the truth's"
        elif others_are_vouched and not was_meant_as_a_model:
            found[name] = _UNREADABLE
    return found if len(found) < len(models) else {}


def _fails(read: Callable[[], object]) -> bool:
    try:
        read()
    except InputError:
        return True
    return False


def by_values(lineup: Lineup, y: Truths, unvouched: list[str], found_files: list[str]) -> Reasons:
    """Copies of the truth, however they are named; and numbers that have nothing to do with it."""
    names = list(lineup.sources)
    may_be_copies = sorted({*unvouched, *found_files} & set(names))
    if len(names) < 2 or not may_be_copies:
        return {}
    # Where no sure model answers, as in the first of folds in time, nothing is there to compare.
    is_vouched = ~np.isin(names, unvouched)
    rows = np.flatnonzero(~lineup.stack.unanswered(is_vouched if is_vouched.any() else None))
    if len(rows) < _LEAST_ROWS:
        return {}
    rows = rows[at_most_rows(len(rows), _MOST_ROWS)]
    truths = lineup.schema.target.certain(y[rows]).reshape(len(rows), -1)
    x = lineup.stack[rows].reshape(len(rows), len(names), -1)
    models = dict(zip(names, x.swapaxes(0, 1), strict=True))
    copies = [name for name in may_be_copies if _is_copy(models[name], truths)]
    if len(copies) == len(names):
        return {}
    found = dict.fromkeys(copies, "it is a copy of the truth")
    if is_vouched.all():
        return found
    skills = {name: _skill(own, truths) for name, own in models.items() if name not in copies}
    best = max(skills.values())
    for name in unvouched:
        predicts_nothing = skills.get(name, np.inf) < min(_CHANCE, _SHARE_OF_BEST * best)
        if best > _BEYOND_DOUBT and predicts_nothing:
            own = models[name]
            is_full = answered(own).all()  # A few answers cannot show their skill.
            if is_full and (is_vouched.any() or _is_unlike_predictions(own, truths)):
                found[name] = "it predicts the truth no better than chance"
    return found


def _is_copy(own: Floats, truths: Floats) -> bool:
    return bool(np.allclose(own, truths, rtol=0, atol=_ROUNDING * truths.std()) and truths.std())


def _skill(own: Floats, truths: Floats) -> float:
    """Its correlation with the truth, in standard errors. Extremes count only as large."""
    is_given = ~np.isnan(own).any(axis=1)
    if not is_given.any():
        return 0.0
    whole = own[is_given], truths[is_given]
    cut = [
        np.clip(side, *np.quantile(side, [_TAIL, 1 - _TAIL], axis=0, method="nearest"))
        for side in whole
    ]
    # Cutting would hide a rare event.
    correlation = max(abs(correlate(*pair).value) for pair in (whole, cut))
    return float(correlation * np.sqrt(is_given.sum()))


def _is_unlike_predictions(own: Floats, truths: Floats) -> bool:
    """Codes, counts, or numbers of another size than the truths."""
    are_whole = (own == np.round(own)).all()
    return bool(are_whole or not truths.min() <= np.median(own) <= truths.max())


def note_strays(models: dict[str, Source], reasons: Reasons) -> list[Note]:
    notes = []
    for reason in dict.fromkeys(reasons.values()):
        files = listed([models[name].name for name in reasons if reasons[name] == reason], 4)
        notes.append(Note(f"Took {files} for no model: {reason}."))
    return notes
