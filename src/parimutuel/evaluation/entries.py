"""Arrays of entrants' predictions and of truths, as a user of the library passes them."""

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import as_floats, find_improbable, refuse_first
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.target import Target


def as_entries(predictions: ArrayLike, levels: ArrayLike | None) -> tuple[Target, Floats]:
    """The target that the shape shows, and the predictions, checked and tidied."""
    values = as_floats(predictions, "predictions")
    n_axes = 3 if levels is not None or values.ndim == 3 else 2
    if values.ndim != n_axes or 0 in values.shape[1:]:
        last = "" if n_axes == 2 else ", classes" if levels is None else ", levels"
        raise ValueError(f"predictions must have shape (rows, entrants{last}), not {values.shape}")
    target: Target
    if n_axes == 2:
        target = Number()
    elif levels is not None:
        target = Quantiles.at(_as_levels(levels, values.shape[2]))
    else:
        target = Classes([str(k) for k in range(values.shape[2])])
        if fault := find_improbable(values):
            (row, entrant), reason = fault
            raise ValueError(f"row {row}, entrant {entrant}: the probabilities {reason}")
    check_finite(values)
    return target, target.tidy(values)


def check_finite(values: Floats) -> None:
    """Each prediction must be all there or all missing."""
    cells = values if values.ndim == 3 else values[:, :, None]
    missing = np.isnan(cells)
    refuse_first(np.isinf(cells), lambda t, i, _: f"row {t}, entrant {i}: a value is infinite")
    refuse_first(
        missing != missing[:, :, :1],
        lambda t, i, _: f"row {t}, entrant {i}: give every value, or none to abstain",
    )


def as_truth(truth: ArrayLike, target: Target, n_rows: int) -> Floats:
    """NaN where it is not known. With classes it holds their positions."""
    y = as_floats(truth, "truth")
    if y.shape != (n_rows,):
        raise ValueError(f"truth has shape {y.shape}, but there are {n_rows} rows")
    refuse_first(np.isinf(y), lambda t: f"row {t}: the truth is infinite")
    if isinstance(target, Classes):
        last = len(target.classes) - 1
        refuse_first(
            ~np.isnan(y) & ~np.isin(y, np.arange(last + 1)),
            lambda t: f"row {t}: the truth {y[t]:g} is no class's position, 0 to {last}",
        )
    return y


def _as_levels(given: ArrayLike, n_quantiles: int) -> list[float]:
    levels = as_floats(given, "levels")
    if levels.ndim != 1 or not (np.diff([0, *levels, 1]) > 0).all():
        raise ValueError(f"levels must rise, and lie between 0 and 1; not {levels.tolist()}")
    if len(levels) != n_quantiles:
        raise ValueError(f"there are {len(levels)} levels, but {n_quantiles} quantiles")
    return levels.tolist()
