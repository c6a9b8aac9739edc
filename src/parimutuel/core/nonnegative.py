"""The least of a quadratic, where some of its variables may not be negative."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from parimutuel.core.arrays import Floats, Mask

_PATIENCE = 3  # Exchanges that may fail to mend more than they spoil.
_MOST_EXCHANGES = 40


def pivot_to_least(hessian: Floats, pull: Floats, is_bounded: Mask, guess: Mask) -> Floats | None:
    """Of ½ xᵀ H x - pull · x, by block principal pivoting (Júdice & Pires 1994).

    `guess` says which variables are not 0. SciPy's `nnls` frees one at a time and takes no guess,
    which is slow with hundreds. None means that the exchanges did not settle.
    """
    is_free = guess | ~is_bounded
    fewest_wrong = len(pull) + 1
    patience = _PATIENCE
    for _ in range(_MOST_EXCHANGES):
        x = np.zeros(len(pull))
        factor = cho_factor(hessian[is_free][:, is_free], check_finite=False)
        x[is_free] = cho_solve(factor, pull[is_free], check_finite=False)
        would_rise = hessian @ x < pull
        is_wrong = is_bounded & np.where(is_free, x < 0, would_rise)
        n_wrong = int(is_wrong.sum())
        if not n_wrong:
            return x
        patience = _PATIENCE if n_wrong < fewest_wrong else patience - 1
        if patience < 0:
            break
        fewest_wrong = min(fewest_wrong, n_wrong)
        is_free = is_free ^ is_wrong
    return None
