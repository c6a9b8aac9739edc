"""Whether features are centred, as standardised ones are.

Scores without an intercept are then centred too, so that a rare class is on half of the time.
"""

from typing import Any

import numpy as np
from scipy import sparse

from parimutuel.core.arrays import Floats

# Fewer rows than this may be centred by chance.
N_OPENING_ROWS = 20
# In a sample of that many centred rows, the mean takes a twentieth of the squared length.
_MEANS_LARGEST_SHARE = 0.25


def is_centred(X: Any) -> bool:
    """Counts and other features of one sign are not, however small their mean is."""
    if X.shape[0] < N_OPENING_ROWS or (X.data if sparse.issparse(X) else X).min(initial=0) >= 0:
        return False
    return bool(np.square(X.mean(axis=0)).sum() < _MEANS_LARGEST_SHARE * _squares(X).mean())


def usual_square(X: Any) -> float:
    """The rows' mean squared length, capped so that a wild row adds no more than the median."""
    squares = _squares(X)
    return float(np.minimum(squares, len(squares) * np.median(squares)).mean())


def _squares(X: Any) -> Floats:
    return np.ravel(X.power(2).sum(axis=1)) if sparse.issparse(X) else np.einsum("tj,tj->t", X, X)
