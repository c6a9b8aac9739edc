"""The short way for a call with one row, whose usual checks cost far more than its arithmetic.

It only ever accepts. Whatever is in doubt takes the usual way, which words the errors, and both
ways end in the same compiled loops.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import is_jitted
from numpy import ndarray  # Quicker to look up than `np.ndarray`.
from scipy import sparse

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.jit import frozen, specialised
from parimutuel.online.limits import MAX_VALUE

# Values of shape (1, entries), and their columns, which a dense row leaves empty.
Row = tuple[Floats, Integers]

_DENSE = frozen([], np.intp)
# In place of a class, from a kernel that found a value out of range and did nothing.
DECLINED = -1
# Examples of arguments, for `entry_point`. A row may have any strides, and is only read.
ROW = frozen(np.zeros((2, 4)))[:, ::2], _DENSE
VECTOR, MATRIX = np.zeros(2), np.zeros((2, 2))

_FLOAT, _NUMBERS = np.dtype(np.float64), (float, int, bool)


def entry_point(function: Any, *examples: Any) -> Callable[[], Any]:
    """Gives the kernel's machine code, compiled at first use, for arguments like these.

    That code checks neither their types nor that it may write to them, so the caller must.
    """
    return cache(lambda: specialised(function, examples) if is_jitted(function) else function)


def as_row(learner: Any, X: Any) -> Row | None:
    """X as one row of floats, if it has the width and the names that the learner knows."""
    shape = 1, getattr(learner, "n_features_in_", None)
    names = getattr(learner, "feature_names_in_", None)
    if type(X) is not ndarray or names is not None:
        if type(X) is list and names is None:
            X = _from_list(X)
        elif sparse.issparse(X):
            return _from_sparse(X) if names is None and X.shape == shape else None
        else:
            X = _from_frame(X, shape, names)
    if X is None or X.shape != shape:
        return None
    if X.dtype is _FLOAT:  # An equal type that is another object is merely copied.
        return X, _DENSE
    return (X.astype(_FLOAT), _DENSE) if X.dtype.kind in "biuf" else None


def as_label(y: Any, classes: Any, declared: Any) -> int | None:
    """The place of y's one label among the classes, which must be those declared, if any."""
    known = classes.tolist()
    try:
        if declared is not None and set(_as_list(declared)) != set(known):
            return None
        return known.index(_only_value(y))
    except (TypeError, ValueError):
        return None


def as_target(y: Any) -> float | None:
    """The one number in y, if it is within range."""
    target = _only_value(y)
    return float(target) if type(target) in _NUMBERS and abs(target) <= MAX_VALUE else None


def _only_value(y: Any) -> Any:
    if type(y) is not ndarray:
        if not ((type(y) is list or hasattr(y, "to_numpy")) and len(y) == 1):
            return None
        if type(y) is list and type(y[0]) in _NUMBERS:
            return y[0]
        y = np.asarray(y)
    # As a Python value, a time would lose its unit.
    return y.item() if y.shape == (1,) and y.dtype.kind not in "mM" else None


def _as_list(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values


def _from_sparse(X: Any) -> Row | None:
    if X.format != "csr" or X.dtype.kind not in "biuf" or not X.has_canonical_format:
        return None
    end = X.indptr[1]
    return X.data[None, :end].astype(_FLOAT), X.indices[:end].astype(np.intp)


def _from_list(X: list[Any]) -> Any:
    try:
        return np.array(X) if len(X) == 1 else None
    except (TypeError, ValueError):
        return None


def _from_frame(X: Any, shape: tuple[int, Any], names: Any) -> Any:
    if not hasattr(X, "to_numpy") or getattr(X, "shape", None) != shape:
        return None
    wanted = list(range(shape[1])) if names is None else names.tolist()
    return X.to_numpy() if _as_list(getattr(X, "columns", None)) == wanted else None
