"""Several views of the same rows, checked one by one and joined side by side."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from parimutuel.core.checks import plural
from parimutuel.online.inputs import check_rows


class View(BaseEstimator):
    """What the first call showed of one view. scikit-learn keeps its width and names here."""

    n_features_in_: int
    is_sparse: bool


@dataclass(frozen=True)
class Views:
    """Checked views, which can be cut into rows as a matrix can."""

    joined: Any
    layout: list[View]

    @property
    def shape(self) -> tuple[int, int]:
        return self.joined.shape

    def __getitem__(self, rows: slice) -> "Views":
        return Views(self.joined[rows], self.layout)


def check_rows_or_views(learner: Any, X: Any, *, reset: bool) -> Any:
    """`Views` or a matrix, whichever the first call gave. That call sets `learner._layout`."""
    if isinstance(X, Mapping) and not sparse.issparse(X):
        raise ValueError("X is a dict; give its views as a list, in the same order in each call")
    if not isinstance(X, Views):
        n_views = len(X) if _lists_views(X) else 0
        layout = [View() for _ in range(n_views)] if reset else learner._layout
        if n_views != len(layout):
            raise ValueError(
                f"X is {_described(n_views)}, but the learner was fitted on "
                f"{_described(len(layout))}{', each with two axes' if layout else ''}"
            )
        X = _join(X, layout, reset) if layout else check_rows(learner, X, reset=reset)
    if reset:
        learner._layout = X.layout if isinstance(X, Views) else ()
        learner.n_features_in_ = X.shape[1]
    return X


def _lists_views(X: Any) -> bool:
    """A list of rows holds no matrix."""
    return isinstance(X, list | tuple) and any(map(_is_matrix, X))


def _is_matrix(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and isinstance(item[0], list | tuple | np.ndarray)
    return len(getattr(item, "shape", ())) >= 2


def _described(n_views: int) -> str:
    return f"a list of {plural(n_views, 'view')}" if n_views else "one matrix"


def _check_order(given: Any) -> None:
    """Rows are matched by position, which is surely wrong if pandas frames say otherwise."""
    indexes = [(j, it.index) for j, it in enumerate(given) if hasattr(it, "iloc")]
    for (i, first), (j, second) in pairwise(indexes):
        if not first.equals(second) and set(first) == set(second):
            raise ValueError(
                f"views {i} and {j} have the same index in different orders; "
                "put their rows in one order, or reset the index if they are so already"
            )


def _join(given: Any, layout: list[View], reset: bool) -> Views:
    parts: list[Any] = []
    for j, (view, part) in enumerate(zip(layout, given, strict=True)):
        try:
            parts.append(check_rows(view, part, reset=reset))
        except (TypeError, ValueError) as error:
            raise ValueError(f"view {j}: {error}") from None
        if parts[j].shape[0] != parts[0].shape[0]:
            raise ValueError(
                f"view {j} has {plural(parts[j].shape[0], 'row')}, but view 0 has "
                f"{parts[0].shape[0]:,}; all views must describe the same rows"
            )
        if reset:
            view.is_sparse = sparse.issparse(parts[j])
    _check_order(given)
    if any(map(sparse.issparse, parts)):
        return Views(sparse.hstack(list(map(sparse.csr_array, parts)), format="csr"), layout)
    return Views(np.hstack(parts), layout)
