"""Predictions that were saved as logarithms, of a truth that was not."""

from collections.abc import Collection

import numpy as np

from parimutuel.core.arrays import Floats, Truths, answered
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.core.parallel import at_most_rows
from parimutuel.inputs.blend.stack import Stack
from parimutuel.tables.sentinels import is_sentinel
from parimutuel.targets.reading.scales import SCALES
from parimutuel.targets.target import Target

_MOST_ROWS = 2000
_LEAST_ROWS = 10
_LEAST_COMPARED = 0.9  # Of its answers. The rest may have negative truths.
# A reading must leave less than these shares of another's error: to be preferred to the usual
# logarithm, to be taken unasked, and to overrule the user.
_SOMEWHAT_LESS = 0.9
_CLEARLY_LESS = 0.6
_PLAINLY_LESS = 0.3
_LEAST_DOUBTED = np.log(3)  # A test's level may differ from the held-out one by so much.
_MOST_MISMATCH = np.log(1.5)  # Of each centile, once a test's logarithm is undone.
_LEAST_TESTED = 20


def find_scales(
    target: Target, stack: Stack, y: Truths, names: list[str], declared: Collection[str]
) -> dict[str, str]:
    """For each model that is `declared` to be on one, or whose errors show it."""
    if target.is_bounded:
        if declared:
            raise InputError(advice="{log_scale} is for predictions of a number")
        return {}
    rows = at_most_rows(len(y), _MOST_ROWS)
    # Each of several targets may have a scale of its own. A number's quantiles share one.
    n_targets = target.truth_shape[0] if target.truth_shape else 1
    truths = target.certain(y[rows]).reshape(len(rows), -1, n_targets).T
    found = {}
    for name, own in zip(names, stack[rows].swapaxes(0, 1), strict=True):
        by_target = zip(own.reshape(len(rows), -1, n_targets).T, truths, strict=True)
        forms = {_form_of(*pair, is_declared=name in declared) for pair in by_target}
        if None in forms and len(forms) > 1:
            text = f"{name!r} predicts a logarithm of some targets, and not of others"
            raise InputError(text, advice="save them on one scale, or blend each {target} alone")
        if forms == {None} and name in declared:
            text = f"the predictions of {name!r} are plainly no logarithms of the truth"
            raise InputError(text, advice="see {log_scale}")
        if form := next((form for form in SCALES if form in forms), None):
            found[name] = form
    return found


def _form_of(own: Floats, truths: Floats, *, is_declared: bool) -> str | None:
    is_compared = ~np.isnan(own) & ~is_sentinel(own) & ~is_sentinel(truths) & (truths >= 0)
    if is_compared.sum() >= max(_LEAST_ROWS, _LEAST_COMPARED * np.count_nonzero(~np.isnan(own))):
        return _best_form(own[is_compared], truths[is_compared], is_declared=is_declared)
    return next(iter(SCALES)) if is_declared else None


def _best_form(own: Floats, truths: Floats, *, is_declared: bool) -> str | None:
    """Errors are measured in logarithms, so that a few large truths do not settle it."""
    wanted = np.log1p(truths)

    def error(values: Floats) -> float:
        return float(np.abs(np.log1p(np.maximum(values, 0)) - wanted).mean())

    errors = {form: error(scale.undo(own)) for form, scale in SCALES.items()}
    usual = next(iter(SCALES))
    best = min(errors, key=errors.__getitem__)
    if errors[best] > _SOMEWHAT_LESS * errors[usual]:
        best = usual
    if is_declared:
        return None if error(own) < _PLAINLY_LESS * errors[best] else best
    # Small predictions on any scale come nearer when they are raised, but do not reach the truths.
    middle = np.median(np.log1p(np.maximum(SCALES[best].undo(own), 0)))
    reaches = abs(middle - np.median(wanted)) < max(wanted.std(), errors[best] / 2)
    return best if reaches and errors[best] < _CLEARLY_LESS * error(own) else None


def note_scales(forms: dict[str, str | None]) -> list[Note]:
    notes = []
    for form, scale in SCALES.items():
        if names := [name for name in forms if forms[name] == form]:
            text = f"Took the predictions of {listed(names)} for {scale.title}"
            notes.append(Note(f"{text}, and brought them to the truth's scale."))
    return notes


def look_like_logarithms(values: Floats, usual: Floats) -> bool:
    """Of test predictions, whose held-out ones were plain and had the `usual` centiles.

    Those are the 10th, 50th and 90th. A test of small numbers may match them by chance.
    """
    given = values[answered(values)]
    if len(given) < _LEAST_TESTED:
        return False
    centiles = np.quantile(given.reshape(len(given), -1), [0.1, 0.5, 0.9], axis=0)
    are_far_off = _distances(centiles[-1], usual[-1]).min() > _LEAST_DOUBTED
    mismatch = min(_distances(scale.undo(centiles), usual).max() for scale in SCALES.values())
    return bool(are_far_off and mismatch < _MOST_MISMATCH)


def _distances(first: Floats | float, second: Floats | float) -> Floats:
    return np.asarray(np.abs(np.log1p(np.maximum(first, 0)) - np.log1p(np.maximum(second, 0))))


def is_undone_already(values: Floats, form: str, usual_high: float) -> bool:
    """As test predictions often are. `usual_high` is the held-out ones' 90th centile."""
    given = values[~np.isnan(values)]
    if not given.size:
        return False
    high = np.quantile(given, [0.9], method="lower")
    as_given = _distances(high, usual_high).item()
    undone = _distances(SCALES[form].undo(high), usual_high).item()
    return bool(as_given < _CLEARLY_LESS * undone and undone > _LEAST_DOUBTED)
