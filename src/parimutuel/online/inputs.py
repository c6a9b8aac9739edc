"""Checks of the rows, targets and labels that the online learners are given."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import column_or_1d
from sklearn.utils.validation import validate_data

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import as_floats, find_missing, listed, refuse_first
from parimutuel.core.labels import as_labels, check_classes, distinct, positions
from parimutuel.online.limits import MAX_VALUE
from parimutuel.online.one_row import as_row

# Fewer rows a class than this may be sorted by chance.
_TELLING_ROWS = 20


def check_rows(learner: Any, X: Any, *, reset: bool) -> Any:
    """A float array, or a CSR matrix with each entry once."""
    # scikit-learn's own check takes longer than learning a hundred rows.
    if not reset:
        is_sparse = sparse.issparse(X)
        if _is_plain(learner, X) and _is_moderate(X.data if is_sparse else X):
            return X
        if not is_sparse and (row := as_row(learner, X)) and _is_moderate(row[0]):
            return row[0]
    X = validate_data(learner, X, reset=reset, accept_sparse="csr", dtype=np.float64)
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    check_moderate(X.data if sparse.issparse(X) else X, "X")
    return X


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def check_moderate(values: Floats, name: str) -> None:
    if not _is_moderate(values):
        worst = values.flat[np.argmin(np.abs(values) <= MAX_VALUE)]
        raise ValueError(
            f"{name} contains {'NaN' if np.isnan(worst) else worst}; "
            f"values must be finite and at most {MAX_VALUE:g} in size"
        )


def check_column(values: Any, n_rows: int, name: str = "y") -> NDArray[Any]:
    """One value a row, of any type."""
    if values is None:
        raise ValueError("this learner requires y to be passed, but the target y is None")
    if name == "y" and getattr(values, "ndim", 1) == 2:
        values = column_or_1d(values, warn=True)
    column = as_labels(values, name)
    if len(column) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {len(column)}")
    return column


def check_names(values: Any, n_rows: int, name: str) -> NDArray[Any]:
    """The task, group or round of each row."""
    column = check_column(values, n_rows, name)
    refuse_first(find_missing(column), lambda t: f"{name} is missing (NaN or None) in row {t}")
    return column


def check_tasks(tasks: Any, n_rows: int) -> NDArray[Any]:
    """The task of each row, from those or from one for all."""
    return check_names(np.full(n_rows, tasks) if np.isscalar(tasks) else tasks, n_rows, "tasks")


def check_targets(y: Any, n_rows: int) -> Floats:
    targets = as_floats(check_column(y, n_rows), "y")
    check_moderate(targets, "y")
    return targets


def run_starts(names: NDArray[Any]) -> Integers:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.concatenate([[True], names[1:] != names[:-1]]))


def check_discrete(labels: NDArray[Any]) -> None:
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise ValueError(f"Unknown label type: continuous. Classes cannot be {listed(labels)}")


def _find_classes(labels: NDArray[Any], declared: Any) -> NDArray[Any]:
    """The declared classes, or else the labels that occur; sorted."""
    classes = check_classes(distinct(labels if declared is None else as_labels(declared)))
    check_discrete(classes)
    if len(classes) < 2:
        raise ValueError(
            f"there is only one class ({listed(classes)}); "
            "name them all in the first call, as partial_fit(X, y, classes=...)"
        )
    return classes


def encode(labels: NDArray[Any], classes: NDArray[Any]) -> Integers:
    """Each label's place among the sorted classes."""
    if labels.dtype.kind == classes.dtype.kind != "O":
        found = labels == classes[1] if len(classes) == 2 else classes[:-1].searchsorted(labels)
        places = found.astype(np.intp)
        if (classes[places] == labels).all():
            return places
    return positions(labels, classes)


def encode_stream(
    learner: Any, y: NDArray[Any], classes: Any, starting: bool, whole: bool
) -> Integers:
    """Encode the next labels. The first call sets `classes_`; `fit` gives the `whole` stream."""
    if starting:
        learner.classes_ = _find_classes(y, classes)
    elif classes is not None and set(classes) != set(learner.classes_):
        raise ValueError(f"classes must stay {listed(learner.classes_)}, as in the first call")
    labels = encode(y, learner.classes_)
    telling = whole and len(labels) >= _TELLING_ROWS * len(learner.classes_)
    if telling and np.count_nonzero(np.diff(labels)) < len(learner.classes_):
        warnings.warn(
            "the rows are sorted by class, and one pass in that order learns little but the "
            "last class; shuffle them first",
            stacklevel=4,
        )
    return labels


def _is_plain(learner: Any, X: Any) -> bool:
    return (
        (type(X) is np.ndarray or (_is_csr(X) and X.has_canonical_format))
        and X.dtype == np.float64
        and X.shape[1:] == (learner.n_features_in_,)
        and X.shape[0] > 0
        and not hasattr(learner, "feature_names_in_")
    )


def _is_csr(X: Any) -> bool:
    return sparse.issparse(X) and X.format == "csr"


def _is_moderate(values: Floats) -> bool:
    return bool(values.min(initial=0) >= -MAX_VALUE and values.max(initial=0) <= MAX_VALUE)
